#include "admin/canaries.hpp"

#include <chrono>
#include <optional>

#include <boost/json/value.hpp>

#include "admin/handlers.hpp"
#include "admin/replies.hpp"
#include "config/model/policy.hpp"
#include "core/seconds.hpp"

namespace seawall::admin {
namespace {

boost::json::object side_json(const route::side_status& side) {
    const auto microseconds = [](std::optional<duration> took) {
        return took ? boost::json::value(std::chrono::ceil<std::chrono::microseconds>(*took).count())
                    : boost::json::value();
    };
    return {{"dependency", side.dependency},    {"calls", side.calls},
            {"failures", side.failures},        {"slow", side.slow},
            {"p50_us", microseconds(side.p50)}, {"p90_us", microseconds(side.p90)}};
}

void add_side_metrics(telemetry::exposition& out, const telemetry::labels& about, const route::side_status& side) {
    out.counter("canary_calls_total", "Calls to the canary or to the main version, while they are compared.", about,
                side.calls);
    out.counter("canary_failures_total", "Compared calls that failed, or needed a retry.", about, side.failures);
    out.counter("canary_slow_calls_total", "Compared calls that were slow, relative to the main version.", about,
                side.slow);
    if (side.p90)
        out.gauge("canary_p90_seconds", "The 90th percentile of recent good calls.", about,
                  detail::in_seconds(*side.p90));
}

}  // namespace

boost::json::object canary_json(const route::canary_status& status) {
    return {{"state", status.phase()},
            {"share", status.share},
            {"next_share", status.next_share ? boost::json::value(*status.next_share) : boost::json::value()},
            {"reason", status.state.rolled_back ? boost::json::value(status.state.reason) : boost::json::value()},
            {"main", side_json(status.main)},
            {"canary", side_json(status.canary)}};
}

void add_canary_metrics(telemetry::exposition& out, const telemetry::labels& about,
                        const route::canary_status& status) {
    out.gauge("canary_share", "The share of callers that the canary gets now.", about, status.share);
    out.gauge("canary_rolled_back", "1 while the canary is rolled back.", about, status.state.rolled_back);
    out.counter("canary_rollbacks_total", "Rollbacks, by Seawall or by hand.", about, status.rollbacks);
    add_side_metrics(out, telemetry::with(about, "side", "main"), status.main);
    add_side_metrics(out, telemetry::with(about, "side", "canary"), status.canary);
}

net::response act_on_canary(const proxy::server& sidecar, const std::string& dependency,
                            const boost::json::value& action) {
    const bool retries = action == "retry";
    if (!retries && action != "rollback")
        return problem_reply(400, "bad_request", R"(send {"action": "retry"} or "rollback")");
    const proxy::server_view view = sidecar.view();
    boost::json::object routes;
    bool changed = false;
    for (std::size_t index = 0; index < view.canaries.size(); ++index) {
        const config::route& settings = view.policy->routes[index];
        if (!settings.canary || settings.canary->to != dependency) continue;
        route::canary& trial = *view.canaries[index];
        changed |=
            retries ? trial.retry(std::chrono::steady_clock::now()) : trial.roll_back("an operator asked for it");
        routes[settings.name] = canary_json(trial.status());
    }
    if (routes.empty()) return problem_reply(409, "no_canary", "this dependency is no route's `canary`");
    if (changed) record_action(sidecar.journal(), dependency, retries ? "canary started again" : "canary rolled back");
    return data_reply({{"routes", std::move(routes)}});
}

}  // namespace seawall::admin
