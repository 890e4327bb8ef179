#include <chrono>

#include <gtest/gtest.h>

#include <seawall/brownout.hpp>

namespace seawall {
namespace {

using namespace std::chrono_literals;

int admitted_of_100(brownout& guard, bool overloaded, instant now) {
    int admitted = 0;
    for (int i = 0; i < 100; ++i) admitted += guard.admits(overloaded, now) ? 1 : 0;
    return admitted;
}

TEST(brownout, optional_work_stops_under_overload_and_returns_gradually) {
    brownout guard;
    const instant start{1h};
    EXPECT_EQ(admitted_of_100(guard, false, start), 100);
    EXPECT_EQ(admitted_of_100(guard, true, start), 0);
    EXPECT_EQ(guard.skipped_share(true, start), 1);
    EXPECT_NEAR(admitted_of_100(guard, false, start + 1s), 55, 1);
    EXPECT_NEAR(guard.skipped_share(false, start + 5s), 0.25, 0.01);
    EXPECT_EQ(admitted_of_100(guard, false, start + 10s), 100);
}

TEST(brownout, a_long_overload_does_not_delay_the_return) {
    brownout guard;
    instant now{};
    for (int i = 0; i < 1000; ++i) EXPECT_FALSE(guard.admits(true, now += 1s));
    EXPECT_EQ(admitted_of_100(guard, false, now + 10s), 100);
}

TEST(brownout, it_cannot_stick_however_often_the_overload_returns) {
    brownout guard;
    instant now{};
    for (int i = 0; i < 1000; ++i) (void)guard.admits(i % 2 == 1, now += 1ms);
    EXPECT_LT(admitted_of_100(guard, false, now), 5);
    EXPECT_EQ(admitted_of_100(guard, false, now + 20s), 100);
}

// The dependency has room for 60% of the optional work, and reports an overload for a second.
TEST(brownout, work_that_is_itself_the_overload_settles_below_what_fits) {
    brownout guard;
    instant overloaded_until{};
    int overloads = 0;
    int admitted = 0;
    for (instant now{}; now < instant{100s}; now += 100ms) {
        const int count = admitted_of_100(guard, now < overloaded_until, now);
        admitted += count;
        if (count <= 60) continue;
        overloaded_until = now + 1s;
        ++overloads;
    }
    EXPECT_LT(overloads, 20);  // switching it all back on would make a hundred
    EXPECT_GT(admitted, 35'000);
}

}  // namespace
}  // namespace seawall
