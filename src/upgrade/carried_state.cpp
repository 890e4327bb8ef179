#include "upgrade/carried_state.hpp"

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <string>

#include <boost/json/array.hpp>
#include <boost/json/value.hpp>
#include <fmt/format.h>

#include "config/model/policy.hpp"

namespace seawall::upgrade {
namespace {

boost::json::object forced_states(const pipeline& guards) {
    const pipeline_status status = guards.status();
    boost::json::array drained;
    for (const endpoint_status& each : status.endpoints) {
        if (each.drained) drained.emplace_back(each.address);
    }
    return {{"breaker", status.breaker.forced ? name_of(status.breaker.state) : std::string_view{}},
            {"drained", drained},
            {"cool_down_ms", status.cooling_down_for.value_or(duration{}) / std::chrono::milliseconds{1}},
            {"faults_stopped", guards.options().faults.enabled == on && !status.injecting_faults}};
}

void force_states(const pipeline& guards, const boost::json::value& states) {
    const instant now = guards.clock().now();
    if (states.at("breaker") == "open") guards.breaker().force_open(now);
    if (states.at("breaker") == "closed") guards.breaker().force_closed(now);
    // As after a reload, one that is no longer listed is forgotten, and the last one that is left gets the calls.
    for (const boost::json::value& address : states.at("drained").as_array())
        static_cast<void>(guards.drain_endpoint(address.as_string().c_str(), on));
    if (states.at("faults_stopped").as_bool()) guards.inject_faults(off);
    if (const auto* left = states.as_object().if_contains("cool_down_ms"))
        guards.cool_down_until(now + std::chrono::milliseconds{left->to_number<std::int64_t>()});
}

std::string shares_of(const config::canary_settings& settings) {
    return fmt::format("{} {}", settings.share, fmt::join(settings.steps, " "));
}

boost::json::array canary_states(const proxy::server_view& from) {
    boost::json::array states;
    for (std::size_t index = 0; index < from.canaries.size(); ++index) {
        if (!from.canaries[index]) continue;
        const config::route& route = from.policy->routes[index];
        const route::canary_state state = from.canaries[index]->state();
        states.push_back({{"route", route.name},
                          {"main", route.to},
                          {"to", route.canary->to},
                          {"shares", shares_of(*route.canary)},
                          {"step", state.step},
                          {"rolled_back", state.rolled_back},
                          {"reason", state.reason}});
    }
    return states;
}

// As in a reload, a rollback outlasts a change of the route's name, and other shares start from their first.
void restore_canary(const proxy::server_view& into, const boost::json::value& saved) {
    const auto text = [&](const char* key) { return std::string{saved.at(key).as_string()}; };
    const route::canary_state state{saved.at("step").to_number<std::size_t>(), saved.at("rolled_back").as_bool(),
                                    text("reason")};
    const auto& routes = into.policy->routes;
    const bool is_renamed = config::find_named(routes, text("route")) == nullptr;
    for (std::size_t index = 0; index < routes.size(); ++index) {
        const config::route& route = routes[index];
        if (!route.canary || route.to != text("main") || route.canary->to != text("to")) continue;
        if (route.name != text("route") && (!is_renamed || !state.rolled_back)) continue;
        route::canary_state kept = state;
        if (text("shares") != shares_of(*route.canary)) kept.step = 0;
        into.canaries[index]->restore(kept);
    }
}

}  // namespace

void send_state(const channel& link, const proxy::server_view& from) {
    boost::json::object dependencies;
    for (const pipeline& each : from.dependencies) dependencies[each.name()] = forced_states(each);
    boost::json::array limits;
    for (const auto& each : from.limits) limits.emplace_back(each.name);
    link.send({{"dependencies", dependencies}, {"limits", limits}, {"canaries", canary_states(from)}});
    for (const auto& each : from.limits) link.send_bytes(each.limiter->save());
}

void receive_state(const channel& link, const proxy::server_view& into) {
    const boost::json::object state = link.receive();
    for (const pipeline& each : into.dependencies) {
        if (const auto* states = state.at("dependencies").as_object().if_contains(each.name()))
            force_states(each, *states);
    }
    for (const boost::json::value& saved : state.at("canaries").as_array()) restore_canary(into, saved);
    for (const boost::json::value& name : state.at("limits").as_array()) {
        const std::string saved = link.receive_bytes();
        const auto found = std::ranges::find(into.limits, name.as_string().c_str(), &proxy::server_view::limit::name);
        if (found != into.limits.end()) found->limiter->restore(saved, std::chrono::steady_clock::now());
    }
}

}  // namespace seawall::upgrade
