#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "proof/check/arithmetic.hpp"
#include "proof/check/finding.hpp"
#include "proof/check/words.hpp"
#include "route/rules.hpp"

namespace seawall::check {
namespace {

void check_keys(const link& call, const config::queue_settings& queue, findings& found) {
    // The receiver of a signed webhook drops a repeated webhook-id.
    if (queue.sign || seawall::route::honours_keys(*call.settings)) return;
    found.push_back(
        {&rules::unsafe_queue,
         {about(*call.from, queue)},
         "to",
         fmt::format("Delivery is at least once, and {} does not honour `Idempotency-Key`. A message whose answer is "
                     "lost takes effect again at each try, and a crash can repeat up to {}.",
                     code(queue.to), counted(2.0 * queue.options.batch + queue.options.concurrency, "message")),
         fmt::format("Have {} drop repeated keys, then set `idempotency_key: true` on it.", code(queue.to))});
}

struct drain {
    double rate = unbounded;  // from one replica
    std::string_view remedy{};
};

drain fastest_drain(const link& call, const config::queue_settings& queue) {
    double by_latency = unbounded;
    if (const auto& latency = call.settings->facts.latency; latency && !call.settings->destinations) {
        const double at_once = std::min<double>(queue.options.concurrency, call.ceiling());
        by_latency = at_once / in_seconds(latency->median);
    }
    return std::ranges::min(
        {drain{per_second(queue.options.rate), "its `rate`"},
         drain{per_second(call.guards.rate), "the dependency's `rate`"}, drain{by_latency, "its `concurrency`"}},
        {}, &drain::rate);
}

void check_drain(const link& call, const config::queue_settings& queue, findings& found) {
    const config::policy& policy = call.from->policy;
    const drain fastest = fastest_drain(call, queue);
    const double replicas = policy.service.replicas;
    double arriving = 0;
    for (const config::route& route : policy.routes) {
        if (route.queue == queue.name && route.facts.traffic) arriving += per_second(*route.facts.traffic);
    }
    if (arriving > fastest.rate * replicas) {
        const double leaving = fastest.rate * replicas;
        return found.push_back(
            {&rules::queue_cannot_drain,
             {about(*call.from, queue)},
             "rate",
             fmt::format("Messages arrive at {} and leave at {} at best, so the backlog grows by {} an "
                         "hour and never drains.",
                         pace(arriving), pace(leaving), format_number((arriving - leaving) * 3600)),
             fmt::format("Raise {} until each replica delivers over {}.", fastest.remedy, pace(arriving / replicas))});
    }

    // In a store, every replica works on one backlog. Without one, each has its own.
    const double leaving = fastest.rate * (call.from->writes("store") ? replicas : 1);
    const double retention = in_seconds(queue.options.retention);
    const double in_time = std::floor(leaving * retention + 1e-6);
    const auto room = static_cast<double>(queue.options.max_messages);
    if (room <= in_time) return;
    found.push_back(
        {&rules::queue_cannot_drain,
         {about(*call.from, queue)},
         "retention",
         fmt::format("It accepts {} messages, which take {} to deliver at {}. Only {} go out within the "
                     "retention of {}; the rest are quarantined.",
                     format_number(room), time_span(room / leaving), pace(leaving), format_number(in_time),
                     time_span(retention)),
         fmt::format("Set `max_messages: {:.0f}`, so that it refuses what it cannot deliver, or raise {} or "
                     "`retention`.",
                     std::max(in_time, 1.0), fastest.remedy)});
}

}  // namespace

void check_queues(const service& home, findings& found) {
    for (const config::queue_settings& queue : home.policy.queues) {
        const link* call = home.link_to(queue.to);
        if (call == nullptr) continue;
        check_keys(*call, queue, found);
        check_drain(*call, queue, found);
    }
}

}  // namespace seawall::check
