#include <chrono>
#include <numeric>

#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "admin/canaries.hpp"
#include "admin/destinations.hpp"
#include "admin/handlers.hpp"
#include "admin/replies.hpp"
#include "admin/snapshot.hpp"
#include "config/parse/text.hpp"

namespace seawall::admin {
namespace {

namespace json = boost::json;

// Counts that an enumeration indexes, by its names.
template <class Kind, std::size_t Size>
json::object by_name(const std::array<std::uint64_t, Size>& counts) {
    json::object named_counts;
    for (std::size_t index = 0; index < Size; ++index) named_counts[name_of(static_cast<Kind>(index))] = counts[index];
    return named_counts;
}

json::value text_or_null(const std::string& text) {
    return text.empty() ? json::value() : json::value(text);
}

json::object as_json(const breaker_status& breaker) {
    return {{"state", name_of(breaker.state)},
            {"enabled", breaker.enabled},
            {"automatic", breaker.automatic},
            {"forced", breaker.forced},
            {"cut_off", json::array(breaker.cut_off.begin(), breaker.cut_off.end())},
            {"next_probe_in_ms", in_milliseconds(breaker.next_probe_in)},
            {"calls", breaker.calls},
            {"failures", breaker.failures},
            {"slow", breaker.slow}};
}

json::object as_json(const bulkhead_status& bulkhead) {
    return {{"enabled", bulkhead.enabled},       {"adaptive", bulkhead.adaptive}, {"limit", bulkhead.limit},
            {"in_flight", bulkhead.in_flight},   {"waiting", bulkhead.waiting},   {"queue", bulkhead.queue},
            {"overloaded", bulkhead.overloaded}, {"limiting", bulkhead.limiting}};
}

json::object as_json(const endpoint_status& endpoint) {
    return {{"address", endpoint.address},
            {"in_flight", endpoint.in_flight},
            {"ejected_for_ms", in_milliseconds(endpoint.ejected_for)},
            {"drained", endpoint.drained},
            {"healthy", endpoint.healthy},
            {"avoided", endpoint.avoided},
            {"weight", endpoint.weight},
            {"listed_weight", endpoint.listed_weight},
            {"attempts", endpoint.attempts},
            {"failures", endpoint.failures}};
}

json::object as_json(const pipeline_status& dependency) {
    json::array endpoints;
    for (const endpoint_status& endpoint : dependency.endpoints) endpoints.emplace_back(as_json(endpoint));
    const budget_status& budget = dependency.budget;
    return {{"breaker", as_json(dependency.breaker)},
            {"bulkhead", as_json(dependency.bulkhead)},
            {"retry_budget",
             json::object{{"enabled", budget.enabled}, {"allowed", budget.allowed}, {"spent", budget.spent}}},
            {"endpoints", std::move(endpoints)},
            {"attempt_timeout_ms", in_milliseconds(dependency.attempt_timeout)},
            {"throttled_share", dependency.throttled_share},
            {"cooling_down_for_ms", in_milliseconds(dependency.cooling_down_for)},
            {"injecting_faults", dependency.injecting_faults},
            {"calls", dependency.counters.calls},
            {"attempts", dependency.counters.attempts},
            {"delivered", dependency.counters.delivered},
            {"failures", by_name<reason>(dependency.counters.failures)},
            {"events", by_name<event_kind>(dependency.counters.events)}};
}

json::object as_json(const limiter_status& limit) {
    return {{"keys", limit.keys},
            {"waiting", limit.waiting},
            {"admitted", limit.admitted},
            {"delayed", limit.delayed},
            {"refused", limit.refused},
            {"would_delay", limit.would_delay},
            {"would_refuse", limit.would_refuse}};
}

json::object as_json(const proxy::request_counts& route) {
    json::object responses;
    for (std::size_t index = 0; index < route.status_classes.size(); ++index) {
        responses[fmt::format("{}xx", index + 1)] = route.status_classes[index];
    }
    return {{"requests", std::reduce(route.endings.begin(), route.endings.end())},
            {"outcomes", by_name<proxy::ending>(route.endings)},
            {"responses", std::move(responses)}};
}

json::object as_json(const pressure_status& pressure) {
    const auto use = [](const resource_use& of) { return json::object{{"used", of.used}, {"ceiling", of.ceiling}}; };
    return {{"enabled", pressure.enabled},
            {"memory", use(pressure.reading.memory)},
            {"descriptors", use(pressure.reading.descriptors)},
            {"shedding", pressure.shedding ? json::value(name_of(*pressure.shedding)) : json::value()},
            {"refused", pressure.refused}};
}

json::value as_json(const std::optional<fleet::link_status>& link) {
    if (!link) return nullptr;
    return json::object{{"available", link->fault.empty()},
                        {"fault", config::printable(link->fault)},
                        {"local_decisions", link->local_decisions}};
}

json::object as_json(const reload_status& reloads) {
    return {{"applied", reloads.applied}, {"refused", reloads.refused}, {"problem", text_or_null(reloads.problem)}};
}

json::value as_json(const std::optional<identity::status>& status) {
    if (!status) return nullptr;
    return json::object{{"keys", status->keys},
                        {"fault", text_or_null(status->jwks ? status->jwks->fault : "")},
                        {"tokens", by_name<identity::finding>(status->tokens)}};
}

json::object as_json(const queue_status& queue) {
    return queue_json(queue);
}

template <class Status>
json::object as_json(const std::vector<named<Status>>& items) {
    json::object all;
    for (const auto& [name, status] : items) all[name] = as_json(status);
    return all;
}

json::value milliseconds_since(std::optional<instant> then) {
    if (!then) return nullptr;
    return (std::chrono::steady_clock::now() - *then) / std::chrono::milliseconds{1};
}

json::object run_json(const upkeep::run_status& run) {
    json::array replicas;
    for (const upkeep::replica_status& each : run.replicas) {
        replicas.emplace_back(json::object{{"number", each.number},
                                           {"pid", each.pid},
                                           {"address", each.address},
                                           {"state", each.state},
                                           {"release", each.release},
                                           {"uptime_ms", milliseconds_since(each.started)}});
    }
    return {{"wanted", run.wanted},           {"serving", run.serving}, {"given_up", run.given_up},
            {"restarts", run.restarts},       {"release", run.release}, {"rollout", run.rollout},
            {"replicas", std::move(replicas)}};
}

void add_upkeep(json::object& dependency, const upkeep::upkeep_status& status) {
    for (const char* key : {"health_checks", "discovery", "run", "quarantine"}) dependency[key] = nullptr;
    if (const auto& health = status.health)
        dependency["health_checks"] = json::object{{"checks", health->checks}, {"failures", health->failures}};
    if (const auto& found = status.discovery) {
        dependency["discovery"] = json::object{{"source", found->source},
                                               {"available", found->updated && found->fault.empty()},
                                               {"fault", text_or_null(found->fault)},
                                               {"updated_ms_ago", milliseconds_since(found->updated)},
                                               {"failures", found->failures}};
    }
    if (status.run) dependency["run"] = run_json(*status.run);
    if (const auto& held = status.quarantine)
        dependency["quarantine"] = json::object{{"requests", held->requests}, {"diverted", held->diverted}};
}

}  // namespace

json::object status_json(const snapshot& taken) {
    json::object listeners;
    for (const auto& [name, address] : taken.listeners) listeners[name] = to_string(address);
    json::object streams;
    for (const auto& [name, open] : taken.streams) streams[name] = open;
    json::object brownouts;
    for (const auto& [name, share] : taken.brownouts) brownouts[name] = json::object{{"skipped_share", share}};
    json::array tls;
    for (const proxy::tls_status& each : taken.tls) {
        tls.push_back(json::object{{"side", each.side},
                                   {"name", each.name},
                                   {"full", each.full},
                                   {"resumed", each.resumed},
                                   {"failed", each.failed},
                                   {"expires", each.expiry == 0 ? json::value() : json::value(each.expiry)}});
    }
    json::object dependencies = as_json(taken.dependencies);
    for (std::size_t index = 0; index < taken.upkeep.size(); ++index)
        add_upkeep(dependencies.at(taken.dependencies[index].name).as_object(), taken.upkeep[index]);
    for (std::size_t index = 0; index < taken.destinations.size(); ++index)
        dependencies.at(taken.dependencies[index].name).as_object()["destinations"] =
            destinations_json(taken.destinations[index]);
    json::object canaries;
    for (const auto& [name, status] : taken.canaries) canaries[name] = canary_json(status);
    json::object left_behind;
    for (const proxy::left_queue& each : taken.left_behind) left_behind[each.name] = left_queue_json(each);
    return {{"ready", taken.ready},
            {"connections", taken.connections},
            {"can_reload", taken.can_reload},
            {"reloads", as_json(taken.reloads)},
            {"listeners", std::move(listeners)},
            {"dependencies", std::move(dependencies)},
            {"limits", as_json(taken.limits)},
            {"bulkheads", as_json(taken.bulkheads)},
            {"brownouts", std::move(brownouts)},
            {"streams", std::move(streams)},
            {"pressure", as_json(taken.pressure)},
            {"tls", std::move(tls)},
            {"identity", as_json(taken.tokens)},
            {"store", as_json(taken.store)},
            {"queues", as_json(taken.queues)},
            {"left_behind", std::move(left_behind)},
            {"routes", as_json(taken.routes)},
            {"canaries", std::move(canaries)},
            {"unrouted", as_json(taken.unrouted)}};
}

}  // namespace seawall::admin
