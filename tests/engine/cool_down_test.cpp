#include "engine/harness.hpp"

namespace seawall {
namespace {

TEST(cool_down, refuses_calls_for_as_long_as_a_429_asks) {
    rig world{{.retry = no_retry, .cool_down = on}};
    world.run(outcome::rate_limited(20s));
    world.clock.advance(5s);
    const step refused = driven{world}.fails();
    EXPECT_EQ(refused.reason, reason::rate_limited);
    EXPECT_EQ(refused.retry_after, 15s);
    EXPECT_FALSE(refused.sent);
    EXPECT_FALSE(world.guards.try_call([] { return 1; }));
    world.clock.advance(15s);
    EXPECT_TRUE(world.guards.try_call([] { return 1; }));
    EXPECT_EQ(world.count(event_kind::cooling_down), 1);
}

TEST(cool_down, is_off_by_default) {
    rig world{{.retry = no_retry}};
    world.run(outcome::rate_limited(20s));
    EXPECT_TRUE(world.guards.try_call([] { return 1; }));
}

TEST(cool_down, is_waited_out_by_a_retry_unless_there_is_a_fallback) {
    for (const bool has_fallback : {false, true}) {
        rig world{{.cool_down = on}};
        driven call{world, {.idempotent = true, .has_fallback = has_fallback}};
        call.close(call.starts().attempt, outcome::rate_limited(1s));
        if (has_fallback) {
            call.fails();
        } else {
            EXPECT_EQ(call.sleeps(), 1s);
            call.starts();
        }
    }
}

}  // namespace
}  // namespace seawall
