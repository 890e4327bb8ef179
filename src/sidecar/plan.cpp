#include "sidecar/plan.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace seawall::sidecar {
namespace {

template <class Part>
const Part* named(const std::vector<Part>& parts, std::string_view name) {
    const auto found = std::ranges::find_if(parts, [name](const Part& part) { return part.settings.name == name; });
    return found == parts.end() ? nullptr : &*found;
}

}  // namespace

const endpoint* dependency::find_endpoint(std::string_view url, std::size_t likely_index) const {
    const auto has_url = [url](const endpoint& candidate) { return candidate.settings.url == url; };
    if (likely_index < endpoints.size() && has_url(endpoints[likely_index])) return &endpoints[likely_index];
    const auto found = std::ranges::find_if(endpoints, has_url);
    return found == endpoints.end() ? nullptr : &*found;
}

plan::plan(config::policy loaded, const server_options& options, std::size_t workers, const plan* previous)
    : policy{std::move(loaded)}, routers(policy.listeners.size()) {
    pressure = previous ? previous->pressure : std::make_shared<pressure_guard>();
    pressure->reconfigure(policy.pressure);
    for (const config::shared_bulkhead& settings : policy.bulkheads) {
        const auto* old = previous ? config::find_named(previous->bulkheads, settings.name) : nullptr;
        if (old) old->guard->reconfigure(settings.options);
        bulkheads.push_back({settings.name, old ? old->guard : std::make_shared<bulkhead>(settings.options)});
    }
    for (const config::limit& settings : policy.limits) {
        const limit* old = previous ? named(previous->limits, settings.name) : nullptr;
        if (old) old->limiter->reconfigure(settings.options, std::chrono::steady_clock::now());
        limits.push_back({settings, old ? old->limiter : std::make_shared<rate_limiter>(settings.options)});
    }
    for (const config::dependency& settings : policy.dependencies) {
        add_dependency(settings, options, previous ? named(previous->dependencies, settings.name) : nullptr);
    }
    for (const config::route& settings : policy.routes) {
        const route* old = previous ? named(previous->routes, settings.name) : nullptr;
        add_route(settings, old ? old->tallies : std::make_shared<tally_per_worker>(workers));
    }
}

void plan::add_dependency(const config::dependency& settings, const server_options& options, const dependency* old) {
    pipeline_options guards = settings.options;
    if (!settings.within.empty()) guards.bulkhead.within = config::find_named(bulkheads, settings.within)->guard;
    if (old) old->guards.reconfigure(guards);

    dependency added{settings, old ? old->guards : pipeline{settings.name, guards, {.on_event = options.on_event}},
                     old ? old->open_streams : std::make_shared<std::atomic<int>>()};
    added.optional_work = old ? old->optional_work : std::make_shared<brownout>();
    for (const config::endpoint& where : settings.endpoints) {
        // A name keeps its last good answer across a reload.
        const endpoint* known = old ? old->find_endpoint(where.url, added.endpoints.size()) : nullptr;
        added.endpoints.push_back(
            {where,
             known ? known->host : http::host{where.address.host, options.names, std::chrono::steady_clock::now()}});
    }
    dependencies.push_back(std::move(added));
}

void plan::add_route(const config::route& settings, std::shared_ptr<tally_per_worker> tallies) {
    route added{settings, *named(dependencies, settings.to), std::move(tallies)};
    for (const std::string& name : settings.limits) added.limits.push_back(named(limits, name));
    for (const std::string& name : settings.required) added.required.push_back(named(dependencies, name));
    for (const config::fallback& choice : settings.fallbacks) {
        const auto* other = std::get_if<config::dependency_fallback>(&choice.action);
        added.fallbacks.push_back({choice, other ? named(dependencies, other->to) : nullptr});
        if (const auto* stale = std::get_if<config::stale_fallback>(&choice.action)) {
            added.keeps_stale = true;
            added.keeps_no_store |= stale->force;
        }
    }
    const auto listener_index = config::find_named(policy.listeners, settings.listener) - policy.listeners.data();
    routers[listener_index].add(settings, routes.size());
    routes.push_back(std::move(added));
}

}  // namespace seawall::sidecar
