// The constants come from experiments with the model in tests/overload.
#include "policy/adaptive_limit.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

namespace seawall::detail {
namespace {

constexpr double lowest_limit = 2;
constexpr double highest_limit = 10'000;

constexpr double headroom = 1.25;    // over the calls being served, so that no server waits for the next
constexpr double spare_slots = 1.2;  // the same, where the limit is small
constexpr double clear = 1.1;        // a stretch below this is no sign of queueing
constexpr double marked = 1.4;       // a stretch above this is no accident
constexpr int rounds_between_dips = 12;

}  // namespace

duration adaptive_limit::usual() const {
    return std::chrono::round<duration>(std::chrono::duration<double>{unloaded_ ? unloaded_->mean : 0});
}

void adaptive_limit::learn(const bulkhead::sample& lesson, occupancy calls, instant now) {
    round_.observe(lesson, calls, value(), now);
    react(lesson, calls.held);
    if (lesson.how == bulkhead::sample::ending::answered)
        longest_answer_ = std::max(longest_answer_, seconds_in(lesson.took));
    if (!round_.over(now)) return;
    judge(round_.reading(now));
    floor_ = std::max(limit_ / 4, lowest_limit);
    latency_round::plan next;
    if (unloaded_)
        next = {.size = 24 + static_cast<int>(30 * spread()), .usual = unloaded_->mean, .longest = longest_answer_};
    round_ = {next, calls.running - 1, now};
    longest_answer_ *= 0.9;
}

// What cannot wait for the end of a round.
void adaptive_limit::react(const bulkhead::sample& lesson, int in_flight) {
    using ending = bulkhead::sample::ending;
    if (lesson.how == ending::turned_away) {
        limit_ = std::max(limit_ - 1, 1.0);
        clear_rounds_ = 0;
    }
    if (in_flight < value()) return;
    const double took = seconds_in(lesson.took);
    const double usual = unloaded_ ? unloaded_->mean : round_.mean_so_far();
    // The dependency may still be working on an abandoned call, so its slot is not passed on.
    if (lesson.how == ending::abandoned && took > 1.5 * usual)
        limit_ = std::min(limit_, std::max(in_flight - 1.0, floor_));
    // Each prompt answer earns a slot. That nearly doubles the limit in one latency, and stops as a queue forms.
    const double prompt = (unloaded_ ? std::lerp(usual, unloaded_->quick, spread()) : usual) + 0.3 * usual;
    if (lesson.how == ending::answered && climbing() && took <= prompt) set(limit_ + 0.8);
}

void adaptive_limit::judge(const std::optional<latency_reading>& seen) {
    if (!seen) {
        if (round_.lost_calls()) set(std::min(limit_, round_.in_flight() / 2));
        clear_rounds_ = rounds_to_climb - 1;
        rounds_to_dip_ = 1;
        return;
    }
    if (!unloaded_) start_from(*seen);
    // A first reading may have missed the slow calls. If the quick ones are still as quick, that is all this is.
    if (rounds_to_settle_ > 0 || dipping_) {
        rounds_to_settle_ = std::max(rounds_to_settle_ - 1, 0);
        if (seen->mean > 2 * seen->quick && seen->quick - unloaded_->quick < 0.1 * seen->mean)
            unloaded_->mean = std::max(unloaded_->mean, std::lerp(unloaded_->mean, seen->mean, 0.7));
    }
    if (dipping_) return judge_dip(*seen);

    const double stretched = stretch(*seen);
    if (quicker(*seen)) {
        start_from(*seen);
        rounds_to_dip_ = 1;
    } else if (stretched < clear || !round_.reached_limit()) {
        remember(*seen, 0.15);
    }
    if (round_.reached_limit() || stretched > 3.5) return steer(std::max(stretched, 1.0));
    // A limit that holds nothing back keeps room for a burst, but not for a flood.
    if (stretched < clear) set(std::lerp(limit_, 2.0 * round_.busiest() + 10, 0.3));
}

void adaptive_limit::steer(double stretched) {
    const double served = round_.in_flight() / stretched;
    const double wanted = headroom * served + spare_slots;
    clear_rounds_ = stretched < clear ? std::min(clear_rounds_ + 1, rounds_to_climb) : 0;
    if (stretched < clear) return set(std::max(limit_, wanted));
    set(stretched > marked ? std::min(limit_, wanted) : wanted);

    // A deep cut is checked at once, since a service that became slower looks just like one that lost capacity.
    most_served_ = std::max(most_served_, served);
    rounds_to_dip_ -= stretched > marked ? 3 : 1;
    dipping_ = rounds_to_dip_ <= 0 || served < most_served_ / 2;
    if (dipping_) set(std::min(limit_, std::round(0.8 * served)));
}

void adaptive_limit::judge_dip(const latency_reading& seen) {
    const bool slower = seen.mean > marked * unloaded_->mean && seen.quick > marked * unloaded_->quick;
    // Still slow. That is the service itself only if latency stays level when the limit falls again.
    const bool level = slow_dip_ && std::abs(seen.mean / slow_dip_->mean - 1) < 0.2 + 0.1 * spread();
    if (slower && !level) {
        slow_dip_ = seen;
        return set(0.6 * std::min(limit_, round_.in_flight()));
    }
    const bool in_doubt = !slower && (quicker(seen) || std::abs(stretch(seen) - 1) > 0.15);
    if (slower || quicker(seen)) {
        start_from(seen);
    } else {
        remember(seen, 0.4);
    }
    set(1.5 * std::max(limit_, round_.in_flight()));
    clear_rounds_ = std::exchange(slow_dip_, std::nullopt) ? rounds_to_climb : rounds_to_climb - 1;
    rounds_to_dip_ = in_doubt ? 2 : rounds_between_dips;
    most_served_ = round_.in_flight();
    dipping_ = false;
}

bool adaptive_limit::quicker(const latency_reading& seen) const {
    const double gain = unloaded_->mean / seen.mean;
    // A few calls that vary widely are often quick by chance.
    return gain > marked + 4 * spread() / std::sqrt(seen.answers) && gain * unloaded_->quick / seen.quick > 2;
}

void adaptive_limit::start_from(const latency_reading& seen) {
    unloaded_ = seen;
    rounds_to_settle_ = 5;
}

// A mean that is too low chokes the limit, and a small sample's usually is, so it falls slowly where calls vary.
void adaptive_limit::remember(const latency_reading& seen, double weight) {
    weight *= std::min(1.0, seen.answers / (1 + 40 * spread()));
    const double pace = seen.mean < unloaded_->mean ? 1 - spread() / 2 : 1;
    unloaded_->mean = std::lerp(unloaded_->mean, seen.mean, weight * pace);
    unloaded_->quick = std::lerp(unloaded_->quick, seen.quick, weight);
}

void adaptive_limit::set(double limit) {
    limit_ = std::clamp(limit, lowest_limit, highest_limit);
}

// 0 when all calls take as long as each other, and towards 1 as they vary.
double adaptive_limit::spread() const {
    return std::clamp(1 - unloaded_->quick / unloaded_->mean, 0.0, 0.85);
}

// A queue delays quick and slow calls alike. The more they vary, the more plainly it shows in the quick ones, and
// a change that leaves those alone is mostly a change in the mix of requests.
double adaptive_limit::stretch(const latency_reading& seen) const {
    const latency_reading& before = *unloaded_;
    const double delay = std::lerp(seen.mean - before.mean, seen.quick - before.quick, spread());
    const double ratio = seen.quick / before.quick;
    return std::clamp(1 + delay / before.mean, 0.9 * std::min(ratio, 1.0), marked * std::max(ratio, 1.0));
}

}  // namespace seawall::detail
