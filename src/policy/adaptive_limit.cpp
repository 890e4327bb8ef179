#include "policy/adaptive_limit.hpp"

#include <algorithm>

namespace seawall::detail {

void adaptive_limit::learn(const bulkhead::sample& lesson, int in_flight, instant now) {
    // A call that began before the last change says nothing about that change.
    if (now - lesson.took < round_.began) return;
    ++round_.calls;
    round_.busiest = std::max(round_.busiest, in_flight);
    round_.total += lesson.took;
    if (lesson.how == bulkhead::sample::ending::answered) {
        round_.quickest = std::min(round_.quickest, lesson.took);
    } else {
        ++round_.lost;
    }
    if (round_.calls < std::max(value(), 8)) return;

    // At the floor nothing of ours queues, so what is measured there is the unloaded latency.
    unloaded_ = value() <= 2 ? round_.quickest : std::min(unloaded_, round_.quickest);
    if (round_.lost * 5 > round_.calls) {
        limit_ /= 2;
    } else if (round_.busiest >= value()) {
        const duration mean = std::max(round_.total / round_.calls, duration{1});
        const double queued =
            static_cast<double>((round_.quickest - unloaded_).count()) / static_cast<double>(mean.count());
        limit_ = 1.3 * limit_ * std::max(1 - queued, 0.3) + 1;
    }
    limit_ = std::clamp(limit_, 1.0, 10'000.0);
    round_ = {.began = now};
}

}  // namespace seawall::detail
