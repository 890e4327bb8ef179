// What the demo's customers got.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include <seawall/time.hpp>

namespace seawall::demo {

struct score {
    int served = 0;  // in full
    int fallbacks = 0;
    int failed = 0;
    duration longest_wait{};

    int total() const { return served + fallbacks + failed; }

    score& operator+=(const score& more) {
        served += more.served;
        fallbacks += more.fallbacks;
        failed += more.failed;
        longest_wait = std::max(longest_wait, more.longest_wait);
        return *this;
    }
};

template <class Value>
struct both_ways {
    Value without{};
    Value with{};
};

// The requests that began while the fraud check was in one condition.
struct phase_score {
    std::string_view condition{};
    both_ways<score> scores{};
};

using summary = std::vector<phase_score>;

}  // namespace seawall::demo
