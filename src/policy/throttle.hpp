// The client-side throttle: while a dependency turns most calls away, refuse locally what it would refuse anyway.
#pragma once

#include <algorithm>

#include <seawall/outcome.hpp>

#include "core/rolling_counts.hpp"

namespace seawall::detail {

// Thread-safe. Calls count when they end, so that those in flight do not look refused.
class throttle {
public:
    // A call that was refused here counts as not accepted too, which is what keeps the share steady.
    void record(bool was_accepted, instant now) { window_.add(was_accepted ? accepted : turned_away, now); }

    // Sending a multiple of what is accepted is how recovery gets noticed. More important work has a larger one.
    [[nodiscard]] double refusal_share(priority rank, instant now) {
        constexpr std::array multiples{4.0, 2.0, 1.25};
        constexpr double padding = 8;  // keeps a handful of calls from deciding anything
        const auto recent = window_.read(now);
        const auto requests = static_cast<double>(recent[accepted] + recent[turned_away]);
        const double wanted = multiples[static_cast<std::size_t>(rank)] * static_cast<double>(recent[accepted]);
        return std::max(0.0, (requests - wanted - padding) / (requests + padding));
    }

private:
    enum column { accepted, turned_away, columns };
    rolling_counts<columns> window_{std::chrono::seconds{30}};
};

}  // namespace seawall::detail
