// An event for each thing that a guard does, and counts of them.
#pragma once

#include <array>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <system_error>

#include <seawall/outcome.hpp>
#include <seawall/time.hpp>

namespace seawall {

// Each kind names the members of `event` that it fills.
enum class event_kind : std::uint8_t {
    retry,                // attempt (the next one), delay, reason, the cause
    retry_denied,         // by the budget: attempt, the cause
    hedge,                // attempt
    hedge_denied,         // by the budget or another guard: attempt
    timeout,              // attempt, endpoint, delay (how long it ran)
    queued,               // in the bulkhead: attempt
    paced,                // by the outbound rate: attempt
    refused,              // attempt, reason, delay (when to try again)
    breaker_opened,       // trip, count, out_of, reason, delay (until the next probe), detail (the kind, if one)
    breaker_half_opened,  //
    breaker_closed,       // trip (forced or probe)
    endpoint_ejected,     // endpoint, count, delay (until it returns)
    endpoint_restored,    // endpoint
    fault_injected,       // attempt, delay (injected latency)
    call_failed,          // attempt (how many were made), reason, the cause; the caller's fallback comes next
    kind_cut_off,         // the breaker refuses one kind of call: detail (the kind), trip, count, reason
    kind_restored,        // detail (the kind)
    cooling_down,         // calls are held back after a 429: delay (for how long)
    stream_failed,        // it stalled or broke after it was delivered: attempt, endpoint, reason

    // From here on, the source is a queue.
    message_quarantined,  // message_id, detail (the reason)
    queue_paused,         // detail
    queue_resumed,        //
    queue_unavailable,    // its store fails: detail
    queue_available,      //
};
inline constexpr std::size_t event_kind_count = static_cast<std::size_t>(event_kind::queue_available) + 1;

// What moved a breaker.
enum class trip : std::uint8_t { failures_in_a_row, failure_rate, slow_rate, probe, forced, silence };

// Its views last only as long as the listener's call.
struct event {
    event_kind kind{};
    instant at{};
    std::string_view source{};  // the pipeline's name, or the queue's
    int attempt = 0;
    seawall::reason reason = seawall::reason::failed;
    duration delay{};
    std::string_view endpoint{};
    seawall::trip trip{};
    std::int64_t count = 0;
    std::int64_t out_of = 0;
    std::string_view message_id{};
    std::string_view detail{};

    // The cause: whichever of these the attempt that failed left behind.
    int status = 0;  // its outcome's
    std::error_code error{};
    std::exception_ptr exception{};
};

// Called outside any lock, on the thread where it happened. What it throws is dropped.
using listener = std::function<void(const event&)>;

std::string_view name_of(event_kind kind);

// Such as "bank: opened after 3 timeouts in a row; next probe in 60 s". It shows the cause, and so the
// text of an exception.
std::string describe(const event& happened);

// Totals since a pipeline was made.
struct counters {
    std::uint64_t calls = 0;
    std::uint64_t attempts = 0;
    std::uint64_t delivered = 0;
    std::array<std::uint64_t, reason_count> failures{};  // calls, by why they failed
    std::array<std::uint64_t, event_kind_count> events{};

    [[nodiscard]] std::uint64_t of(reason why) const { return failures[static_cast<std::size_t>(why)]; }
    [[nodiscard]] std::uint64_t of(event_kind kind) const { return events[static_cast<std::size_t>(kind)]; }
};

}  // namespace seawall
