// What only a watched pipeline counts: how long its calls take, and how often a fallback follows one.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include <seawall/pipeline.hpp>

#include "core/latency_bounds.hpp"
#include "core/striped_counts.hpp"

namespace seawall::detail {

// Counts that only grow, of one pipeline or of several together.
struct call_totals {
    seawall::counters counters{};
    std::array<std::uint64_t, exported_bounds.size() + 1> latency{};  // not cumulative
    std::uint64_t latency_microseconds = 0;
    std::uint64_t fallbacks = 0;

    call_totals& operator+=(const call_totals& more);
};

class call_meter {
public:
    // From now on. Asking again changes nothing.
    static void start(const pipeline& guards);
    static call_totals read(const pipeline& guards);

    // Out of line, to keep the shortcut of a pipeline that nobody watches short.
    [[gnu::noinline]] void note_call(duration took) {
        const auto bucket = std::ranges::lower_bound(exported_bounds, took) - exported_bounds.begin();
        counts_.add(first_bucket + static_cast<std::size_t>(bucket));
        // Nanoseconds would overflow in weeks with ten thousand calls in flight.
        const auto rounded = std::chrono::round<std::chrono::microseconds>(std::max(took, duration::zero()));
        counts_.add(microseconds, static_cast<std::uint64_t>(rounded.count()));
    }
    void note_fallback() { counts_.add(fallbacks); }

private:
    enum column : std::size_t { microseconds, fallbacks, first_bucket };
    striped_counts<first_bucket + exported_bounds.size() + 1> counts_;
};

}  // namespace seawall::detail
