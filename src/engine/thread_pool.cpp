#include <algorithm>
#include <condition_variable>
#include <deque>
#include <list>
#include <system_error>
#include <thread>

#include <seawall/thread_pool.hpp>

#include "core/after_fork.hpp"
#include "core/checker.hpp"
#include "core/wakeup.hpp"
#include "engine/running_attempt.hpp"

namespace seawall {
namespace detail {

// The pool's threads. They share it, since one that is stuck outlives the pool.
class pool_threads : public std::enable_shared_from_this<pool_threads> {
public:
    struct job {
        std::shared_ptr<isolated_call> call;
        std::shared_ptr<run> attempt;
    };

    explicit pool_threads(const thread_pool_options& options) : options_{options} {}

    void submit(job work) {
        const std::scoped_lock lock{mutex_};
        waiting_.push_back(std::move(work));
        if (std::ssize(waiting_) <= std::ssize(threads_) - busy_) return work_came_.notify_one();
        if (std::ssize(threads_) == options_.max_threads) return;
        const auto added = threads_.emplace(threads_.end());
        try {
            added->thread = std::thread{[self = shared_from_this(), added] { self->serve(added); }};
        } catch (const std::system_error&) {
            threads_.erase(added);
            // As at `max_threads`: the job waits for a thread that there already is, until its timeout.
        }
    }

    // False if a thread has already taken it.
    bool withdraw(const run& attempt) {
        const std::scoped_lock lock{mutex_};
        return std::erase_if(waiting_, [&](const job& each) { return each.attempt.get() == &attempt; }) > 0;
    }

    // Waits for the idle threads, whose thread-local destructors would otherwise race the exit of the process.
    void shut_down() {
        std::list<worker> idle;
        std::unique_lock lock{mutex_};
        shutting_down_ = true;
        std::size_t needed = waiting_.size();
        for (auto next = threads_.begin(); next != threads_.end();) {
            const auto each = next++;
            if (each->has_job) continue;
            if (needed > 0) {
                --needed;
            } else {
                each->dismissed = true;
                idle.splice(idle.end(), threads_, each);
            }
        }
        work_came_.notify_all();
        lock.unlock();
        for (worker& each : idle) each.thread.join();
    }

    bool drain(duration patience) {
        std::unique_lock lock{mutex_};
        return job_ended_.wait_for(lock, std::min(patience, longest_duration), [this] { return unfinished_ == 0; });
    }

    thread_pool_status status() {
        const std::scoped_lock lock{mutex_};
        return {.threads = static_cast<int>(threads_.size()), .running = busy_};
    }

private:
    struct worker {
        std::thread thread;
        bool has_job = false;
        bool dismissed = false;  // `shut_down` has taken it from the list, and joins it
    };

    void serve(std::list<worker>::iterator self) {
        std::unique_lock lock{mutex_};
        for (;;) {
            work_came_.wait_for(lock, options_.idle_for, [this] { return shutting_down_ || !waiting_.empty(); });
            if (self->dismissed) return;
            if (waiting_.empty()) break;
            self->has_job = true;
            ++busy_;
            ++unfinished_;
            job work = std::move(waiting_.front());
            waiting_.pop_front();
            lock.unlock();
            perform(std::move(work));
            lock.lock();
            self->has_job = false;
            if (--unfinished_ == 0) job_ended_.notify_all();
        }
        self->thread.detach();
        threads_.erase(self);
    }

    void perform(job work) {  // by value, so that it dies outside the lock
        running_attempt = &*work.attempt->context;
        work.call->perform(*work.attempt);
        running_attempt = nullptr;
        {
            // Before the slot is given back, or its next holder would start a thread too many.
            const std::scoped_lock lock{mutex_};
            --busy_;
        }
        work.call->report(std::move(work.attempt));
    }

    const thread_pool_options options_;
    std::mutex mutex_;
    std::condition_variable work_came_;
    std::condition_variable job_ended_;
    std::deque<job> waiting_;  // each has a caller who still waits for it
    std::list<worker> threads_;
    int busy_ = 0;        // in a function
    int unfinished_ = 0;  // in a function, or still reporting and destroying it
    bool shutting_down_ = false;
    after_fork in_child_{
        [this] { start_afresh(mutex_, work_came_, job_ended_, waiting_, threads_, busy_, unfinished_); }};
};

std::unique_ptr<isolated_call, isolated_call::stop_driving> isolated_call::await_end() {
    std::unique_ptr<isolated_call, stop_driving> driving{this};
    wakeup_ = std::make_shared<wakeup>();
    listen(waker_for(wakeup_));
    while (const std::optional<instant> until = advance()) {
        guards().clock().sleep(*until, wakeup_);
        finish_reported(false);
    }
    return driving;
}

void isolated_call::launch(const std::shared_ptr<run>& attempt) {
    threads_->submit({shared_from_this(), attempt});
}

void isolated_call::interrupt(run& attempt) {
    if (!threads_->withdraw(attempt)) return;
    attempt.how = {.verdict = verdict::neutral, .sent = false};
    finish(attempt, guards().clock().now());
}

void isolated_call::report(std::shared_ptr<run> attempt) {
    const instant now = guards().clock().now();
    std::unique_lock lock{mutex_};
    reported_.emplace_back(std::move(attempt), now);
    const bool has_driver = std::exchange(driven_, true);
    lock.unlock();
    if (has_driver) return wakeup_->raise();
    finish_reported(true);
}

void isolated_call::finish_reported(bool then_stop_driving) {
    for (;;) {
        std::unique_lock lock{mutex_};
        const auto ended = std::exchange(reported_, {});
        if (ended.empty()) {
            driven_ = !then_stop_driving;
            return;
        }
        lock.unlock();
        for (const auto& [attempt, at] : ended) finish(*attempt, at);
    }
}

}  // namespace detail

std::optional<option_error> validate(const thread_pool_options& options) {
    if (options.max_threads < 1) return option_error{"max_threads", "must be at least 1"};
    if (options.idle_for <= duration::zero() || options.idle_for > longest_duration) {
        return option_error{"idle_for", "must be above 0 and at most 10 years"};
    }
    return std::nullopt;
}

thread_pool::thread_pool(pipeline guards, const thread_pool_options& options)
    : guards_{std::move(guards)}, threads_{std::make_shared<detail::pool_threads>(detail::validated(options))} {}

thread_pool::~thread_pool() {
    threads_->shut_down();
}

bool thread_pool::drain(duration patience) const {
    return threads_->drain(patience);
}

thread_pool_status thread_pool::status() const {
    return threads_->status();
}

}  // namespace seawall
