// The arithmetic of the three limit algorithms, on one key's state. It is exact: no floating point, no lost fractions.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <seawall/options.hpp>

namespace seawall::detail {

// Small, because there may be a million.
struct bucket {
    struct grant {
        instant expires{};
        std::int64_t cost = 0;
    };

    // From then on it is as good as new, and may be forgotten.
    instant refilled = instant::min();
    // Token bucket: by how many 1/count ns `refilled` was rounded up. Windows: the units spent.
    std::int64_t amount = 0;
    // Sliding window only, oldest first.
    std::unique_ptr<std::vector<grant>> grants{};
};

class quota_rule {
public:
    explicit quota_rule(const limiter_options& options);

    [[nodiscard]] std::int64_t capacity() const { return capacity_; }

    // Rounded up to whole units.
    [[nodiscard]] std::int64_t spent(const bucket& state, instant now) const;

    // Until `units` will have been granted, if each is taken as soon as it can be. They may exceed the capacity.
    [[nodiscard]] duration wait_for(const bucket& state, std::int64_t units, instant now) const;

    void spend(bucket& state, std::int64_t units, instant now) const;

    // Carries what was spent under `old` over to this rule.
    void adopt(bucket& state, const quota_rule& old, instant now) const;

    bool operator==(const quota_rule&) const = default;

private:
    __extension__ using wide = __int128;

    [[nodiscard]] wide debt(const bucket& state, instant now) const;
    [[nodiscard]] instant sliding_room_at(const bucket& state, std::int64_t units, instant now) const;
    void spend_sliding(bucket& state, std::int64_t units, instant now) const;

    limit_algorithm algorithm_;
    std::int64_t count_;
    std::int64_t capacity_;
    duration period_;
};

}  // namespace seawall::detail
