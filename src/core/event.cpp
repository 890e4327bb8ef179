#include <algorithm>

#include <seawall/event.hpp>
#include <seawall/tracing.hpp>

#include "core/wording.hpp"

namespace seawall {
namespace {

using detail::counted;

std::string evidence(const event& happened) {
    if (happened.trip == trip::silence) return counted(happened.count, "call") + " with no answer";
    return counted(happened.count, happened.reason == reason::timeout ? "timeout" : "failure") + " in a row";
}

std::string why_opened(const event& happened) {
    const std::string share = std::to_string(happened.count) + " of " + counted(happened.out_of, "call");
    switch (happened.trip) {
        case trip::failures_in_a_row:
        case trip::silence:
            return "opened after " + evidence(happened) +
                   (happened.detail.empty() ? "" : " on " + std::string{happened.detail});
        case trip::failure_rate: return "opened after " + share + " failed";
        case trip::slow_rate: return "opened after " + share + " were slow";
        case trip::probe: return "opened again after a failed probe";
        case trip::forced: break;
    }
    return "forced open";
}

// An exception's text may come from the dependency, and must not flood a log or forge a line in it.
std::string one_line(std::string text) {
    constexpr std::size_t longest = 256;
    if (text.size() > longest) {
        std::size_t end = longest;
        while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80U) --end;  // inside a character
        text.replace(end, std::string::npos, "...");
    }
    std::ranges::replace_if(text, [](unsigned char each) { return each < 0x20 || each == 0x7F; }, '?');
    return text;
}

std::string cause_of(const event& happened) {
    const std::string status = happened.status > 0 ? ": status " + std::to_string(happened.status) : "";
    if (happened.exception) return status + ": " + one_line(detail::text_of(happened.exception));
    return happened.error ? status + ": " + one_line(happened.error.message()) : status;
}

std::string what_happened(const event& happened) {
    const std::string attempt = happened.attempt == 0 ? "a request" : "attempt " + std::to_string(happened.attempt);
    const std::string why{name_of(happened.reason)};
    const std::string delay = detail::format_rounded(std::chrono::ceil<std::chrono::milliseconds>(happened.delay), 2,
                                                     std::chrono::seconds{1});
    const std::string endpoint{happened.endpoint};
    const std::string detail{happened.detail};
    const bool forced = happened.trip == trip::forced;
    switch (happened.kind) {
        case event_kind::retry: return "retrying in " + delay + " as " + attempt + " (" + why + ")";
        case event_kind::retry_denied: return "the retry budget is spent; no " + attempt;
        case event_kind::hedge: return "hedging with " + attempt;
        case event_kind::hedge_denied: return "no room for a hedge";
        case event_kind::timeout: return attempt + " timed out after " + delay;
        case event_kind::queued: return attempt + " waits for a slot";
        case event_kind::paced: return attempt + " waits for the outbound rate";
        case event_kind::refused: return attempt + " refused (" + why + ")";
        case event_kind::breaker_opened: return why_opened(happened) + (forced ? "" : "; next probe in " + delay);
        case event_kind::breaker_half_opened: return "half open; probing";
        case event_kind::breaker_closed: return forced ? "closed by hand" : "closed after its probes succeeded";
        case event_kind::endpoint_ejected:
            return endpoint + " ejected for " + delay + " after " + counted(happened.count, "failure") + " in a row";
        case event_kind::endpoint_restored: return endpoint + " is back in use";
        case event_kind::fault_injected: return "injected a fault into " + attempt;
        case event_kind::call_failed:
            return "call failed after " + counted(happened.attempt, "attempt") + " (" + why + ")";
        case event_kind::kind_cut_off: return "cut off " + detail + " after " + evidence(happened);
        case event_kind::kind_restored: return detail + " is let through again";
        case event_kind::cooling_down: return "over its quota; calls are held back for " + delay;
        case event_kind::stream_failed:
            return happened.reason == reason::timeout ? "a stream stalled" : "a stream broke off";
        case event_kind::message_quarantined:
            return "quarantined " + std::string{happened.message_id} + " (" + detail + ")";
        case event_kind::queue_paused: return "paused (" + detail + ")";
        case event_kind::queue_resumed: return "resumed";
        case event_kind::queue_unavailable: return "cannot use its store (" + detail + ")";
        case event_kind::queue_available: return "its store works again";
    }
    return {};
}

}  // namespace

std::string_view name_of(reason value) {
    constexpr auto names = std::to_array<std::string_view>(
        {"failed", "cancelled", "timeout", "breaker_open", "bulkhead_full", "overloaded", "throttled", "rate_limited",
         "no_endpoint", "no_quorum", "injected_fault", "queue_full", "too_large"});
    static_assert(names.size() == reason_count);
    return names.at(static_cast<std::size_t>(value));
}

std::string_view name_of(priority value) {
    constexpr std::array<std::string_view, 3> names{"critical", "normal", "sheddable"};
    return names[static_cast<std::size_t>(value)];
}

std::string_view name_of(attempt_ending ending) {
    constexpr auto names =
        std::to_array<std::string_view>({"success", "failure", "neutral", "timeout", "injected_fault", "cancelled"});
    return names.at(static_cast<std::size_t>(ending));
}

std::string_view name_of(event_kind kind) {
    constexpr auto names = std::to_array<std::string_view>({"retry",
                                                            "retry_denied",
                                                            "hedge",
                                                            "hedge_denied",
                                                            "timeout",
                                                            "queued",
                                                            "paced",
                                                            "refused",
                                                            "breaker_opened",
                                                            "breaker_half_opened",
                                                            "breaker_closed",
                                                            "endpoint_ejected",
                                                            "endpoint_restored",
                                                            "fault_injected",
                                                            "call_failed",
                                                            "kind_cut_off",
                                                            "kind_restored",
                                                            "cooling_down",
                                                            "stream_failed",
                                                            "message_quarantined",
                                                            "queue_paused",
                                                            "queue_resumed",
                                                            "queue_unavailable",
                                                            "queue_available"});
    static_assert(names.size() == event_kind_count);
    return names.at(static_cast<std::size_t>(kind));
}

std::string describe(const event& happened) {
    return (happened.source.empty() ? "" : std::string{happened.source} + ": ") + what_happened(happened) +
           cause_of(happened);
}

}  // namespace seawall
