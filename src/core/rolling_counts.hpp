// Counts over a sliding span of time, which moves in ten steps. Adding takes no lock, except once a step.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>

#include <seawall/time.hpp>

#include "core/striped_counts.hpp"

namespace seawall::detail {

// The totals only ever grow. The window is their distance from where they stood ten steps ago.
template <std::size_t Columns>
class rolling_counts {
public:
    using totals = std::array<std::int64_t, Columns>;

    explicit rolling_counts(duration span) { resize(span); }

    void add(std::size_t column, instant now) {
        if (now >= step_ends_.load(std::memory_order_relaxed)) read(now);
        counts_.add(column);
    }

    [[gnu::noinline]] totals read(instant now) {
        const std::scoped_lock lock{mutex_};
        roll(now);
        totals window = current();
        for (std::size_t column = 0; column < Columns; ++column) window[column] -= marks_[oldest_][column];
        return window;
    }

    void clear() {
        const std::scoped_lock lock{mutex_};
        marks_.fill(current());
    }

    void resize(duration span) {
        const std::scoped_lock lock{mutex_};
        step_ = std::max(span / steps, duration{1});
        // A step begun under a longer span must not hold the shorter one up.
        step_ends_ = std::min(step_ends_.load(), step_began_ + step_);
    }

private:
    static constexpr std::int64_t steps = 10;

    [[nodiscard]] totals current() const {
        totals sums{};
        for (std::size_t column = 0; column < Columns; ++column)
            sums[column] = static_cast<std::int64_t>(counts_.sum(column));
        return sums;
    }

    void roll(instant now) {
        const instant ended = step_ends_.load();
        if (now < ended) return;
        const std::int64_t passed = (now - ended) / step_ + 1;
        const totals sums = current();
        for (std::int64_t step = 0; step < std::min(passed, steps); ++step) {
            marks_[oldest_] = sums;
            oldest_ = (oldest_ + 1) % steps;
        }
        step_began_ = ended + (passed - 1) * step_;
        step_ends_ = step_began_ + step_;
    }

    std::atomic<instant> step_ends_{instant{}};
    striped_counts<Columns> counts_;
    std::mutex mutex_;
    duration step_{};
    instant step_began_{};
    std::array<totals, steps> marks_{};
    std::size_t oldest_ = 0;
};

}  // namespace seawall::detail
