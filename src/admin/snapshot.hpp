// What the admin port reports about a sidecar, read once, with nothing secret in it.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <boost/json/object.hpp>

#include <seawall/pipeline.hpp>
#include <seawall/rate_limiter.hpp>

#include "admin/reloader.hpp"
#include "proxy/server/server.hpp"

namespace seawall::admin {

template <class Status>
struct named {
    std::string name{};
    Status status{};
};

// Messages wait, and none is delivered.
struct queue_stall {
    duration lasted{};
    std::string reason{};  // why the oldest message that was tried failed; empty if none has been
    timestamp next_try{};  // of that message
};

struct snapshot {
    bool ready = false;
    bool draining = false;
    std::size_t connections = 0;
    std::vector<proxy::bound_listener> listeners{};
    std::vector<named<pipeline_status>> dependencies{};  // an endpoint is only HOST:PORT; its path may be a secret
    std::vector<named<limiter_status>> limits{};
    std::vector<named<bulkhead_status>> bulkheads{};
    std::vector<named<proxy::request_counts>> routes{};
    proxy::request_counts unrouted{};
    std::vector<named<queue_status>> queues{};
    std::vector<queue_options> queue_bounds{};                    // of each queue
    std::vector<proxy::request_counts> attempts{};                // the latency of each dependency's
    std::vector<std::vector<proxy::limited_key>> most_limited{};  // by each limit
    std::shared_ptr<const config::policy> policy{};               // for names and bounds; it does hold secrets
    std::vector<upkeep::upkeep_status> upkeep{};                  // of each dependency
    reload_status reloads{};
    std::vector<named<double>> brownouts{};  // the share of optional requests that each dependency is spared
    pressure_status pressure{};
    std::vector<proxy::tls_status> tls{};
    std::vector<telemetry::output_status> outputs{};
    std::optional<fleet::link_status> store{};
    std::vector<named<int>> streams{};  // open at each dependency
    std::optional<identity::status> tokens{};
    std::vector<proxy::notice> notices{};
    std::vector<proxy::left_queue> left_behind{};  // without their handles
    std::vector<named<queue_stall>> stalls{};
    std::vector<named<route::canary_status>> canaries{};                    // by the route's name
    std::vector<std::optional<proxy::destinations_status>> destinations{};  // of each dependency
    bool can_reload = false;  // the policy came from somewhere that can be read again
};

snapshot take_snapshot(const proxy::server& sidecar);

boost::json::object status_json(const snapshot& taken);

// In Prometheus's text format. Every label's value is a name from the policy or a word from a fixed list.
std::string metrics_text(const snapshot& taken);

}  // namespace seawall::admin
