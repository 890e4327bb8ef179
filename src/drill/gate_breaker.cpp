#include <algorithm>

#include "drill/gates.hpp"
#include "drill/rig.hpp"

namespace seawall::drill {
namespace {

using namespace std::chrono_literals;

constexpr int most_calls_before_opening = 200;
constexpr int most_probes = 10;

// When a caller was first told that the breaker is open.
std::optional<instant> await_opening(rig& bench, const results& calls) {
    const auto refusal = [&] { return std::ranges::find(calls, "breaker_open", &load::result::reason); };
    const auto enough = calls.size() + most_calls_before_opening + 50;
    bench.wait_until(never, [&] { return refusal() != calls.end() || calls.size() >= enough; });
    if (refusal() == calls.end()) return std::nullopt;
    return refusal()->ended;
}

// Probes fail slowly, so that every call that a leaky breaker lets in beside them is seen.
std::optional<double> count_probes(rig& bench, const trial& asked, instant earliest) {
    const auto probe_time = std::min<duration>(asked.attempt_time() / 2, 400ms);
    bench.tune({.latency = probe_time, .error_rate = 1, .error_status = 500});
    const auto probe = [&] { return std::ranges::lower_bound(bench.arrivals(), earliest, {}, &evil::arrival::at); };
    if (!bench.wait_until(earliest + asked.recovery_time(), [&] { return probe() != bench.arrivals().end(); })) {
        return std::nullopt;
    }
    const auto first = probe()->at;
    bench.wait_until(first + probe_time);
    return bench.attempts(first, first + probe_time * 3 / 4).size();
}

}  // namespace

void check_breaker(const trial& asked, report::gate& finding) {
    using enum report::unit;
    const auto& breaker = asked.dependency().options.breaker;
    auto& measures = finding.measures;

    rig bench{asked, asked.policy_for({bare(asked.route)})};
    const auto& calls = bench.start(bench.calls(100, until_stopped));
    bench.wait_until(never, [&] { return calls.size() >= 10; });

    const auto failing_since = now();
    bench.log().fault_begins("fails every request");
    bench.tune({.error_rate = 1, .error_status = 500});
    const auto opened = await_opening(bench, calls);
    measures.push_back({.name = "failed calls before it opened", .at_most = most_calls_before_opening});
    if (opened) {
        measures.back().observed = bench.attempts(failing_since, *opened).size();
        measures.push_back({"breaker.open_for in the file",
                            report::to_seconds(asked.as_written().options.breaker.open_for), seconds, 0.2, 300});

        // The first quarter is left for calls that were already on their way.
        const auto rest_ends = *opened + breaker.open_for * 3 / 4;
        const auto probes = count_probes(bench, asked, rest_ends);
        const auto intruders = bench.attempts(*opened + breaker.open_for / 4, rest_ends).size();
        measures.push_back({"calls that reached the dependency while it was open", intruders, count, {}, 0});
        measures.push_back({"probes let through at once", probes, count, {}, std::min(breaker.probes, most_probes)});

        bench.tune({});
        bench.log().fault_ends("recovers");
        bench.wait_until(now() + asked.recovery_time() + slack, [&] { return has_recovered(calls); });
    } else {
        finding.notes.emplace_back("The breaker never opened.");
    }
    bench.stop();
    bench.log().illustrate(finding);
    if (!opened) return;
    const auto closed_after = has_recovered(calls) ? finding.figures->time_to_recover : std::nullopt;
    measures.push_back({"time to close after the dependency recovered",
                        report::to_seconds(closed_after),
                        seconds,
                        {},
                        report::to_seconds(asked.recovery_time())});
}

}  // namespace seawall::drill
