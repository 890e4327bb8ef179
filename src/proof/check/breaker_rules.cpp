#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "proof/check/arithmetic.hpp"
#include "proof/check/finding.hpp"
#include "proof/check/words.hpp"

namespace seawall::check {
namespace {

finding without_breaker(const link& call) {
    const double wait = call.hang_time();
    std::string text =
        fmt::format("While {} hangs, every call waits {} before it fails", code(call.settings->name), time_span(wait));
    if (const auto traffic = call.traffic()) {
        const double held = std::min(std::max(std::round(*traffic * wait), 1.0), call.ceiling());
        text += fmt::format(", which ties up {} in each replica", counted(held, "call"));
    }
    return {&rules::no_breaker,
            {about(call)},
            "breaker",
            text + ", and the load on it never drops to let it recover.",
            "Remove `breaker: false`."};
}

}  // namespace

void check_breaker(const link& call, findings& found) {
    const breaker_options& breaker = call.guards.breaker;
    if (breaker.enabled == off) return found.push_back(without_breaker(call));
    // The automatic rule, failures in a row, and a window of so many calls all work at any pace.
    const duration* timed = std::get_if<duration>(&breaker.window);
    if (breaker.is_auto() || breaker.failures || timed == nullptr) return;

    const double window = in_seconds(*timed);
    const auto cannot_trip = [&](const std::string& cause, double calls, std::string_view outcome) {
        found.push_back(
            {&rules::breaker_cannot_trip,
             {about(call)},
             "breaker.min_calls",
             fmt::format("{}, the window of {} holds {} of the {} calls that it needs, so {}.", cause,
                         time_span(window), format_number(calls), breaker.min_calls, outcome),
             fmt::format("Set `breaker: auto`, or `failures: 5`, or count the window in calls: `window: {}`.",
                         breaker.min_calls)});
    };
    const double paced = per_second(call.guards.rate);
    const double calls = std::min(call.traffic().value_or(unbounded), paced);
    if (calls * window + 1e-9 < breaker.min_calls) {
        const char* source = calls < paced ? "At {} for each replica" : "At a `rate` of {}";
        return cannot_trip(fmt::format(fmt::runtime(source), pace(calls)), calls * window, "the breaker never opens");
    }

    // In a hang, calls end only as fast as slots time out. Refusals by the bulkhead do not count.
    const double slots = call.ceiling();
    if (!call.has_callers() || call.guards.timeout.adaptive.percentile) return;
    const double held = call.attempt_time();
    const double ended = slots * (std::floor(window / held) + 1);
    if (ended >= breaker.min_calls) return;
    cannot_trip(fmt::format("With {} and a timeout of {}", counted(slots, "slot"), time_span(held)), ended,
                "a hang never opens the breaker");
}

}  // namespace seawall::check
