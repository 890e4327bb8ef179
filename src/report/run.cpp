#include "report/run.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace seawall::report {
namespace {

std::optional<duration> recovery_time(const run& played) {
    if (!played.fault_ended) return std::nullopt;
    const auto later = std::ranges::lower_bound(played.calls, *played.fault_ended, {}, &call::due);
    const auto streak =
        std::ranges::search_n(later, played.calls.end(), calls_that_show_recovery, fate::served, {}, &call::fate);
    if (streak.empty()) return std::nullopt;
    return streak.front().due - *played.fault_ended;
}

}  // namespace

std::optional<duration> percentile(std::vector<duration> values, double share) {
    if (values.empty()) return std::nullopt;
    const auto rank = static_cast<std::ptrdiff_t>(std::ceil(share * static_cast<double>(values.size())));
    const auto chosen = values.begin() + std::clamp<std::ptrdiff_t>(rank - 1, 0, std::ssize(values) - 1);
    std::ranges::nth_element(values, chosen);
    return *chosen;
}

figures figures_of(const run& played) {
    const auto count = [&](fate which) { return std::ranges::count(played.calls, which, &call::fate); };
    const auto total = static_cast<double>(std::max<std::size_t>(played.calls.size(), 1));
    std::vector<duration> latencies(played.calls.size());
    std::ranges::transform(played.calls, latencies.begin(), &call::latency);

    figures summary{.calls = played.calls.size(),
                    .availability = static_cast<double>(count(fate::served) + count(fate::fallback)) / total,
                    .time_to_recover = recovery_time(played),
                    .lost = static_cast<std::size_t>(count(fate::lost)),
                    .p99 = percentile(std::move(latencies), 0.99).value_or(duration{}),
                    .load_multiplier = static_cast<double>(played.arrivals.size()) / total};
    if (played.fault_began && played.detected) summary.time_to_detect = *played.detected - *played.fault_began;
    return summary;
}

std::vector<chart> charts_of(const run& played) {
    if (played.calls.empty()) return {};
    constexpr duration finest = std::chrono::milliseconds{100};
    constexpr int most_steps = 150;
    const auto length = played.calls.back().due;
    const auto step = finest * (length / (finest * most_steps) + 1);
    const std::vector<double> zeros(length / step + 1);

    // The first five are in the order of `fate`.
    chart traffic{"Calls per second",
                  step,
                  {{"served", colour::green, true, zeros},
                   {"fallback", colour::blue, true, zeros},
                   {"refused", colour::amber, true, zeros},
                   {"failed", colour::red, true, zeros},
                   {"lost", colour::purple, true, zeros},
                   {"reached a dependency", colour::ink, false, zeros}},
                  played.marks};
    std::vector<std::vector<duration>> latencies(zeros.size());
    for (const auto& each : played.calls) {
        traffic.series.at(static_cast<std::size_t>(each.fate)).values.at(each.due / step) += 1 / to_seconds(step);
        latencies.at(each.due / step).push_back(each.latency);
    }
    for (const auto at : played.arrivals) {
        if (at / step < std::ssize(zeros)) traffic.series.back().values.at(at / step) += 1 / to_seconds(step);
    }

    chart waits{"Latency, ms", step, {{"median", colour::blue}, {"99th percentile", colour::red}}, played.marks};
    for (const auto& within_step : latencies) {
        waits.series[0].values.push_back(1000 * to_seconds(percentile(within_step, 0.5)).value_or(0));
        waits.series[1].values.push_back(1000 * to_seconds(percentile(within_step, 0.99)).value_or(0));
    }
    return {std::move(traffic), std::move(waits)};
}

}  // namespace seawall::report
