// Seeded randomness with our own distributions, so that a seed replays on every standard library.
#pragma once

#include <cstdint>

#include <seawall/time.hpp>

namespace seawall {

// SplitMix64. Not for secrets, and not thread-safe.
class random_source {
public:
    explicit constexpr random_source(std::uint64_t seed) : state_{seed} {}

    constexpr std::uint64_t next() {
        std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
        bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
        return bits ^ (bits >> 31);
    }

    // Uniform in [0, 1).
    constexpr double unit() { return static_cast<double>(next() >> 11) * 0x1p-53; }

    // Uniform in [0, bound), for a bound above 0.
    constexpr std::uint64_t below(std::uint64_t bound) { return next() % bound; }

    constexpr bool chance(double share) { return unit() < share; }

    // Uniform in [low, high].
    constexpr duration between(duration low, duration high) {
        return low + duration{static_cast<duration::rep>(below(static_cast<std::uint64_t>((high - low).count()) + 1))};
    }

    double exponential(double mean);
    double normal(double mean, double deviation);

private:
    std::uint64_t state_;
};

}  // namespace seawall
