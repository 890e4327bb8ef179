// A site brought to life: each replica's real guards, and the hosts that do its work.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include <seawall/brownout.hpp>
#include <seawall/pipeline.hpp>
#include <seawall/rate_limiter.hpp>

#include "proof/scenario/script.hpp"
#include "proof/simulate/model.hpp"
#include "proof/simulate/shared_quota.hpp"
#include "route/canary.hpp"
#include "route/kinds.hpp"
#include "route/request.hpp"
#include "route/router.hpp"
#include "route/wiring.hpp"

namespace seawall::simulate {

class backlog;
class job;
class place;
struct replica;

struct route_plan : route::wiring {
    route::kind_namer kinds;
    std::size_t number = 0;
};

// A request that is sent many times, read once by the sidecar's own code.
struct request_kind {
    route::request request{};
    const route_plan* route = nullptr;
    bool has_key = false;
    bool is_plain_get = false;
    double amount = 1;
    const call_profile* profile = nullptr;
};

// A dependency, as one replica sees it.
struct link {
    const config::dependency& settings;
    pipeline guards;
    place* to = nullptr;     // null for the callers' own way in
    replica* own = nullptr;  // if it is this replica's application
    std::unique_ptr<brownout> optional_work{};
    std::shared_ptr<shared_quota> quota{};  // with a `store`
};

struct replica {
    place& of;
    std::size_t number = 0;
    std::vector<link> links{};
    std::vector<std::shared_ptr<rate_limiter>> limits{};
    std::vector<backlog*> queues{};
    std::vector<std::unique_ptr<retry_rule>> retries{};            // by route; null where it has none of its own
    std::unordered_map<const request_kind*, instant> last_good{};  // for `stale`
    std::vector<std::unique_ptr<route::canary>> canaries{};        // by route; null where it has none
    std::uint64_t requests_drawn = 0;  // stands for their ids, where a canary draws a side for each
    int connections = 0;
};

struct host {
    replica& part_of;
    random_source random;
    scenario::conduct conduct{};
    std::uint64_t digest = 0;  // of its body
    std::size_t serving = 0;
    std::deque<job*> waiting{};
    bool restarting = false;
    bool overstates_length = false;
};

class place {
public:
    place(const site& described, random_source& seeds);

    // Once its replicas have their guards.
    void plan_routes(std::uint64_t seed);

    const request_kind& add_kind(const net::request& sent, const std::string& listener, const call_profile* profile,
                                 double amount = 1);

    // Where there are more replicas than endpoints, each endpoint is a balancer, which avoids those that are down.
    replica& behind(std::size_t endpoint, std::size_t endpoints);
    host& host_of(const replica& which, std::size_t endpoint = 0);

    const site& settings;
    std::deque<replica> replicas;
    std::deque<host> hosts;
    const latency_law* law = nullptr;   // null if the scenario gives the latency
    const route_plan* front = nullptr;  // by which other services reach its application, if its sidecar guards that
    std::vector<const request_kind*> calls;
    bool is_leaf = false;
    bool draws_on_arrival = false;
    std::size_t arrivals = 0;

private:
    void plan_route(const config::route& route);

    random_source random_;
    std::unique_ptr<route::path_shapes> shapes_;
    std::deque<route_plan> routes_;
    std::vector<route::router> routers_;
    std::deque<request_kind> kinds_;
};

using route::position_of;

}  // namespace seawall::simulate
