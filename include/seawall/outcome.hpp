// The words that callers, guards and drivers share: what a call is, how an attempt went, why a call failed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string_view>

#include <seawall/time.hpp>

namespace seawall {

struct retry_rule;

// What an attempt says about the dependency's health. Neutral says nothing, and never moves a breaker.
enum class verdict : std::uint8_t { success, failure, neutral };

// How one attempt went. It is delivered when its verdict is success and it asks for no retry.
// Prefer the named constructors: `outcome{.retry = true}` is a success to the breaker, and so never opens it.
struct outcome {
    seawall::verdict verdict = seawall::verdict::success;
    bool retry = false;                     // another attempt might do better
    bool sent = true;                       // false only when the dependency certainly did nothing
    std::optional<duration> retry_after{};  // the dependency's own hint
    bool overloaded = false;                // the dependency turned it away for load, as with 429 or 503
    bool timed_out = false;                 // a timeout of the client's own ended it
    bool retried = false;                   // an inner layer already retried it, so this one must not
    std::optional<std::uint64_t> vote{};    // for a quorum: equal answers carry equal votes
    bool over_quota = false;                // as with 429: `retry_after` holds for other calls too
    int status = 0;                         // the protocol's own, such as 503. It is only shown, in events

    // A good answer, "not found" included.
    static constexpr outcome success() { return {}; }
    // It failed, and might not again: a broken connection, 502.
    static constexpr outcome transient_failure() { return {.verdict = seawall::verdict::failure, .retry = true}; }
    // It failed, and would again: 500, an answer that makes no sense.
    static constexpr outcome permanent_failure() { return {.verdict = seawall::verdict::failure}; }
    // It is down or overloaded: 503.
    static constexpr outcome unavailable(std::optional<duration> wait = {}) {
        return {.verdict = seawall::verdict::failure, .retry = true, .retry_after = wait, .overloaded = true};
    }
    // It is healthy, and asks us to slow down: 429.
    static constexpr outcome rate_limited(std::optional<duration> wait = {}) {
        return {.verdict = seawall::verdict::neutral,
                .retry = true,
                .retry_after = wait,
                .overloaded = true,
                .over_quota = true};
    }
    // The client's own timeout ended it.
    static constexpr outcome timeout() {
        return {.verdict = seawall::verdict::failure, .retry = true, .timed_out = true};
    }
    // The caller's own mistake: 400, bad SQL.
    static constexpr outcome bad_request() { return {.verdict = seawall::verdict::neutral}; }

    // These two let even a payment be repeated, so they must hold for all that the function did.
    // No connection could be made.
    static constexpr outcome not_sent() { return {.verdict = seawall::verdict::failure, .retry = true, .sent = false}; }
    // It is healthy, and undid the work: a serialisation conflict.
    static constexpr outcome rolled_back() { return {.retry = true, .sent = false}; }
};

enum class reason : std::uint8_t {
    failed,  // the dependency's own error
    cancelled,
    timeout,
    breaker_open,
    bulkhead_full,
    overloaded,
    throttled,
    rate_limited,
    no_endpoint,
    no_quorum,
    injected_fault,
    queue_full,
    too_large,
};
inline constexpr std::size_t reason_count = static_cast<std::size_t>(reason::too_large) + 1;

std::string_view name_of(reason value);

struct refusal {
    seawall::reason reason = seawall::reason::failed;
    duration retry_after{};
};

// Under overload, sheddable work is refused first and critical work last.
enum class priority : std::uint8_t { critical, normal, sheddable };

std::string_view name_of(priority value);

// What a caller says about one call.
struct call_options {
    bool idempotent = false;  // doing it twice is harmless
    bool keyed = false;       // it carries an idempotency key that this dependency honours
    bool once = false;        // another layer does the retrying: no retry and no hedge
    seawall::priority priority = seawall::priority::normal;
    std::string_view key{};  // whose call it is, for a bulkhead's `share`
    // Both can only shorten the total timeout. Missing `timeout` counts against the dependency; missing `deadline`,
    // which is the caller's own haste, does not.
    std::optional<duration> timeout{};
    instant deadline = never;
    std::stop_token stop{};
    std::string_view traceparent{};  // the W3C trace that it belongs to; a nested call inherits its outer attempt's

    // What sort of call it is, such as "GET /reports/*". Kinds fail apart, and share an overloaded dependency fairly.
    std::string_view kind{};
    // Who sent it, where `key` is empty. Callers share an overloaded dependency fairly, and one caller's share is split
    // among its credentials. Only hashes of these are kept.
    std::string_view caller{};
    std::string_view credential{};
    // Replaces the pipeline's total timeout. If it is longer than that, it replaces the attempt timeout too.
    std::optional<duration> total_timeout{};
    retry_rule* retry = nullptr;  // replaces the pipeline's retry. It must outlive the call
    bool has_fallback = false;    // it waits no more than a second for an automatic bulkhead
    // With `balance::hash`, calls with the same text here go to the same endpoint, in every process.
    std::string_view affinity{};
};

inline const call_options idempotent{.idempotent = true};

enum class repeat_to { same_dependency, other_dependency };

// The one rule for retries, hedges, quorums and fallbacks. `sent`: an earlier attempt may have taken effect.
constexpr bool may_repeat(const call_options& call, bool sent, repeat_to where = repeat_to::same_dependency) {
    return !sent || call.idempotent || (call.keyed && where == repeat_to::same_dependency);
}

}  // namespace seawall
