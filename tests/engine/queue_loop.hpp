// An event loop that runs only when the test says so.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include <seawall/async.hpp>

namespace seawall {

class queue_loop {
public:
    event_loop hooks() {
        return {.post = [this](event_loop::task work) {
            {
                const std::scoped_lock lock{mutex_};
                tasks_.push_back(std::move(work));
            }
            // Outside the lock, as many loops do. The driver must keep this safe from the loop's destruction.
            posted_.notify_one();
        }};
    }

    bool run_one() {
        std::unique_lock lock{mutex_};
        if (tasks_.empty()) return false;
        const event_loop::task work = std::move(tasks_.front());
        tasks_.pop_front();
        lock.unlock();
        running = true;
        work();
        running = false;
        return true;
    }

    void run() {
        while (run_one()) {
        }
    }

    void await_task() {
        std::unique_lock lock{mutex_};
        posted_.wait(lock, [this] { return !tasks_.empty(); });
    }

    static inline thread_local bool running = false;

private:
    std::mutex mutex_;
    std::condition_variable posted_;
    std::deque<event_loop::task> tasks_;
};

}  // namespace seawall
