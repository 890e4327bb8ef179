// A thread that waits for a guard.
#pragma once

#include <memory>
#include <stop_token>

#include <seawall/clock.hpp>
#include <seawall/rate_limiter.hpp>

#include "core/wakeup.hpp"

namespace seawall::detail {

class sleeper final : public waker_source {
public:
    sleeper(time_source& clock, const std::stop_token& stop) : clock_{clock}, stop_{stop} {}

    waker make_waker() override {
        if (!wakeup_) wakeup_ = std::make_shared<wakeup>();
        return waker_for(wakeup_);
    }

    // False once the caller has cancelled.
    bool sleep(instant until) {
        const std::stop_callback on_cancel{stop_, make_waker()};
        clock_.sleep(until, wakeup_);
        return !stop_.stop_requested();
    }

    // Polls a quota_request, or its like, until it is decided or the caller cancels.
    template <class Request>
    quota await_quota(Request& request) {
        for (;;) {
            const quota answer = request.poll(clock_.now());
            if (!answer.wait_until) return answer;
            if (!sleep(*answer.wait_until)) return {.charge = answer.charge};
        }
    }

private:
    time_source& clock_;
    const std::stop_token& stop_;
    std::shared_ptr<wakeup> wakeup_;
};

}  // namespace seawall::detail
