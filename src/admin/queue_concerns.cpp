// What the state of the queues gives cause to say.
#include <chrono>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "admin/concerns.hpp"
#include "admin/phrases.hpp"
#include "config/model/policy.hpp"
#include "config/parse/text.hpp"
#include "queue/message_store.hpp"
#include "telemetry/threshold_alerts.hpp"

namespace seawall::admin {
namespace {

std::string why_stalled(const snapshot& taken, const config::queue_settings& settings, const queue_status& queue,
                        const queue_stall& stall) {
    const breaker_status& breaker = config::find_named(taken.dependencies, settings.to)->status.breaker;
    if (breaker.forced && breaker.state == breaker_state::open) return settings.to + " has its breaker forced open";
    if (!stall.reason.empty()) return stall.reason;
    if (breaker.state != breaker_state::closed) return settings.to + " is failing";
    return settings.to + (queue.in_flight > 0 ? " has not answered" : " is not taking calls");
}

concern stalled_queue(const snapshot& taken, const config::queue_settings& settings, const queue_status& queue,
                      const queue_stall& stall) {
    constexpr std::chrono::minutes long_stall{1};
    const duration wait = stall.reason.empty() ? duration{} : stall.next_try - std::chrono::system_clock::now();
    const bool is_serious = stall.lasted >= long_stall && std::cmp_greater_equal(queue.waiting, smallest_pile);
    return {
        .level = is_serious ? health::failing : health::degraded,
        .what = fmt::format("Queue {} delivers nothing: {}", settings.name, why_stalled(taken, settings, queue, stall)),
        .doing = fmt::format("It has delivered nothing for {}, and keeps trying. Waiting: {}.{}",
                             whole_seconds(stall.lasted), queue.waiting,
                             wait > duration{} ? " The oldest is tried again in " + whole_seconds(wait) + '.' : ""),
        .advice = fmt::format("Fix {}. `seawall queue list {}` shows each message, and its next try.", settings.to,
                              settings.name),
        .several = {"queues deliver nothing", "They keep their messages, and keep trying.",
                    "Fix what they deliver to. `seawall queue list NAME` says why each message waits."}};
}

std::vector<concern> about_queue(const snapshot& taken, const config::queue_settings& settings,
                                 const queue_status& queue) {
    const std::string& name = settings.name;
    if (!queue.available) {
        return {{.level = health::failing,
                 .what = "Queue " + name + " cannot use its store",
                 .doing = "New messages are refused. It keeps retrying the store.",
                 .advice = "Fix the disk or the Redis server. The timeline shows the error.",
                 .explains = {cause::queue},
                 .several = {"queues cannot use their store", "New messages are refused. It keeps retrying the store.",
                             "Fix the disk or the Redis server. The timeline shows the error."}}};
    }
    std::vector<concern> found;
    const double fill = telemetry::fill_of(queue, settings.options);
    if (fill >= 0.8) {
        found.push_back(
            {.level = fill >= 1 ? health::failing : health::degraded,
             .what = fmt::format("Queue {} is {}% full", name, std::lround(fill * 100)),
             .doing = "It keeps what it has accepted, and refuses what does not fit.",
             .advice = "Fix " + settings.to + ", or raise the queue's `max_messages` or `max_bytes`, and reload.",
             .explains = {cause::queue}});
    }
    if (const auto* stall = config::find_named(taken.stalls, name); stall != nullptr && !queue.paused)
        found.push_back(stalled_queue(taken, settings, queue, stall->status));
    if (queue.paused && queue.credential_refused) {
        found.push_back({.what = fmt::format("Queue {} is paused {}", name, config::printable(*queue.paused)),
                         .doing = fmt::format("It accepts messages, and resumes once a probe succeeds. Waiting: {}.",
                                              queue.waiting),
                         .advice = "Fix the credential in " + settings.to +
                                   "'s `headers.set`, and reload. Restart instead if it is a ${VARIABLE}.",
                         .commands = {{"reload"}}});
    } else if (queue.paused) {
        found.push_back({.what = fmt::format("Queue {} is paused ({})", name, config::printable(*queue.paused)),
                         .doing = fmt::format("It accepts messages and delivers none. Waiting: {}.", queue.waiting),
                         .advice = "Resume it when " + settings.to + " can take them.",
                         .commands = {{"queue", "resume", name}}});
    }
    if (queue.quarantined > 0) {
        found.push_back({.what = fmt::format("Queue {} has {} in quarantine", name, queue.quarantined),
                         .doing = "They are kept, and not sent again until you retry them.",
                         .advice = "See why they failed, fix that, and retry them. A retried write overwrites any "
                                   "later one to its URL, so drop those that are outdated.",
                         .commands = {{"queue", "retry", name, "--all"}},
                         .several = {"queues have messages in quarantine",
                                     "They are kept, and not sent again until you retry them.",
                                     "Open each queue to see why they failed, and retry or drop them."}});
    }
    return found;
}

concern about_left_queue(const config::policy& policy, const proxy::left_queue& queue) {
    const std::string name = config::printable(queue.name);
    concern found{.level = queue.status.waiting > 0 ? health::failing : health::degraded,
                  .what = fmt::format("Queue {} is left behind, with {} waiting and {} in quarantine", name,
                                      queue.status.waiting, queue.status.quarantined),
                  .doing = "It is not in the policy, so its messages are kept and nothing delivers them.",
                  .advice = fmt::format("Move them to one of the policy's queues: seawall queue move {} QUEUE. Each "
                                        "then overwrites any later write to its URL.",
                                        name)};
    if (name.ends_with(queue::unadopted_suffix)) {
        found.doing += " An earlier release stored them, perhaps for another service that uses this Redis.";
    } else if (const auto* same = config::find_named(policy.queues, name.substr(0, name.find('@')))) {
        // Any other guess could send them to the wrong dependency.
        found.commands = {{"queue", "move", name, same->name}};
    }
    return found;
}

}  // namespace

std::vector<concern> queue_concerns(const snapshot& taken) {
    std::vector<concern> found;
    for (std::size_t index = 0; index < taken.queues.size(); ++index) {
        const auto& [name, status] = taken.queues[index];
        for (concern& each : about_queue(taken, taken.policy->queues[index], status)) {
            each.kind = part::queue;
            each.name = name;
            found.push_back(std::move(each));
        }
    }
    for (const proxy::left_queue& each : taken.left_behind) {
        if (!each.served) found.push_back(about_left_queue(*taken.policy, each));
    }
    return found;
}

}  // namespace seawall::admin
