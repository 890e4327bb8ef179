// A cap on the size of a result, which ends a read before it has filled the memory.
#pragma once

#include <cstdint>
#include <ranges>
#include <utility>
#include <vector>

#include <seawall/result.hpp>

namespace seawall {

// Counts one result, in any unit: bytes, rows, pages. Not thread-safe.
class size_cap {
public:
    explicit size_cap(std::uint64_t most) : left_{most} {}

    // Call it before keeping a piece. It fails with `too_large` once the total is past the cap, and ever after.
    // A pipeline neither retries that failure nor counts it against the breaker.
    result<void> add(std::uint64_t units);

    [[nodiscard]] std::uint64_t remaining() const { return left_; }

private:
    std::uint64_t left_;
    bool exceeded_ = false;
};

// All of `source`, or `too_large`. It reads no further than one element past the cap.
template <std::ranges::input_range Source>
result<std::vector<std::ranges::range_value_t<Source>>> collect_at_most(std::uint64_t most, Source&& source) {
    size_cap cap{most};
    std::vector<std::ranges::range_value_t<Source>> collected;
    for (auto&& element : source) {
        if (const result<void> fits = cap.add(1); !fits) return fits.error();
        collected.push_back(std::forward<decltype(element)>(element));
    }
    return collected;
}

}  // namespace seawall
