// The upper bounds of the buckets of every latency histogram in the metrics. Each costs a series, so they are few.
#pragma once

#include <array>

#include <seawall/time.hpp>

namespace seawall::detail {

inline constexpr auto exported_bounds = [] {
    using namespace std::chrono_literals;
    return std::to_array<duration>(
        {250us, 500us, 1ms, 2500us, 5ms, 10ms, 25ms, 50ms, 100ms, 250ms, 500ms, 1s, 2500ms, 5s, 10s, 30s});
}();

}  // namespace seawall::detail
