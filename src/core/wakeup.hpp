// What a blocked thread sleeps on. A raise is remembered, so one that comes before the sleep is not lost.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <utility>

#include <seawall/admission.hpp>
#include <seawall/time.hpp>

namespace seawall::detail {

class wakeup {
public:
    void raise() {
        const std::scoped_lock lock{mutex_};
        raised_ = true;
        changed_.notify_one();
    }

    // Sleeps in real time, and takes the raise. False if there was none.
    bool await(instant until) {
        std::unique_lock lock{mutex_};
        changed_.wait_until(lock, until, [this] { return raised_; });
        return std::exchange(raised_, false);
    }

    bool take() {
        const std::scoped_lock lock{mutex_};
        return std::exchange(raised_, false);
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    bool raised_ = false;
};

inline waker waker_for(std::shared_ptr<wakeup> sleeper) {
    return [sleeper = std::move(sleeper)] { sleeper->raise(); };
}

}  // namespace seawall::detail
