// What an attempt shares with the calls inside it that run on other threads, or may outlive it. Not part of the API.
#pragma once

#include <atomic>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <seawall/clock.hpp>

namespace seawall::detail {

struct shared_attempt {
    shared_attempt(time_source& time, instant until, std::stop_token stopping, std::string_view trace)
        : clock{time}, deadline{until}, stop{std::move(stopping)}, traceparent{trace} {}

    time_source& clock;
    const instant deadline;
    const std::stop_token stop;
    const std::string traceparent;
    std::atomic<bool> over{false};  // the attempt has ended, so later calls inherit nothing

    std::atomic<int> retrying{0};  // inner calls that have retried and not succeeded
    std::atomic<int> sent{0};      // inner calls that are not idempotent, and may have taken effect, or may yet
};

}  // namespace seawall::detail
