#include "drill/sandbox.hpp"

#include <utility>

#include "drill/tokens.hpp"

namespace seawall::drill {
namespace {

// Only what is named here is carried over, so a key that is added to the file later cannot reach anything real.
config::policy without_addresses(const config::policy& real) {
    config::policy copy{.listeners = {},
                        .admin = {.listen = {}},
                        .workers = real.workers,
                        .trusted_proxies = real.trusted_proxies,
                        .inbound = real.inbound,
                        .limits = real.limits,
                        .bulkheads = real.bulkheads,
                        .dependencies = real.dependencies,
                        .routes = real.routes};
    for (const auto& each : real.listeners) copy.listeners.push_back({.name = each.name, .address = {}});
    return copy;
}

config::endpoint endpoint_at(const evil::server& stand_in, const std::string& base_path) {
    const net::address where{.port = stand_in.port()};
    return {.url = stand_in.url() + base_path, .address = where, .authority = to_string(where), .base_path = base_path};
}

}  // namespace

sandbox::sandbox(const config::policy& policy, const launcher& launch, evil::server_options servers,
                 listener on_event) {
    auto confined = without_addresses(policy);
    confined.jwt = stand_in_for(policy.jwt);
    confined.queues = policy.queues;
    confined.state_dir = state_.path();
    for (auto& dependency : confined.dependencies) {
        auto& replicas = stand_ins_[dependency.name];
        dependency.options.endpoints.clear();
        // The stand-ins speak plain HTTP/1.1, so the real certificates are never read.
        dependency.tls = {};
        dependency.protocol = config::http_version::http1;
        // Stand-ins answer in HTTP and JSON, whatever the real one speaks.
        dependency.tcp = false;
        if (!dependency.valid.content_types.empty()) dependency.valid.content_types = {"application/json"};
        for (auto& endpoint : dependency.endpoints) {
            endpoint = endpoint_at(replicas.emplace_back(evil::behaviour::service, servers), endpoint.base_path);
            dependency.options.endpoints.push_back(endpoint.url);
            ++servers.seed;
        }
    }
    confined.telemetry = outputs_.replace(policy.telemetry, state_.path());
    sidecar_ = launch(confined, std::move(on_event));
}

}  // namespace seawall::drill
