// What a guarded function is told about the attempt that it runs as.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>
#include <system_error>
#include <utility>

#include <seawall/clock.hpp>
#include <seawall/execution.hpp>

namespace seawall {

class classifier;

namespace detail {
class blocking_call;
class caller;
class overlapping_call;
class sent_request;
struct judging;
struct shared_attempt;
}  // namespace detail

// C++ cannot interrupt a blocking call, so the function must pass its deadline or its stop token on to whatever
// blocks. Use an attempt on the function's own thread; its stop token may go anywhere.
class attempt {
public:
    // Drivers make attempts. `cancel` and `outer` must outlive this one.
    attempt(const step& start, time_source& clock, const std::stop_token& cancel, attempt* outer = nullptr);
    attempt(const attempt&) = delete;
    attempt& operator=(const attempt&) = delete;
    ~attempt();

    [[nodiscard]] int number() const { return number_; }  // 1 for the first
    [[nodiscard]] std::string_view endpoint() const { return endpoint_; }
    [[nodiscard]] instant deadline() const { return deadline_; }
    [[nodiscard]] duration remaining() const;

    // The W3C `traceparent` header to send. Empty unless the call is traced.
    [[nodiscard]] std::string_view traceparent() const;

    // Rounded up, and never 0, which many clients read as "no timeout".
    [[nodiscard]] int remaining_ms() const;

    // Whether the deadline has passed or the caller has cancelled. Cheaper than a token.
    [[nodiscard]] bool stop_requested() const;

    // Stops at the deadline or when the caller cancels. The first use allocates.
    [[nodiscard]] std::stop_token stop_token();

    // Something may have taken effect, so the attempt counts as sent however it ends.
    void mark_sent() { inner_.sent = true; }

    // Whether it was marked, or an adapter's request or an inner call that is not idempotent may have taken effect.
    [[nodiscard]] bool sent() const;

private:
    friend class detail::blocking_call;
    friend class detail::caller;
    friend class detail::overlapping_call;
    friend class detail::sent_request;
    friend struct detail::judging;
    struct stopper;

    [[nodiscard]] bool cancelled() const;

    // What the calls made inside it have done. Their errors may reach it as any type, so this travels beside them.
    struct inner_calls {
        bool retried = false;
        bool sent = false;  // one that is not idempotent may have taken effect
    };

    // For an inner call that may run on another thread, or outlive this attempt.
    std::shared_ptr<detail::shared_attempt> share();
    void stop_sharing();

    inner_calls take_inner_calls() {
        if (shared_) stop_sharing();
        if (std::exchange(last_request_, 0) != 0) inner_.sent = true;
        return std::exchange(inner_, {});
    }

    int number_;
    inner_calls inner_;
    bool stops_off_thread_ = false;   // whoever cancels it must not run the callbacks of its stop token
    std::uint64_t last_request_ = 0;  // of an adapter; those before it are in `inner_`
    instant deadline_;
    std::string_view endpoint_;
    std::string_view traceparent_;
    time_source& clock_;
    const std::stop_token& cancel_;
    attempt* outer_;
    const classifier* classifier_ = nullptr;  // the pipeline's, if it has one
    std::optional<std::error_code> error_;    // in what it returned, if that was a failure
    std::unique_ptr<stopper> stopper_;
    std::shared_ptr<detail::shared_attempt> shared_;
};

namespace detail {

// What an adapter leaves in its reply, and on the attempt, for a request that has left. It is a serial number, since a
// reply may come from another attempt, even one that had the same address.
class sent_request {
public:
    sent_request() = default;
    explicit sent_request(attempt& made_in);

    // A classifier has said that this request did nothing. Other requests still count.
    void take_back(attempt& current) const {
        if (current.last_request_ == serial_) current.last_request_ = 0;
    }

private:
    std::uint64_t serial_ = 0;
};

}  // namespace detail
}  // namespace seawall
