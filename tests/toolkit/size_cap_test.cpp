#include <limits>

#include <seawall/size_cap.hpp>

#include "toolkit/support.hpp"

namespace seawall {
namespace {

TEST(capping, the_cap_itself_fits_and_nothing_does_once_it_is_passed) {
    size_cap cap{10};
    EXPECT_TRUE(cap.add(4));
    EXPECT_EQ(cap.remaining(), 6U);
    EXPECT_TRUE(cap.add(6));
    EXPECT_EQ(reason_of(cap.add(std::numeric_limits<std::uint64_t>::max())), reason::too_large);
    EXPECT_FALSE(cap.add(0));
}

TEST(capping, an_endless_source_is_cut_off) {
    EXPECT_THAT(collect_at_most(2, std::vector{1, 2}).value(), ElementsAre(1, 2));
    struct endless {
        std::vector<int>::const_iterator begin() const { return three.begin(); }
        std::unreachable_sentinel_t end() const { return {}; }
        std::vector<int> three{1, 2, 3};
    };
    EXPECT_EQ(reason_of(collect_at_most(2, endless{})), reason::too_large);
}

TEST(capping, a_pipeline_neither_retries_it_nor_blames_the_dependency) {
    manual_clock clock;
    const pipeline guards{"rows", {.breaker = {.failures = 1}}, {.clock = &clock}};
    const auto answer = guards.try_call(idempotent, [] { return collect_at_most(1, std::vector{1, 2}); });
    EXPECT_EQ(reason_of(answer), reason::too_large);
    EXPECT_EQ(answer.error().attempts, 1);
    EXPECT_EQ(guards.status().breaker.state, breaker_state::closed);
}

}  // namespace
}  // namespace seawall
