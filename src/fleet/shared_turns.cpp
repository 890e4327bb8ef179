#include "fleet/shared_turns.hpp"

#include <algorithm>
#include <chrono>

#include <fmt/format.h>

namespace seawall::fleet {
namespace {

// Long enough to hide a round trip, and short enough to share evenly.
constexpr duration longest_run = std::chrono::milliseconds{50};
// Turns that were kept for longer could all be used at once, on many sidecars.
constexpr duration turns_keep_for = std::chrono::milliseconds{250};
constexpr duration longest_patience = std::chrono::milliseconds{250};
constexpr duration between_tries = std::chrono::milliseconds{10};

// In microseconds. The state is {when the next turn is, the interval}. It answers {turns given, the wait for the
// first}.
constexpr std::string_view turns_source{R"lua(
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local interval, turns, longest = tonumber(ARGV[1]) / 1000, tonumber(ARGV[2]), tonumber(ARGV[3])
local packed, wait = redis.call('GET', KEYS[1]), 0
if packed then
  local state = cmsgpack.unpack(packed)
  -- A rate that was raised must not wait out the old interval.
  wait = math.max(0, state[1] - now) * math.min(1, interval / state[2])
end
if wait > longest then turns = 0 end
local ahead = wait + turns * interval
redis.call('SET', KEYS[1], cmsgpack.pack({now + ahead, interval}), 'PX', string.format('%.0f', ahead / 1000 + 2))
return {turns, math.ceil(wait)}
)lua"};

}  // namespace

store::command shared_turns::command(std::string_view service, std::int64_t turns, duration longest_wait) const {
    static const store::script turns_script{std::string{turns_source}};
    return store::command{turns_script,      1,     fmt::format("seawall:pace:v1:{{{}}}:{}", service, dependency_),
                          interval_.count(), turns, longest_wait / std::chrono::microseconds{1}};
}

std::shared_ptr<question> shared_turns::ask(const demand& wanted, instant now) {
    const std::int64_t turns =
        std::max<std::int64_t>(1, std::min<std::int64_t>(wanted.waiting, longest_run / interval_));
    const auto wake = [watching = watcher_] {
        std::unique_lock lock{watching->mutex};
        const waker waiting = std::exchange(watching->wake, {});
        lock.unlock();
        if (waiting) waiting();
    };
    // Sidecars that decide alone overrun the quota, so a turn is worth a longer wait than a limit's answer. One that is
    // no longer than a run of turns costs no throughput.
    const duration affordable =
        std::min(std::clamp(interval_, longest_run, longest_patience), (wanted.latest - now) / 4);
    const duration patience = std::max(link_.patience(), affordable);
    overdue_at_ = now + patience;
    return link_.ask(
        [&](std::string_view service) { return command(service, turns, std::max(wanted.latest - now, duration{})); },
        wake, now, patience);
}

void shared_turns::catch_up(instant now) {
    const question::stage at = question_ ? question_->at.load() : question::stage::queued;
    if (at == question::stage::answered && !question_->standings.empty()) {
        const standing& given = question_->standings.front();
        const duration wait = given.wait.value_or(duration{});
        turns_ = given.remaining;
        // A worker's `now` is that of its last wake-up, which may be before the answer.
        first_turn_ = wait > duration{} ? question_->answered_at + wait : std::min(now, question_->answered_at);
        usable_until_ = first_turn_ + turns_ * interval_ + turns_keep_for;
    }
    if (at == question::stage::answered || at == question::stage::lost) question_.reset();
    if (now >= usable_until_) turns_ = 0;
}

shared_turns::prospect shared_turns::next_turn(const demand& wanted, instant now, waker_source* wakers) {
    const std::scoped_lock lock{mutex_};
    // Before the answer is looked for, or it could come in between.
    if (wakers != nullptr) {
        const std::scoped_lock watching{watcher_->mutex};
        watcher_->wake = wakers->make_waker();
    }
    if (const duration interval = std::max(wanted.interval, duration{1}); interval != interval_) {
        interval_ = interval;
        question_.reset();
        turns_ = 0;
        first_turn_ = {};
    }
    catch_up(now);
    if (turns_ > 0 || (first_turn_ > now && first_turn_ >= wanted.latest)) return {std::max(now, first_turn_)};
    if (!question_) question_ = ask(wanted, now);
    if (question_ && now < overdue_at_) return {overdue_at_, true};
    alone_until_ = now + between_tries;
    return {std::max(now, first_turn_)};
}

bool shared_turns::spend(instant now) {
    const std::scoped_lock lock{mutex_};
    catch_up(now);
    if (now < first_turn_) return false;
    if (turns_ > 0) {
        --turns_;
        return true;
    }
    if (now >= alone_until_) return false;
    link_.count_local_decision();
    // A short stall then costs the fleet's count nothing.
    link_.tell([this](std::string_view service) { return command(service, 1, longest_duration); });
    return true;
}

void shared_turns::refund() {
    const std::scoped_lock lock{mutex_};
    ++turns_;
}

}  // namespace seawall::fleet
