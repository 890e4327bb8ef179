#include "admin/snapshot.hpp"

#include <algorithm>
#include <chrono>
#include <map>

#include <fmt/core.h>

#include "config/policy.hpp"

namespace seawall::admin {
namespace {

// http://HOST:PORT/BASE becomes HOST:PORT. A second base path on the same server is HOST:PORT#2.
void hide_paths(std::vector<endpoint_status>& endpoints) {
    constexpr std::string_view scheme_end = "://";
    std::map<std::string, int> seen;
    for (endpoint_status& endpoint : endpoints) {
        const std::string rest = endpoint.address.substr(endpoint.address.find(scheme_end) + scheme_end.size());
        endpoint.address = rest.substr(0, rest.find('/'));
        if (const int count = ++seen[endpoint.address]; count > 1) endpoint.address += fmt::format("#{}", count);
    }
}

}  // namespace

snapshot take_snapshot(const sidecar::server& sidecar) {
    const sidecar::server_view view = sidecar.view();
    snapshot taken{.ready = sidecar.ready(),
                   .connections = view.connections,
                   .listeners = sidecar.listeners(),
                   .unrouted = view.unrouted};
    for (const pipeline& dependency : view.dependencies) {
        taken.dependencies.push_back({dependency.name(), dependency.status()});
        hide_paths(taken.dependencies.back().status.endpoints);
    }
    for (const auto& [name, limiter] : view.limits) taken.limits.push_back({name, limiter->status()});
    const instant now = std::chrono::steady_clock::now();
    for (const auto& [name, guard] : view.bulkheads) taken.bulkheads.push_back({name, guard->status(now)});
    for (std::size_t index = 0; index < view.routes.size(); ++index) {
        taken.routes.push_back({view.policy->routes[index].name, view.routes[index]});
    }
    for (std::size_t index = 0; index < view.dependencies.size(); ++index) {
        const pipeline& guards = view.dependencies[index];
        const auto is_optional = [&](const config::route& each) { return each.optional && each.to == guards.name(); };
        if (std::ranges::any_of(view.policy->routes, is_optional))
            taken.brownouts.push_back({guards.name(), view.brownouts[index]->skipped_share(guards.overloaded(), now)});
    }
    taken.pressure = view.pressure;
    for (std::size_t index = 0; index < view.queues.size(); ++index) {
        taken.queues.push_back({view.policy->queues[index].name, view.queues[index]->status()});
    }
    return taken;
}

}  // namespace seawall::admin
