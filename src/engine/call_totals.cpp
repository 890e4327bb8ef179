// Starts a pipeline's meter, and reads its totals.
#include <functional>
#include <mutex>

#include "engine/call_meter.hpp"
#include "engine/pipeline_state.hpp"

namespace seawall::detail {

call_totals& call_totals::operator+=(const call_totals& more) {
    const auto add_each = [](auto& sums, const auto& added) {
        std::ranges::transform(sums, added, sums.begin(), std::plus{});
    };
    counters.calls += more.counters.calls;
    counters.attempts += more.counters.attempts;
    counters.delivered += more.counters.delivered;
    add_each(counters.failures, more.counters.failures);
    add_each(counters.events, more.counters.events);
    add_each(latency, more.latency);
    latency_microseconds += more.latency_microseconds;
    fallbacks += more.fallbacks;
    return *this;
}

void call_meter::start(const pipeline& guards) {
    guards.state_->start_meter();
}

call_totals call_meter::read(const pipeline& guards) {
    call_totals totals{guards.state_->read_counters()};
    const call_meter* meter = guards.state_->meter();
    if (meter == nullptr) return totals;
    for (std::size_t i = 0; i < totals.latency.size(); ++i) totals.latency[i] = meter->counts_.sum(first_bucket + i);
    totals.latency_microseconds = meter->counts_.sum(microseconds);
    totals.fallbacks = meter->counts_.sum(fallbacks);
    return totals;
}

void count_fallback(call_meter& meter) {
    meter.note_fallback();
}

}  // namespace seawall::detail
