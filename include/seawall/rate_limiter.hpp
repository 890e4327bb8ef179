// Quotas per key: token bucket, fixed window or sliding window, with an optional queue of callers who wait.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <seawall/admission.hpp>
#include <seawall/options.hpp>

namespace seawall {

class rate_limiter;

namespace detail {
struct limiter_state;
struct quota_waiter;
}  // namespace detail

// What one request costs under one limit. Requests with an empty key share one bucket.
struct charge {
    rate_limiter* limiter = nullptr;
    std::string_view key{};
    std::int64_t cost = 1;
};

struct [[nodiscard]] quota {
    bool admitted = false;
    std::optional<instant> wait_until{};  // when waiting: ask again then, or when woken

    // The charge that the rest describes: the one that holds the request up longest, or else has least left.
    std::size_t charge = 0;
    std::int64_t remaining = 0;
    std::optional<duration> retry_after{};  // when refused; none if the cost is more than the limit ever allows

    explicit operator bool() const { return admitted; }
};

struct limiter_status {
    std::int64_t keys = 0;
    std::int64_t waiting = 0;
    std::uint64_t admitted = 0;
    std::uint64_t delayed = 0;
    std::uint64_t refused = 0;
    // Of requests that were only observed. They are not in `waiting`, `delayed` or `refused`.
    std::uint64_t would_delay = 0;
    std::uint64_t would_refuse = 0;
};

// Thread-safe and exact. A key is stored as a 64-bit keyed hash, so a long key costs no more than a short one.
class rate_limiter {
public:
    explicit rate_limiter(const limiter_options& options);
    ~rate_limiter();

    // Admits or refuses; it never waits, and never overtakes a waiter.
    quota try_acquire(instant now, std::string_view key = {}, std::int64_t cost = 1);

    // Follows a decision that a store shared with other processes made: counts it, and leaves `key` with `remaining`.
    enum class decision { none, admitted, delayed, refused, would_delay, would_refuse };
    void mirror(instant now, std::string_view key, std::int64_t remaining, decision made);

    // Spent quota stays spent.
    void reconfigure(const limiter_options& options, instant now);

    // What is spent, for another process of this machine, until the machine restarts. `restore` must come before the
    // limiter's first use, and throws std::invalid_argument for anything but what `save` gave.
    [[nodiscard]] std::string save() const;
    void restore(std::string_view saved, instant now);

    [[nodiscard]] limiter_status status() const;

private:
    friend class quota_request;
    std::unique_ptr<detail::limiter_state> state_;
};

// One request's passage through several limits: all admit it or none is spent. It waits where a limit has a queue,
// holding nothing, and leaves the queue when it is dropped. The charges and their limiters must outlive it.
class quota_request {
public:
    static constexpr std::size_t max_charges = 16;

    // Each limiter may appear once. Without `wakers` the request never waits.
    quota_request(std::span<const charge> charges, instant now, waker_source* wakers = nullptr,
                  instant deadline = never);
    quota_request(const quota_request&) = delete;
    quota_request& operator=(const quota_request&) = delete;
    ~quota_request();

    // For trying a limit out: the request goes ahead whatever the answer, so a wait or a refusal is counted apart.
    // Call it before the first `poll`.
    void only_observe() { observed_ = true; }

    // Ask until the answer is no longer a wait.
    quota poll(instant now);

    // A first look, which allocates nothing. Where a request could wait, it gives `wait_until` and leaves no trace.
    static quota try_now(std::span<const charge> charges, instant now, instant deadline = never);

private:
    class round;

    std::span<const charge> charges_;
    waker_source* wakers_;
    instant arrived_;
    instant deadline_;
    bool observed_ = false;
    bool only_looks_ = false;
    std::unique_ptr<detail::quota_waiter> waiter_;
};

}  // namespace seawall
