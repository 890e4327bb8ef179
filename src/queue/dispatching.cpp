#include "queue/dispatching.hpp"

#include <seawall/retry.hpp>

namespace seawall::queue {

duration hold_after(int failed_rounds, const queue_options& options) {
    if (failed_rounds <= 1) return {};
    const duration longest = std::clamp(options.delays.front(), first_hold, longest_own_hold);
    const retry_options pace{.backoff = first_hold, .max_backoff = longest, .jitter = jitter::none};
    random_source unused{0};
    return backoff_delay(pace, failed_rounds - 1, {}, unused);
}

void bound(delivery& how) {
    how.reason.resize(std::min(how.reason.size(), delivery::max_reason));
    how.answer.resize(std::min(how.answer.size(), delivery::max_answer));
    if (how.retry_after) how.retry_after = std::clamp(*how.retry_after, duration::zero(), longest_duration);
}

void delivery_pacer::reconfigure(rate pace, instant now) {
    if (pace.count == 0) return limiter_.reset();
    period_ = pace.per;
    // Timers ring late, so a high rate needs a few milliseconds' worth in hand to be reached.
    const double in_hand = static_cast<double>(pace.count) * (std::chrono::duration<double>{0.005} / pace.per);
    const limiter_options even{.rate = pace, .burst = 1 + static_cast<std::int64_t>(std::min(in_hand, 1e6))};
    if (limiter_) return limiter_->reconfigure(even, now);
    limiter_.emplace(even);
}

bool delivery_pacer::admits(instant now, instant& ask_again) {
    if (!limiter_) return true;
    const quota turn = limiter_->try_acquire(now);
    if (!turn) ask_again = std::min(ask_again, now + turn.retry_after.value_or(period_));
    return turn.admitted;
}

}  // namespace seawall::queue
