#include "admin/queue_watch.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "config/model/policy.hpp"
#include "config/parse/text.hpp"

namespace seawall::admin {
namespace {

// Just over the first delay of a retry, so that one failed try is no stall.
constexpr duration shortest_stall = std::chrono::seconds{11};

// Messages for dead customers always wait. Only when one destination after another fails is the fault ours.
bool waits_only_for_some(const queue_status& status) {
    constexpr std::int64_t too_many_for_chance = 20;
    return status.lanes && status.lanes->failed_in_a_row < too_many_for_chance;
}

queue_stall stall_of(const std::vector<message>& waiting, duration idle) {
    const auto tried = std::ranges::find_if(waiting, [](const message& each) { return !each.reason.empty(); });
    if (tried == waiting.end()) return {.lasted = idle};
    return {.lasted = idle, .reason = config::printable(tried->reason), .next_try = tried->due};
}

}  // namespace

void queue_watch::look(const snapshot& taken, const lister& oldest_waiting, instant now) {
    std::vector<named<queue_stall>> found;
    auto before = std::exchange(queues_, {});
    for (std::size_t index = 0; index < taken.queues.size(); ++index) {
        const auto& [name, status] = taken.queues[index];
        const progress fresh{.delivered = status.delivered, .since = now};
        progress& known = queues_[name] = before.try_emplace(name, fresh).first->second;
        if (status.delivered != known.delivered) {
            const duration gap = known.failing ? duration{} : std::max(known.idle, known.usual_gap * 7 / 8);
            known = fresh;
            known.usual_gap = gap;
        }
        // These have concerns of their own.
        if (status.paused || !status.available) known.since = now;
        if (waits_only_for_some(status)) known.since = now;
        known.idle = status.waiting == 0 ? duration{} : std::min(now - known.since, status.oldest);

        const rate& pace = taken.policy->queues[index].options.rate;
        if (known.idle < shortest_stall + (pace.count > 0 ? pace.per / pace.count : duration{})) continue;
        queue_stall stall = stall_of(oldest_waiting(name), known.idle);
        known.failing = !stall.reason.empty() || status.in_flight == 0;
        if (known.failing || known.idle > 2 * known.usual_gap) found.push_back({name, std::move(stall)});
    }
    const std::scoped_lock lock{mutex_};
    stalls_ = std::move(found);
}

std::vector<named<queue_stall>> queue_watch::stalls() const {
    const std::scoped_lock lock{mutex_};
    return stalls_;
}

}  // namespace seawall::admin
