#include "policy/latency_round.hpp"

#include <algorithm>
#include <numeric>

namespace seawall::detail {
namespace {

constexpr double shortest_round = 0.005;  // or one hiccup of the scheduler would be a whole round
constexpr int fewest_members = 10;
constexpr int most_members = 20'000;

}  // namespace

latency_round::latency_round(const plan& wanted, int running, instant now)
    : plan_{wanted}, opened_{now}, running_at_opening_{running} {}

void latency_round::observe(const bulkhead::sample& lesson, occupancy calls, int limit, instant now) {
    if (closed_ == never) enrol(calls, limit, now);
    const instant started = now - lesson.took;
    if (started < opened_ || started > closed_) return;
    ++ended_;
    if (lesson.how == bulkhead::sample::ending::turned_away) return;
    spent_ += seconds_in(lesson.took);
    if (lesson.how == bulkhead::sample::ending::abandoned) {
        ++abandoned_;
    } else if (++answered_ <= most_members) {
        answer_times_.push_back(static_cast<float>(seconds_in(lesson.took)));
    }
}

void latency_round::enrol(occupancy calls, int limit, instant now) {
    // Starts take no lock and are not seen, but every call that started has either ended or is running.
    members_ = endings_++ + calls.running - running_at_opening_;
    in_flight_sum_ += std::min(calls.held, limit);
    busiest_ = std::max(busiest_, calls.held);
    reached_limit_ = reached_limit_ || calls.held >= limit;

    const double lasted = opened_ == instant::min() ? shortest_round : seconds_in(now - opened_);
    const bool slow_to_fill = reached_limit_ && lasted >= 3.5 * plan_.usual;
    const int wanted = slow_to_fill ? std::clamp(limit, fewest_members, plan_.size) : plan_.size;
    if (members_ >= most_members || (members_ >= wanted && lasted >= std::max(plan_.usual, shortest_round)))
        closed_ = now;
}

// It does not wait for a few stragglers, nor for ever: a call that ends in an error is never reported.
bool latency_round::over(instant now) const {
    if (closed_ == never) return false;
    const double typical = std::max(mean_so_far(), plan_.usual);
    return nearly_all_ended() || seconds_in(now - closed_) > std::clamp(1.2 * plan_.longest, 4 * typical, 25 * typical);
}

std::optional<latency_reading> latency_round::reading(instant now) {
    if (answered_ <= abandoned_) return std::nullopt;
    const auto quarter = (std::ssize(answer_times_) + 3) / 4;
    const auto quarter_end = answer_times_.begin() + quarter;
    std::ranges::nth_element(answer_times_, quarter_end - 1);
    const double quick = std::reduce(answer_times_.begin(), quarter_end, 0.0) / static_cast<double>(quarter);

    // Stragglers count at their age so far. Calls that were waited for in vain are taken for errors.
    const double stragglers = nearly_all_ended() ? std::max(members_ - ended_, 0) : 0;
    const double age = std::max(seconds_in(now - closed_), mean_so_far());
    const double mean = (spent_ + stragglers * age) / (answered_ + stragglers);
    return latency_reading{std::max(quick, 1e-6), std::max(mean, 1e-6), answered_};
}

}  // namespace seawall::detail
