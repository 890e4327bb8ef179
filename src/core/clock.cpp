#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include <seawall/clock.hpp>

#include "core/after_fork.hpp"
#include "core/wakeup.hpp"

namespace seawall {
namespace detail {

class alarm_list {
public:
    time_source::alarm_id add(instant at, std::function<void()> ring) {
        return alarms_.emplace(time_source::alarm_id{at, ++serial_}, std::move(ring)).first->first;
    }

    // The caller drops it outside its lock, since a callable's destructor may do anything.
    auto remove(time_source::alarm_id alarm) { return alarms_.extract(alarm); }

    [[nodiscard]] instant earliest() const { return alarms_.empty() ? never : alarms_.begin()->first.first; }

    // For a forked child. The count goes on, so that cancelling one of the parent's alarms cancels no other.
    void forget_all() { start_afresh(alarms_); }

    void ring_earliest(std::unique_lock<std::mutex>& lock) {
        auto alarm = alarms_.extract(alarms_.begin());
        lock.unlock();
        alarm.mapped()();
        alarm = {};
        lock.lock();
    }

private:
    std::map<time_source::alarm_id, std::function<void()>> alarms_;
    std::uint64_t serial_ = 0;
};

}  // namespace detail

namespace {

class steady_source final : public time_source {
public:
    [[nodiscard]] instant now() const override { return std::chrono::steady_clock::now(); }

    alarm_id set_alarm(instant at, std::function<void()> ring) override {
        const std::scoped_lock lock{mutex_};
        keep_a_thread_free();
        // Most alarms are cancelled, and later than the one being slept for, so they cost the threads nothing.
        if (at < sleeping_until_) changed_.notify_all();
        return alarms_.add(at, std::move(ring));
    }

    void cancel_alarm(alarm_id alarm) override {
        std::unique_lock lock{mutex_};
        const auto removed = alarms_.remove(alarm);
        lock.unlock();
    }

    void sleep(instant until, const std::shared_ptr<detail::wakeup>& early) override { early->await(until); }

private:
    void keep_a_thread_free() {
        if (free_threads_ > 0) return;
        try {
            std::thread{[this] { ring_alarms(); }}.detach();
        } catch (const std::system_error&) {
            // With no thread to be had, alarms wait for one that is busy.
            if (!has_threads_) throw;
            return;
        }
        ++free_threads_;
        has_threads_ = true;
    }

    // An alarm runs users' stop callbacks, which may block. So another thread is always left to watch the time.
    void ring_alarms() {
        std::unique_lock lock{mutex_};
        for (;;) {
            while (alarms_.earliest() > now()) {
                const instant until = sleeping_until_ = alarms_.earliest();
                changed_.wait_until(lock, until);
            }
            --free_threads_;
            keep_a_thread_free();
            alarms_.ring_earliest(lock);
            if (free_threads_ >= kept_threads) return;
            ++free_threads_;
        }
    }

    static constexpr int kept_threads = 2;

    std::mutex mutex_;
    std::condition_variable changed_;
    detail::alarm_list alarms_;
    instant sleeping_until_ = never;
    int free_threads_ = 0;  // not ringing an alarm
    bool has_threads_ = false;
    // The parent's alarms would stop, in the child, the calls of threads that are not there.
    detail::after_fork in_child_{[this] {
        detail::start_afresh(mutex_, changed_, free_threads_, has_threads_);
        alarms_.forget_all();
    }};
};

}  // namespace

time_source& steady_time() {
    // Never destroyed, so that a call made during static destruction still has a clock.
    static auto* const source = new steady_source;
    return *source;
}

struct manual_clock::state {
    void advance_to(instant target, std::unique_lock<std::mutex>& lock) {
        while (alarms.earliest() <= target && alarms.earliest() != never) {
            now = std::max(now.load(), alarms.earliest());
            alarms.ring_earliest(lock);
        }
        now = std::max(now.load(), target);
    }

    waits mode = waits::skip;
    std::atomic<instant> now{instant{}};
    std::mutex mutex;
    detail::alarm_list alarms;
    std::multimap<instant, std::shared_ptr<detail::wakeup>> sleepers;  // null once it has been woken
    std::condition_variable sleeper_came;
};

manual_clock::manual_clock(waits mode) : state_{std::make_unique<state>()} {
    state_->mode = mode;
}

manual_clock::~manual_clock() = default;

instant manual_clock::now() const {
    return state_->now;
}

void manual_clock::advance(duration by) {
    std::unique_lock lock{state_->mutex};
    state_->advance_to(now() + by, lock);
    // Only now, or a sleeper would race this thread and might read a time part-way.
    for (auto& [until, sleeper] : state_->sleepers) {
        if (until <= now() && sleeper) std::exchange(sleeper, nullptr)->raise();
    }
}

void manual_clock::await_sleepers(int count) {
    std::unique_lock lock{state_->mutex};
    // A sleeper whose time has come is as good as awake.
    state_->sleeper_came.wait(
        lock, [&] { return std::distance(state_->sleepers.upper_bound(now()), state_->sleepers.end()) >= count; });
}

time_source::alarm_id manual_clock::set_alarm(instant at, std::function<void()> ring) {
    std::unique_lock lock{state_->mutex};
    const alarm_id alarm = state_->alarms.add(at, std::move(ring));
    state_->advance_to(now(), lock);
    return alarm;
}

void manual_clock::cancel_alarm(alarm_id alarm) {
    std::unique_lock lock{state_->mutex};
    const auto removed = state_->alarms.remove(alarm);
    lock.unlock();
}

void manual_clock::sleep(instant until, const std::shared_ptr<detail::wakeup>& early) {
    std::unique_lock lock{state_->mutex};
    if (until <= now()) return;
    if (state_->mode == waits::skip && until != never) {
        // One alarm at a time, since any of them may end the sleep.
        while (!early->take() && now() < until) state_->advance_to(std::min(until, state_->alarms.earliest()), lock);
        return;
    }
    const auto sleeper = state_->sleepers.emplace(until, early);
    state_->sleeper_came.notify_all();
    lock.unlock();
    early->await(never);
    lock.lock();
    state_->sleepers.erase(sleeper);
}

}  // namespace seawall
