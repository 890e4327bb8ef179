#include "policy/quota_rule.hpp"

#include <algorithm>

namespace seawall::detail {
namespace {

// A sliding window of a larger count merges grants that fall in the same 64th of the period, to bound its memory.
constexpr std::int64_t most_grants = 64;

template <class Number>
Number divide_up(Number dividend, std::int64_t divisor) {
    return (dividend + divisor - 1) / divisor;
}

template <class Number>
duration capped(Number nanoseconds) {
    return duration{static_cast<std::int64_t>(std::min<Number>(nanoseconds, longest_duration.count()))};
}

}  // namespace

quota_rule::quota_rule(const limiter_options& options)
    : algorithm_{options.algorithm},
      count_{options.rate.count},
      capacity_{options.burst.value_or(options.rate.count)},
      period_{options.rate.per} {}

// How far a token bucket is from full, in 1/count ns. One unit is `period_` of these.
quota_rule::wide quota_rule::debt(const bucket& state, instant now) const {
    return now >= state.refilled ? 0 : wide{(state.refilled - now).count()} * count_ - state.amount;
}

std::int64_t quota_rule::spent(const bucket& state, instant now) const {
    if (now >= state.refilled) return 0;
    if (algorithm_ == limit_algorithm::token_bucket) {
        return static_cast<std::int64_t>(divide_up(debt(state, now), period_.count()));
    }
    std::int64_t units = state.amount;
    if (state.grants) {
        for (auto old = state.grants->begin(); old->expires <= now; ++old) units -= old->cost;
    }
    return units;
}

duration quota_rule::wait_for(const bucket& state, std::int64_t units, instant now) const {
    if (algorithm_ == limit_algorithm::token_bucket) {
        const wide lacking = debt(state, now) + wide{units - capacity_} * period_.count();
        return lacking <= 0 ? duration::zero() : capped(divide_up(lacking, count_));
    }
    const std::int64_t used = spent(state, now);
    if (used + units <= count_) return duration::zero();

    // Each whole quota beyond the first takes one more period.
    const std::int64_t first_served =
        algorithm_ == limit_algorithm::fixed_window ? std::max<std::int64_t>(count_ - used, 0) : 0;
    const std::int64_t periods = (units - first_served - 1) / count_;
    instant first = now >= state.refilled ? now + period_ : state.refilled;
    if (algorithm_ == limit_algorithm::sliding_window) first = sliding_room_at(state, units - periods * count_, now);
    return capped(wide{(first - now).count()} + wide{periods} * period_.count());
}

instant quota_rule::sliding_room_at(const bucket& state, std::int64_t units, instant now) const {
    if (now >= state.refilled) return now;
    instant room = now;
    std::int64_t used = state.amount;
    for (auto old = state.grants->begin(); used + units > count_; ++old) {
        used -= old->cost;
        room = std::max(now, old->expires);
    }
    return room;
}

void quota_rule::spend(bucket& state, std::int64_t units, instant now) const {
    switch (algorithm_) {
        case limit_algorithm::token_bucket: {
            const wide owed = debt(state, now) + wide{units} * period_.count();
            const wide until_full = divide_up(owed, count_);
            state.refilled = now + capped(until_full);
            state.amount = static_cast<std::int64_t>(until_full * count_ - owed);
            return;
        }
        case limit_algorithm::fixed_window:
            if (now >= state.refilled) state = {.refilled = now + period_};
            state.amount += units;
            return;
        case limit_algorithm::sliding_window: return spend_sliding(state, units, now);
    }
}

void quota_rule::spend_sliding(bucket& state, std::int64_t units, instant now) const {
    state.amount = spent(state, now) + units;
    state.refilled = now + period_;
    if (!state.grants) state.grants = std::make_unique<std::vector<bucket::grant>>();
    auto& grants = *state.grants;
    grants.erase(grants.begin(), std::ranges::upper_bound(grants, now, {}, &bucket::grant::expires));

    // A merged grant expires with its latest part, so the limit is never exceeded.
    const duration grain = count_ > most_grants ? std::max(period_ / most_grants, duration{1}) : duration{1};
    if (!grants.empty() &&
        grants.back().expires.time_since_epoch() / grain == state.refilled.time_since_epoch() / grain) {
        grants.back() = {state.refilled, grants.back().cost + units};
    } else {
        grants.push_back({state.refilled, units});
    }
}

void quota_rule::adopt(bucket& state, const quota_rule& old, instant now) const {
    // A window of the same kind and length goes on as it is, so it still ends when callers were told that it would.
    if (algorithm_ == old.algorithm_ && algorithm_ != limit_algorithm::token_bucket && period_ == old.period_) return;
    const std::int64_t units = std::min(old.spent(state, now), capacity_);
    state = {};
    if (units > 0) spend(state, units, now);
}

}  // namespace seawall::detail
