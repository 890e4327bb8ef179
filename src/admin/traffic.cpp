#include "admin/traffic.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace seawall::admin {
namespace {

fate fate_of(proxy::ending how, bool is_error) {
    using enum proxy::ending;
    switch (how) {
        case rate_limited: return fate::limited;
        case caller_left: return is_error ? fate::failed : fate::abandoned;
        case timeout:
        case connect_failed:
        case bad_response:
        case no_quorum:
        case injected_fault:
        case aborted: return fate::failed;
        case breaker_open:
        case bulkhead_full:
        case overloaded:
        case throttled:
        case no_endpoint:
        case keys_unavailable:
        case queue_full:
        case no_route:
        case destination_refused:
        case bad_request:
        case bad_token:
        case no_message:
        case key_reused:
        case slow_request:
        case too_large:
        case queue_unavailable: return fate::refused;
        // An apology page does not make a route available.
        case fallback_stale:
        case fallback_to:
        case fallback_respond:
        case fallback_queue: return is_error ? fate::failed : fate::fallback;
        default: return is_error ? fate::failed : fate::served;
    }
}

// Of a request that fell back, was refused or failed.
cause cause_of(proxy::ending how) {
    using enum proxy::ending;
    switch (how) {
        case timeout: return cause::silence;
        case breaker_open: return cause::breaker;
        case no_endpoint: return cause::no_endpoint;
        case bulkhead_full:
        case overloaded:
        case throttled: return cause::load;
        case injected_fault: return cause::injected;
        case queue_full:
        case queue_unavailable: return cause::queue;
        case keys_unavailable: return cause::keys;
        case no_route: return cause::no_route;
        case fallback_stale:
        case fallback_to:
        case fallback_respond:
        case fallback_queue: return cause::fallback;
        default: return fate_of(how, true) == fate::refused ? cause::rejected : cause::errors;
    }
}

void add(traffic& to, cause why, std::uint64_t count) {
    (why == cause::rejected ? to.rejected : to.causes[static_cast<std::size_t>(why)]) += count;
}

void add(traffic& to, fate which, std::uint64_t count) {
    to.fates[static_cast<std::size_t>(which)] += count;
}

template <class Operation>
traffic combined(const traffic& left, const traffic& right, Operation combine) {
    traffic made;
    for (const auto count : {&traffic::timeouts, &traffic::shed, &traffic::gave_up, &traffic::rejected,
                             &traffic::overdue, &traffic::never_answered, &traffic::streaming}) {
        made.*count = combine(left.*count, right.*count);
    }
    std::ranges::transform(left.causes, right.causes, made.causes.begin(), combine);
    std::ranges::transform(left.fates, right.fates, made.fates.begin(), combine);
    std::ranges::transform(left.latency, right.latency, made.latency.begin(), combine);
    return made;
}

}  // namespace

std::string_view name_of(fate which) {
    constexpr std::array<std::string_view, fate_count> names{"served",    "fallback", "limited",
                                                             "abandoned", "refused",  "failed"};
    return names[static_cast<std::size_t>(which)];
}

double traffic::share(std::uint64_t part) const {
    return judged() == 0 ? 0 : static_cast<double>(part) / static_cast<double>(judged());
}

std::optional<duration> traffic::percentile(int rank) const {
    const auto& bounds = proxy::latency_bounds;
    double left = static_cast<double>(std::reduce(latency.begin(), latency.end())) * rank / 100;
    if (left == 0) return std::nullopt;
    for (std::size_t index = 0; index < bounds.size(); ++index) {
        const auto held = static_cast<double>(latency[index]);
        const duration lower = index == 0 ? duration{} : bounds[index - 1];
        if (left <= held) return lower + std::chrono::ceil<duration>((bounds[index] - lower) * (left / held));
        left -= held;
    }
    return bounds.back();
}

traffic& traffic::operator+=(const traffic& more) {
    return *this = combined(*this, more, std::plus{});
}

traffic traffic::since(const traffic& earlier) const {
    traffic made =
        combined(*this, earlier, [](std::uint64_t now, std::uint64_t then) { return now - std::min(now, then); });
    made.rejected = std::min(made.rejected, made.of(fate::refused));
    // The overdue come and go, so the difference of the sums could hide the rest.
    made.causes[static_cast<std::size_t>(cause::silence)] = made.timeouts + made.unanswered();
    return made;
}

traffic traffic_of(const proxy::request_counts& route) {
    using proxy::ending_detail;
    using proxy::standing;
    traffic totals{.latency = route.latency,
                   .timeouts = route.of(proxy::ending::timeout),
                   .gave_up = route.of(ending_detail::gave_up),
                   .overdue = route.of(standing::overdue),
                   .never_answered = route.of(standing::never_answered),
                   .streaming = route.of(standing::streaming)};
    for (std::size_t index = 0; index < proxy::ending_count; ++index) {
        const auto how = static_cast<proxy::ending>(index);
        // Or a route that fails every call would seem to serve half of them.
        if (how == proxy::ending::preflight) continue;
        // The two counts are not read at one instant.
        const std::uint64_t errors = std::min(route.errors[index], route.endings[index]);
        for (const bool is_error : {true, false}) {
            const fate which = fate_of(how, is_error);
            const std::uint64_t count = is_error ? errors : route.endings[index] - errors;
            add(totals, which, count);
            if (which == fate::fallback || which >= fate::refused) add(totals, cause_of(how), count);
        }
    }
    add(totals, cause::silence, totals.unanswered());
    add(totals, cause::limit, route.of(ending_detail::shared_limit));
    // Leaving is how a stream ends.
    const std::uint64_t answered = std::min(route.of(ending_detail::left_answered), totals.of(fate::abandoned));
    totals.fates[static_cast<std::size_t>(fate::abandoned)] -= answered;
    add(totals, fate::served, answered);
    return totals;
}

traffic traffic_of(const counters& calls, const proxy::request_counts& attempts) {
    using enum reason;
    traffic totals{
        .latency = attempts.latency,
        .timeouts = calls.of(timeout),
        .shed = calls.of(bulkhead_full) + calls.of(overloaded) + calls.of(throttled) + calls.of(rate_limited)};
    // A stream is delivered at its start, and may fail long after.
    const std::uint64_t failed_streams = std::min(calls.of(event_kind::stream_failed), calls.delivered);
    add(totals, fate::served, calls.delivered - failed_streams);
    add(totals, fate::failed, failed_streams);
    add(totals, fate::abandoned, calls.of(cancelled));
    add(totals, fate::refused, totals.shed + calls.of(breaker_open) + calls.of(no_endpoint));
    add(totals, fate::failed,
        std::reduce(calls.failures.begin(), calls.failures.end()) - calls.of(cancelled) - totals.of(fate::refused));
    return totals;
}

traffic traffic_of(const limiter_status& limit) {
    traffic totals;
    add(totals, fate::served, limit.admitted);
    add(totals, fate::limited, limit.refused);
    return totals;
}

}  // namespace seawall::admin
