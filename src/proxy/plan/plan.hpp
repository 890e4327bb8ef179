// A policy made ready to serve: names resolved to live guards, and routes indexed. It never changes. A reload makes a
// new plan, which shares the guards of the old one, and each request keeps the plan that it began with.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <seawall/brownout.hpp>
#include <seawall/pipeline.hpp>
#include <seawall/pressure.hpp>
#include <seawall/queue.hpp>
#include <seawall/rate_limiter.hpp>
#include <seawall/retry.hpp>

#include "config/model/guards.hpp"
#include "config/model/policy.hpp"
#include "fleet/answer_link.hpp"
#include "proxy/cache/cached_route.hpp"
#include "proxy/plan/certificates.hpp"
#include "proxy/plan/host_table.hpp"
#include "proxy/plan/limited_keys.hpp"
#include "proxy/request/notices.hpp"
#include "proxy/request/statistics.hpp"
#include "proxy/request/stream_records.hpp"
#include "proxy/request/url_versions.hpp"
#include "proxy/request/usual_waits.hpp"
#include "route/canary.hpp"
#include "route/kinds.hpp"
#include "route/router.hpp"
#include "upkeep/directory.hpp"

namespace seawall::proxy {

using tally_per_worker = std::vector<request_tally>;

using upkeep::endpoint;

struct dependency : upkeep::live_dependency {
    const config::dependency& settings;
    std::vector<endpoint> endpoints{};
    std::shared_ptr<brownout> optional_work{};
    std::shared_ptr<tally_per_worker> tallies{};  // only the latency of attempts
    std::shared_ptr<url_versions> versions{};
    upkeep::lease on_replicas{};          // with `run`: a request under this plan may yet call them
    std::shared_ptr<host_table> hosts{};  // with `destinations`
    std::shared_ptr<stream_records> streams = std::make_shared<stream_records>();

    // The engine may name an endpoint that a newer plan brought, and this one lacks. Null then.
    const endpoint* find_endpoint(std::string_view url, std::size_t likely_index) const;
};

struct message_queue {
    const config::queue_settings& settings;
    std::shared_ptr<durable_queue> stored;
    const dependency& to;
    route::kind_namer kinds;
    const dependency* last_resort = nullptr;
};

struct limit {
    const config::limit& settings;
    std::shared_ptr<rate_limiter> limiter;
    std::shared_ptr<limited_keys> most_limited{};
};

// Whether one caller can use up what the others need, so that a refusal is not the caller's own doing.
inline bool is_shared_by_all(const config::limit& settings) {
    return settings.key.from == config::request_key::source::global && !settings.when &&
           settings.applies_to == config::audience::all;
}

struct live_route : cached_route {
    const dependency& to;
    std::shared_ptr<tally_per_worker> tallies;
    route::kind_namer kinds;
    std::vector<const limit*> limits{};
    std::vector<const limit*> observed_limits{};
    std::shared_ptr<retry_rule> retry{};  // only if it has its own
    std::shared_ptr<usual_waits> waits{};
    std::shared_ptr<route::canary> canary{};
    // The route as the canary's callers take it: it has the same counts, but stored answers of its own.
    std::shared_ptr<const live_route> canary_side{};
};

// What a plan's guards and endpoints are made with.
struct plan_environment {
    listener on_event{};  // every pipeline's and queue's events. Called on a worker, so it must not block
    io::name_service names{};
    fleet::answer_link* answers = nullptr;  // with a `store`
};

class plan {
public:
    // Reconfigures and takes over the guards of `previous` that keep their names.
    plan(config::policy loaded, const plan_environment& options, std::size_t workers, const plan* previous,
         const std::vector<std::shared_ptr<durable_queue>>& stored,
         std::shared_ptr<const certificate_set> certificates);
    plan(const plan&) = delete;
    plan& operator=(const plan&) = delete;

    const message_queue* find_queue(std::string_view name) const;
    // Outdates every answer in memory, and those on their way.
    void purge_answers() const;

    const config::policy policy;
    const std::shared_ptr<const certificate_set> tls;
    std::shared_ptr<pressure_guard> pressure;
    std::shared_ptr<route::path_shapes> shapes;
    std::vector<config::live_bulkhead> bulkheads;
    std::vector<limit> limits;
    std::vector<dependency> dependencies;
    std::vector<message_queue> queues;
    std::vector<live_route> routes;
    std::vector<route::router> routers;        // one for each listener
    std::vector<route::router> proxy_routers;  // the same, of only the routes to `destinations`
    mutable notice_board notices;

private:
    void add_dependency(const config::dependency& settings, const plan_environment& options, const dependency* old);
    live_route make_route(const config::route& settings, std::size_t workers, const live_route* old);
    void add_route(const config::route& settings, std::size_t workers, const plan* previous);
    void share_url_versions(const config::route& settings);
    void keep_records(const plan* previous, std::size_t workers);
    const dependency& dependency_of(const config::route& settings);

    std::optional<dependency> no_dependency_;  // the `to` of routes with a fixed answer. It is never called or shown
};

}  // namespace seawall::proxy
