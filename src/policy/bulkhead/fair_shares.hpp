// How much of an overloaded dependency's time each caller and each kind of call has lately had. It is a count-min
// sketch, so its size is fixed, and a collision can only make one look better served than it is.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include <seawall/bulkhead.hpp>

namespace seawall::detail {

class fair_shares {
public:
    using origin = bulkhead::origin;

    void charge(const origin& call, double seconds, duration half_life, instant now) {
        if (now - half_life >= halved_at_) {
            const float kept = now - 8 * half_life > halved_at_ ? 0 : 0.5F;
            for (float& cell : cells_) cell *= kept;
            total_ *= kept;
            halved_at_ = now;
        }
        const auto cost = static_cast<float>(std::max(seconds, 1e-4));
        total_ += cost;
        for (const std::uint64_t key : {kind_key(call), caller_key(call), credential_key(call)}) {
            for (const std::size_t cell : cells_of(key)) cells_[cell] += cost;
        }
        if (usage(kind_key(call)) > usage(kind_key(heaviest_))) heaviest_ = call;
    }

    // Whether `one` has clearly had less than `other`. Credentials count only within one caller, so inventing them
    // takes nothing from any other.
    [[nodiscard]] bool less_served(const origin& one, const origin& other) const {
        const auto key = one.caller == other.caller ? credential_key : caller_key;
        if (key(one) == key(other) && one.kind == other.kind) return false;
        return usage(key(one)) * usage(kind_key(one)) < 0.6F * usage(key(other)) * usage(kind_key(other));
    }

    // More than all other callers together.
    [[nodiscard]] bool has_had_most(std::uint32_t caller) const {
        return 2 * usage(caller_key({.caller = caller})) > total_;
    }

    // The kind that has had the most.
    [[nodiscard]] std::uint32_t heaviest_kind() const { return heaviest_.kind; }

private:
    static constexpr std::size_t row = 512;

    static std::uint64_t kind_key(const origin& call) { return std::uint64_t{call.kind} << 32 | 1; }
    static std::uint64_t caller_key(const origin& call) { return std::uint64_t{call.caller} << 32 | 2; }
    static std::uint64_t credential_key(const origin& call) {
        return std::uint64_t{call.caller ^ call.credential} << 32 | 3;
    }

    static std::array<std::size_t, 2> cells_of(std::uint64_t key) {
        const std::uint64_t mixed = (key ^ key >> 29) * 0x9e3779b97f4a7c15;
        return {mixed >> 55, row + (mixed >> 46) % row};
    }

    // Those with under a hundredth of the whole count as equals.
    [[nodiscard]] float usage(std::uint64_t key) const {
        const auto [first, second] = cells_of(key);
        return std::min(cells_[first], cells_[second]) + total_ / 100;
    }

    std::array<float, 2 * row> cells_{};
    origin heaviest_{};
    float total_ = 0;
    instant halved_at_{};
};

}  // namespace seawall::detail
