// What the admin port reports about a sidecar, read once, with nothing secret in it.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <seawall/pipeline.hpp>
#include <seawall/rate_limiter.hpp>

#include "sidecar/server.hpp"

namespace seawall::admin {

template <class Status>
struct named {
    std::string name{};
    Status status{};
};

struct snapshot {
    bool ready = false;
    std::size_t connections = 0;
    std::vector<sidecar::bound_listener> listeners{};
    std::vector<named<pipeline_status>> dependencies{};  // an endpoint is only HOST:PORT; its path may be a secret
    std::vector<named<limiter_status>> limits{};
    std::vector<named<bulkhead_status>> bulkheads{};
    std::vector<named<sidecar::request_counts>> routes{};
    sidecar::request_counts unrouted{};
    std::vector<named<queue_status>> queues{};
    std::vector<queue_options> queue_bounds{};  // of each queue
    std::vector<named<double>> brownouts{};     // the share of optional requests that each dependency is spared
    pressure_status pressure{};
    std::vector<sidecar::tls_status> tls{};
    std::vector<telemetry::outlet_status> outputs{};
    std::optional<fleet::link_status> store{};
};

snapshot take_snapshot(const sidecar::server& sidecar);

std::string status_json(const snapshot& taken);

// In Prometheus's text format. Every label's value is a name from the policy or a word from a fixed list.
std::string metrics_text(const snapshot& taken);

}  // namespace seawall::admin
