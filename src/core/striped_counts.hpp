// Counters that many threads add to without sharing a cache line, and mostly without a locked instruction.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace seawall::detail {

// The first threads to count each own a stripe until they end. Any others share the last one.
inline constexpr int owned_stripes = 16;
inline constexpr int shared_stripe = owned_stripes;

inline constinit thread_local int this_threads_stripe = -1;
int claim_stripe();

template <std::size_t Columns>
class striped_counts {
public:
    // Gives the cell that it added to.
    std::atomic<std::uint64_t>& add(std::size_t column, std::uint64_t amount = 1) {
        int index = this_threads_stripe;
        if (index < 0) [[unlikely]]
            index = claim_stripe();
        std::atomic<std::uint64_t>& cell = stripes_[index].cells[column];
        if (index == shared_stripe) [[unlikely]] {
            cell.fetch_add(amount, std::memory_order_relaxed);
        } else {
            cell.store(cell.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
        }
        return cell;
    }

    [[nodiscard]] std::uint64_t sum(std::size_t column) const {
        std::uint64_t total = 0;
        for (const stripe& each : stripes_) total += each.cells[column].load(std::memory_order_acquire);
        return total;
    }

private:
    struct alignas(64) stripe {
        std::array<std::atomic<std::uint64_t>, Columns> cells{};
    };
    std::array<stripe, owned_stripes + 1> stripes_{};
};

}  // namespace seawall::detail
