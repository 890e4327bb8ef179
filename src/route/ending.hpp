#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace seawall::route {

// Every request ends in exactly one way. From `rate_limited` on, these are the `reason`s of Seawall's own answers.
enum class ending : std::uint8_t {
    relayed,  // the dependency's answer, whatever its status
    cached,
    collapsed,  // it shared another request's answer, whatever its status
    fallback_stale,
    fallback_to,
    fallback_respond,
    fallback_queue,  // or a limit's overflow
    queued,
    message_state,  // a queued request's Location was read
    caller_left,
    aborted,  // the response broke off after commit
    rate_limited,
    breaker_open,
    bulkhead_full,
    overloaded,
    throttled,
    no_endpoint,
    queue_full,
    queue_unavailable,
    timeout,
    connect_failed,
    bad_response,
    no_quorum,
    injected_fault,
    bad_request,
    bad_token,
    keys_unavailable,
    no_route,
    destination_refused,
    no_message,
    key_reused,
    slow_request,
    too_large,
};
inline constexpr std::size_t ending_count = static_cast<std::size_t>(ending::too_large) + 1;

std::string_view name_of(ending value);

}  // namespace seawall::route
