#include "queue/lane_record.hpp"

namespace seawall::queue {

void lane_record::delivered(const queue_options& options, moment now) {
    // A lane that only stumbles must not have its messages' attempts used up faster.
    const bool was_down = failing_since_ && now.steady - *failing_since_ >= options.delays.front();
    recovered_ |= was_down && now.steady >= hinted_until_;
    failing_since_.reset();
    last_delivery_ = now.wall;
    failed_rounds_ = 0;
    hangs_ = false;
    successes_ = std::min(successes_ + 1, options.batch);
    window_ = std::min(window_ + 1, options.concurrency);
}

void lane_record::failed(const delivery& how, try_start began, const queue_options& options, moment now) {
    constexpr duration long_try = std::chrono::seconds{1};
    if (how.retry_after) hinted_until_ = std::max(hinted_until_, now.steady + *how.retry_after);
    answers_ = how.result == delivery_result::failed || how.result == delivery_result::unauthorized;
    // A host that takes other messages is not down for answering this one with 404.
    const bool takes_others = last_delivery_ && now.wall - *last_delivery_ < options.delays.front();
    if (answers_ && takes_others) return;
    if (!failing_since_) failing_since_ = now.steady;
    hangs_ = now.steady - began.at >= long_try;
    back_off(how, began, options, now.steady);
}

void lane_record::postponed(const delivery& how, try_start began, const queue_options& options, instant now) {
    back_off(how, began, options, now);
    hold_until_ = std::max(hold_until_, now + first_hold);
}

void lane_record::back_off(const delivery& how, try_start began, const queue_options& options, instant now) {
    duration hold = std::min(how.retry_after.value_or(duration::zero()), longest_hinted_hold);
    successes_ = 0;
    if (began.round == round_) {
        ++round_;
        failed_rounds_ = std::min(failed_rounds_ + 1, 16);
        window_ = failed_rounds_ == 1 ? std::max(1, window_ / 2) : 1;
        hold = std::max(hold, hold_after(failed_rounds_, options));
    }
    hold_until_ = std::max(hold_until_, now + hold);
}

bool lane_record::blames(const message& tried, const queue_options& options) const {
    return tried.tries > 0 && last_delivery_ && *last_delivery_ > tried.due - delay_after(tried.tries, options);
}

}  // namespace seawall::queue
