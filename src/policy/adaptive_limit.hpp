// Finds how many calls a dependency can take at once, from how long they take.
#pragma once

#include <seawall/bulkhead.hpp>

namespace seawall::detail {

// Not thread-safe: the bulkhead's lock guards it.
class adaptive_limit {
public:
    [[nodiscard]] int value() const { return static_cast<int>(limit_); }

    // `in_flight` includes the call that has just ended.
    void learn(const bulkhead::sample& lesson, int in_flight, instant now);

private:
    struct round {
        instant began = instant::min();
        int calls = 0;
        int lost = 0;
        int busiest = 0;
        duration total{};
        duration quickest = duration::max();
    };

    double limit_ = 20;
    duration unloaded_ = duration::max();
    round round_;
};

}  // namespace seawall::detail
