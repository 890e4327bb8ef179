#include "admin/snapshot.hpp"

#include <algorithm>
#include <chrono>

#include "config/model/policy.hpp"
#include "telemetry/guard_metrics.hpp"
#include "telemetry/text.hpp"

namespace seawall::admin {

snapshot take_snapshot(const proxy::server& sidecar) {
    const proxy::server_view view = sidecar.view();
    snapshot taken{.ready = sidecar.ready(),
                   .draining = sidecar.draining(),
                   .connections = view.connections,
                   .listeners = sidecar.listeners(),
                   .unrouted = view.unrouted,
                   .attempts = view.attempts,
                   .policy = view.policy};
    for (const pipeline& dependency : view.dependencies) {
        taken.dependencies.push_back({dependency.name(), dependency.status()});
        pipeline_status& status = taken.dependencies.back().status;
        auto& hosts = taken.destinations.emplace_back();
        if (const auto& table = view.hosts[taken.dependencies.size() - 1]) {
            hosts = table->status(std::chrono::steady_clock::now());
            status.counters = hosts->counters;
            status.bulkhead.in_flight = hosts->in_flight;
            status.bulkhead.waiting = hosts->waiting;
        }
        telemetry::hide_secrets(status.endpoints);
        for (std::string& kind : status.breaker.cut_off) kind = telemetry::printable(kind, 256);
    }
    for (const auto& [name, limiter] : view.limits) taken.limits.push_back({name, limiter->status()});
    const instant now = std::chrono::steady_clock::now();
    for (const auto& keys : view.most_limited) taken.most_limited.push_back(keys->most_refused(now));
    for (const auto& [name, guard] : view.bulkheads) taken.bulkheads.push_back({name, guard->status(now)});
    for (std::size_t index = 0; index < view.routes.size(); ++index) {
        taken.routes.push_back({view.policy->routes[index].name, view.routes[index]});
        if (view.canaries[index]) taken.canaries.push_back({taken.routes.back().name, view.canaries[index]->status()});
    }
    for (std::size_t index = 0; index < view.dependencies.size(); ++index) {
        const pipeline& guards = view.dependencies[index];
        taken.streams.push_back({guards.name(), view.streams[index]});
        const auto is_optional = [&](const config::route& each) { return each.optional && each.to == guards.name(); };
        if (std::ranges::any_of(view.policy->routes, is_optional))
            taken.brownouts.push_back({guards.name(), view.brownouts[index]->skipped_share(guards.overloaded(), now)});
    }
    taken.pressure = view.pressure;
    taken.upkeep = view.upkeep;
    taken.store = view.store;
    taken.tls = view.tls;
    for (std::size_t index = 0; index < view.queues.size(); ++index) {
        taken.queues.push_back({view.policy->queues[index].name, view.queues[index]->status()});
        taken.queue_bounds.push_back(view.policy->queues[index].options);
    }
    taken.outputs = view.outputs;
    taken.tokens = view.tokens;
    taken.notices = view.notices;
    taken.left_behind = view.left_behind;
    for (proxy::left_queue& each : taken.left_behind) each.stored.reset();
    return taken;
}

}  // namespace seawall::admin
