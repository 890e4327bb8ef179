#include "policy/latency_tracker.hpp"

#include <algorithm>
#include <bit>

namespace seawall::detail {
namespace {

constexpr int enough_samples = 20;
constexpr int samples_per_halving = 100;
constexpr int most_samples_per_halving = 1'000'000;  // a float counts no further than 16 million
constexpr duration half_life = std::chrono::seconds{10};

}  // namespace

void latency_tracker::record(duration took, instant now) {
    const auto micros = static_cast<std::uint64_t>(std::max<std::int64_t>(took.count() / 1000, 0));
    const std::size_t shift = std::max<std::size_t>(std::bit_width(micros), 5) - 5;
    const std::size_t bucket = std::min<std::size_t>(shift * steps_per_doubling + (micros >> shift), buckets - 1);

    const std::scoped_lock lock{mutex_};
    // Age takes samples as well as time, so a quiet spell forgets nothing.
    if (++samples_since_halving_ >= (now - halved_ >= half_life ? samples_per_halving : most_samples_per_halving)) {
        for (float& weight : weights_) weight /= 2;
        total_ /= 2;
        samples_since_halving_ = 0;
        halved_ = now;
    }
    weights_[bucket] += 1;
    total_ += 1;
    highest_ = std::max(highest_, bucket);
}

std::optional<duration> latency_tracker::percentile(double share) {
    const std::scoped_lock lock{mutex_};
    if (total_ < enough_samples) return std::nullopt;
    std::size_t bucket = highest_;
    // Less than a hundredth of a sample is a trace of the distant past.
    for (double above = weights_[bucket]; bucket > 0 && above <= (1 - share) * total_ + 0.01;)
        above += weights_[--bucket];
    const std::size_t shift = std::max<std::size_t>(bucket / steps_per_doubling, 1) - 1;
    return std::chrono::microseconds{(bucket - shift * steps_per_doubling + 1) << shift};
}

}  // namespace seawall::detail
