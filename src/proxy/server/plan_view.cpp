#include "proxy/server/plan_view.hpp"

#include <chrono>

#include "supervisor/poison_tracker.hpp"

namespace seawall::proxy {
namespace {

request_counts sum_of(const tally_per_worker& shares) {
    request_counts totals;
    for (const request_tally& share : shares) share.add_to(totals);
    return totals;
}

upkeep::upkeep_status upkeep_of(const dependency& tended) {
    upkeep::upkeep_status status = tended.listed ? tended.listed->status() : upkeep::upkeep_status{};
    if (const auto& suspects = tended.suspects)
        status.quarantine = {suspects->quarantined(std::chrono::steady_clock::now()), suspects->diverted};
    return status;
}

}  // namespace

server_view view_of(const std::shared_ptr<const plan>& now) {
    server_view seen;
    seen.policy = {now, &now->policy};
    seen.bulkheads = now->bulkheads;
    seen.tls = now->tls->status(now->policy);
    seen.pressure = now->pressure->status();
    seen.notices = now->notices.current(std::chrono::steady_clock::now());
    for (const dependency& each : now->dependencies) seen.dependencies.push_back(each.guards);
    for (const dependency& each : now->dependencies) seen.brownouts.push_back(each.optional_work);
    for (const dependency& each : now->dependencies) seen.streams.push_back(*each.open_streams);
    for (const dependency& each : now->dependencies) seen.upkeep.push_back(upkeep_of(each));
    for (const dependency& each : now->dependencies) seen.hosts.push_back(each.hosts);
    for (const limit& each : now->limits) seen.limits.push_back({each.settings.name, each.limiter});
    for (const message_queue& each : now->queues) seen.queues.push_back(each.stored);
    for (const live_route& each : now->routes) seen.routes.push_back(sum_of(*each.tallies));
    for (const live_route& each : now->routes) seen.canaries.push_back(each.canary);
    for (const dependency& each : now->dependencies) seen.attempts.push_back(sum_of(*each.tallies));
    for (const limit& each : now->limits) seen.most_limited.push_back(each.most_limited);
    return seen;
}

}  // namespace seawall::proxy
