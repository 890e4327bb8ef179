#include "policy/pacer.hpp"

#include <algorithm>

#include "core/assert.hpp"

namespace seawall::detail {
namespace {

constexpr std::uint64_t ticks_per_nanosecond = 16;

// Timers are late. Without this much credit for lateness, a high rate could never be reached.
constexpr std::uint64_t slack = duration{std::chrono::milliseconds{10}}.count() * ticks_per_nanosecond;

}  // namespace

void pacer::place::leave() {
    SEAWALL_ASSERT(!home || home->waiting_ > 0);
    ticket = {};
    if (turn) home->set_watcher(nullptr);
    turn = {};
    if (home) --std::exchange(home, nullptr)->waiting_;
}

void pacer::reconfigure(const rate& pace) {
    const auto count = static_cast<ticks>(pace.count);
    const ticks interval =
        count == 0 ? 0 : (static_cast<ticks>(pace.per.count()) * ticks_per_nanosecond + count - 1) / count;
    // The next attempt was put off by the old interval, which may be hours.
    const ticks old = interval_.exchange(interval);
    if (old <= interval) return;
    bring_forward(old - interval);
    std::unique_lock lock{watcher_mutex_};
    const waker wake = watcher_;
    lock.unlock();
    if (wake) wake();
}

void pacer::share(std::shared_ptr<shared_pace> with) {
    const std::scoped_lock lock{watcher_mutex_};
    if (shared_owner_) return;
    shared_owner_ = std::move(with);
    shared_ = shared_owner_.get();
}

duration pacer::interval() const {
    return duration{interval_.load() / ticks_per_nanosecond};
}

bool pacer::spend_shared(instant now) {
    shared_pace* const shared = shared_.load(std::memory_order_acquire);
    if (shared == nullptr || interval_ == 0 || shared->spend(now)) return true;
    bring_forward(interval_);
    return false;
}

bool pacer::may_have_spare(instant now) {
    shared_pace* const shared = shared_;
    if (shared == nullptr || waiting_ > 0) return false;
    return shared->next_turn({.interval = interval(), .latest = now}, now, nullptr).asking;
}

void pacer::set_watcher(waker wake) {
    const std::scoped_lock lock{watcher_mutex_};
    watcher_.swap(wake);
}

instant pacer::take(instant now) {
    const ticks interval = interval_.load(std::memory_order_relaxed);
    if (interval == 0) return now;
    const ticks at = static_cast<ticks>(now.time_since_epoch().count()) * ticks_per_nanosecond + 2 * slack;
    for (ticks due = due_.load(std::memory_order_relaxed);;) {
        if (due > at) return now + duration{(due - at + ticks_per_nanosecond - 1) / ticks_per_nanosecond};
        // Only lateness earns credit at a slow rate; after a rest the spacing is whole again.
        const ticks rested = interval > slack ? at : at - slack;
        const ticks next = (at - due > slack ? rested : due) + interval;
        if (due_.compare_exchange_weak(due, next, std::memory_order_relaxed)) return now;
    }
}

void pacer::refund() {
    const ticks interval = interval_.load(std::memory_order_relaxed);
    if (interval == 0) return;
    bring_forward(interval);
    if (shared_pace* const shared = shared_) shared->refund();
}

void pacer::bring_forward(ticks by) {
    for (ticks due = due_.load(); !due_.compare_exchange_weak(due, due - std::min(due, by));) {
    }
}

admission<bool> pacer::wait(place& mine, const bulkhead::request& call, instant now, waker_source& wakers) {
    const auto refuse = [&](duration backlog) {
        mine.leave();
        return admission<bool>{.refusal = {reason::throttled, backlog}};
    };
    const auto backlog = [&] {
        const duration each = interval();
        const int ahead = std::max(waiting_.load(), 1);
        return each > longest_duration / ahead ? longest_duration : each * ahead;
    };

    if (!mine.home) {
        // Critical calls go to the front, so the backlog is not theirs to wait for.
        if (call.priority != priority::critical && waiting_ > 0 && now + backlog() >= call.deadline)
            return refuse(backlog());
        mine.ticket = turns_.enqueue(call, now, wakers.make_waker());
        mine.home = this;
        ++waiting_;
    }
    if (!mine.turn) {
        admission<bulkhead::slot> turn = mine.ticket.poll(now);
        if (turn.wait_until) return {.wait_until = turn.wait_until};
        if (!turn) return refuse(backlog());
        mine.turn = std::move(turn.permit);
        set_watcher(wakers.make_waker());
    }
    instant ready = now;
    if (shared_pace* const shared = shared_; shared != nullptr && interval_ != 0) {
        const auto next = shared->next_turn({interval(), waiting_, call.deadline}, now, &wakers);
        mine.asking = next.asking;
        if (next.asking) return {.wait_until = next.at};
        ready = next.at;
    }
    if (ready <= now) ready = take(now);
    if (ready >= call.deadline) return refuse(ready - now);
    if (ready > now) return {.wait_until = ready};
    // An attempt that did not queue may just have taken the turn.
    if (!spend_shared(now)) return {.wait_until = now};
    mine.leave();
    return {.permit = true};
}

}  // namespace seawall::detail
