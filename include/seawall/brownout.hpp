// A brownout: optional work stops while its dependency is overloaded, and comes back gradually. If all of it came
// back at once, it would bring the overload back with it.
#pragma once

#include <mutex>

#include <seawall/time.hpp>

namespace seawall {

// Thread-safe. One serves all the optional work of a dependency.
class brownout {
public:
    // Whether to do one piece of optional work. `overloaded` is what `pipeline::overloaded` says.
    [[nodiscard]] bool admits(bool overloaded, instant now);

    // The share of optional work that would be skipped.
    [[nodiscard]] double skipped_share(bool overloaded, instant now) const;

private:
    [[nodiscard]] double admitted_share(instant now) const;

    mutable std::mutex mutex_;
    bool was_overloaded_ = false;
    instant last_overloaded_{};
    double resumes_at_ = 1;  // the share that is admitted when the overload ends
    double credit_ = 0;
};

}  // namespace seawall
