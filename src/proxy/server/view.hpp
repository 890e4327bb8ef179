// The guards and the counts at one moment. It stays valid across a reload.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <seawall/brownout.hpp>
#include <seawall/pipeline.hpp>
#include <seawall/pressure.hpp>
#include <seawall/queue.hpp>
#include <seawall/rate_limiter.hpp>

#include "config/model/guards.hpp"
#include "fleet/link_status.hpp"
#include "identity/status.hpp"
#include "proxy/plan/host_table.hpp"
#include "proxy/plan/limited_keys.hpp"
#include "proxy/plan/tls_status.hpp"
#include "proxy/queueing/left_queue.hpp"
#include "proxy/request/notices.hpp"
#include "proxy/request/statistics.hpp"
#include "route/canary.hpp"
#include "telemetry/output_status.hpp"
#include "upkeep/status.hpp"

namespace seawall::config {
struct policy;
}

namespace seawall::proxy {

struct server_view {
    struct limit {
        std::string name;
        std::shared_ptr<rate_limiter> limiter;
    };
    using shared_bulkhead = config::live_bulkhead;

    std::shared_ptr<const config::policy> policy;
    // These are in the policy's order.
    std::vector<pipeline> dependencies;
    std::vector<std::shared_ptr<const brownout>> brownouts;  // of each dependency
    std::vector<request_counts> attempts;                    // likewise; only their latency
    std::vector<int> streams;                                // likewise: those that are open, tunnels included
    std::vector<std::shared_ptr<const host_table>> hosts;    // likewise; null without `destinations`
    std::vector<limit> limits;
    std::vector<std::shared_ptr<limited_keys>> most_limited;  // by each limit
    std::vector<shared_bulkhead> bulkheads;
    std::vector<request_counts> routes;
    std::vector<std::shared_ptr<route::canary>> canaries;  // of each route; null where it has none
    std::vector<std::shared_ptr<durable_queue>> queues;
    std::vector<upkeep::upkeep_status> upkeep;  // of each dependency
    request_counts unrouted;                    // malformed, or matching no route
    std::size_t connections = 0;
    std::vector<tls_status> tls;
    pressure_status pressure;
    std::vector<telemetry::output_status> outputs;
    std::optional<fleet::link_status> store;
    std::optional<identity::status> tokens;  // if the policy has `identity`
    std::vector<notice> notices;
    std::vector<left_queue> left_behind;
};

}  // namespace seawall::proxy
