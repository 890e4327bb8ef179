#include "route/ending.hpp"

#include <array>

namespace seawall::route {

std::string_view name_of(ending value) {
    static constexpr auto names = std::to_array<std::string_view>({
        "relayed",          "cached",           "collapsed",    "fallback_stale",      "fallback_to",
        "fallback_respond", "fallback_queue",   "queued",       "message_state",       "caller_left",
        "aborted",          "rate_limited",     "breaker_open", "bulkhead_full",       "overloaded",
        "throttled",        "no_endpoint",      "queue_full",   "queue_unavailable",   "timeout",
        "connect_failed",   "bad_response",     "no_quorum",    "injected_fault",      "bad_request",
        "bad_token",        "keys_unavailable", "no_route",     "destination_refused", "no_message",
        "key_reused",       "slow_request",     "too_large",
    });
    static_assert(names.size() == ending_count);
    return names[static_cast<std::size_t>(value)];
}

}  // namespace seawall::route
