// Times one piece of work, and counts its allocations.
#pragma once

#include <benchmark/benchmark.h>

#include "allocations.hpp"

template <class Work>
void measure(benchmark::State& state, Work work) {
    work();
    const std::int64_t before = allocations_on_this_thread();
    for ([[maybe_unused]] auto round : state) benchmark::DoNotOptimize(work());
    const auto made = static_cast<double>(allocations_on_this_thread() - before);
    state.counters["allocations"] = {made, benchmark::Counter::kAvgIterations};
}
