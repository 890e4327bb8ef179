#include <algorithm>

#include <gtest/gtest.h>

#include "core/support.hpp"

namespace seawall {
namespace {

struct watched_breaker {
    explicit watched_breaker(const breaker_options& options)
        : guard{options, [this](const event& happened) { events.push_back(happened.kind); }} {}

    void score(verdict result, int times = 1, duration took = {}) {
        for (int i = 0; i < times; ++i) {
            auto answer = guard.try_acquire(now);
            ASSERT_TRUE(answer);
            answer.permit.settle(result, now, took);
        }
    }
    [[nodiscard]] breaker_state state() const { return guard.status(now).state; }

    instant now = t0;
    std::vector<event_kind> events;
    breaker guard;
};

TEST(breaker, opens_after_failures_in_a_row_and_says_when_to_return) {
    watched_breaker it{{.failures = 3, .open_for = 60s}};
    it.score(verdict::failure, 2);
    it.score(verdict::success);
    it.score(verdict::failure, 2);
    it.score(verdict::neutral, 5);
    EXPECT_EQ(it.state(), breaker_state::closed);
    it.score(verdict::failure);
    const auto answer = it.guard.try_acquire(t0 + 18s);
    EXPECT_FALSE(answer);
    EXPECT_EQ(answer.refusal.reason, reason::breaker_open);
    EXPECT_EQ(answer.refusal.retry_after, 42s);
}

TEST(breaker, failures_given_alone_replace_the_rate_rule) {
    watched_breaker alone{{.failures = 3}};
    watched_breaker both{{.failure_rate = 0.5, .min_calls = 4, .failures = 3}};
    for (int i = 0; i < 30; ++i) {
        alone.score(verdict::failure, 2);
        alone.score(verdict::success);
    }
    both.score(verdict::failure, 2);
    both.score(verdict::success, 2);
    EXPECT_EQ(alone.state(), breaker_state::closed);
    EXPECT_EQ(both.state(), breaker_state::open);
}

TEST(breaker, rate_rule_waits_for_enough_calls_and_counts_earlier_successes) {
    watched_breaker it{{}};
    it.score(verdict::success, 10);
    it.score(verdict::failure, 9);
    EXPECT_EQ(it.state(), breaker_state::closed);
    it.score(verdict::failure);
    EXPECT_EQ(it.state(), breaker_state::open);
}

TEST(breaker, timed_window_forgets_old_failures) {
    watched_breaker it{{}};
    it.score(verdict::failure, 19);
    it.now += 11s;
    it.score(verdict::failure, 19);
    EXPECT_EQ(it.state(), breaker_state::closed);
}

TEST(breaker, counted_window_judges_the_last_calls_however_old) {
    watched_breaker it{{.window = 10}};
    it.score(verdict::success, 1000);
    it.score(verdict::failure, 4);
    it.now += 24h;
    EXPECT_EQ(it.state(), breaker_state::closed);
    it.score(verdict::failure);
    EXPECT_EQ(it.state(), breaker_state::open);
}

TEST(breaker, slow_successes_open_it_and_a_slow_probe_keeps_it_open) {
    watched_breaker it{{.min_calls = 5, .slow = {.over = 2s}}};
    it.score(verdict::success, 1, 2s);
    it.score(verdict::success, 4, 3s);
    EXPECT_EQ(it.state(), breaker_state::open);
    it.now += 10s;
    it.score(verdict::success, 1, 3s);
    EXPECT_EQ(it.state(), breaker_state::open);
}

TEST(breaker, closes_only_when_every_probe_succeeds) {
    watched_breaker it{{.failures = 1, .probes = 2}};
    it.score(verdict::failure);
    it.now += 10s;
    it.score(verdict::success);
    it.score(verdict::failure);
    EXPECT_EQ(it.state(), breaker_state::open);
    it.now += 10s;
    it.score(verdict::success);
    EXPECT_EQ(it.state(), breaker_state::half_open);
    it.score(verdict::success);
    using enum event_kind;
    EXPECT_EQ(it.events,
              (std::vector{breaker_opened, breaker_half_opened, breaker_opened, breaker_half_opened, breaker_closed}));
}

TEST(breaker, probe_that_ends_neutral_or_is_dropped_gives_its_place_back) {
    watched_breaker it{{.failures = 1}};
    it.score(verdict::failure);
    it.now += 10s;
    it.score(verdict::neutral);
    {
        const auto dropped = it.guard.try_acquire(it.now);
        EXPECT_TRUE(dropped.permit.is_probe());
        EXPECT_FALSE(it.guard.try_acquire(it.now));
    }
    it.score(verdict::success);
    EXPECT_EQ(it.state(), breaker_state::closed);
}

TEST(breaker, probe_that_never_ends_cannot_hold_it_half_open) {
    watched_breaker it{{.failures = 1, .probe_timeout = 5s}};
    it.score(verdict::failure);
    auto lost = it.guard.try_acquire(it.now += 10s);
    EXPECT_FALSE(it.guard.try_acquire(it.now += 5s));
    it.now += 10s;
    it.score(verdict::success);
    lost.permit.settle(verdict::failure, it.now);
    EXPECT_EQ(it.state(), breaker_state::closed);
}

TEST(breaker, calls_admitted_before_the_trip_change_nothing_after_it) {
    watched_breaker it{{.failures = 1}};
    auto late_failure = it.guard.try_acquire(t0);
    auto late_success = it.guard.try_acquire(t0);
    it.score(verdict::failure);
    late_failure.permit.settle(verdict::failure, t0 + 9s);
    const auto probe = it.guard.try_acquire(it.now = t0 + 10s);
    late_success.permit.settle(verdict::success, it.now);
    EXPECT_TRUE(probe.permit.is_probe());
    EXPECT_EQ(it.events, (std::vector{event_kind::breaker_opened, event_kind::breaker_half_opened}));
}

TEST(breaker, exactly_its_probes_get_in_when_threads_arrive_together) {
    for (int round = 0; round < 20; ++round) {
        breaker guard{{.failures = 1, .probes = 3}};
        guard.try_acquire(t0).permit.settle(verdict::failure, t0);
        std::vector<breaker::permit> permits(8);
        race(8, [&](int index) { permits[index] = guard.try_acquire(t0 + 10s).permit; });
        EXPECT_EQ(std::ranges::count_if(permits, &breaker::permit::is_probe), 3);
    }
}

TEST(breaker, forced_state_holds_until_released) {
    watched_breaker it{{.failures = 1}};
    it.guard.force_open(t0);
    EXPECT_FALSE(it.guard.try_acquire(t0 + 100h));
    it.guard.force_closed(t0);
    it.score(verdict::failure, 5);
    EXPECT_TRUE(it.guard.status(t0).forced);
    it.guard.release(t0);
    it.score(verdict::failure);
    it.guard.release(t0);
    EXPECT_EQ(it.state(), breaker_state::open);
}

TEST(breaker, turned_off_never_opens_but_can_be_forced) {
    watched_breaker it{{.enabled = off}};
    it.score(verdict::failure, 100);
    it.guard.force_open(t0);
    EXPECT_FALSE(it.guard.try_acquire(t0));
}

TEST(breaker, stays_open_through_a_reconfiguration) {
    watched_breaker it{{.failures = 1, .open_for = 60s}};
    it.score(verdict::failure);
    it.guard.reconfigure({.failures = 5, .open_for = 1s});
    EXPECT_EQ(it.guard.status(t0 + 20s).next_probe_in, 40s);
}

TEST(breaker, ramp_brings_traffic_back_gradually) {
    watched_breaker it{{.failures = 1, .ramp = 100s}};
    it.score(verdict::failure);
    it.now += 10s;
    it.score(verdict::success);
    const auto admitted_of_100 = [&](duration after) {
        int admitted = 0;
        for (int i = 0; i < 100; ++i) admitted += it.guard.try_acquire(it.now + after) ? 1 : 0;
        return admitted;
    };
    EXPECT_NEAR(admitted_of_100(0s), 10, 1);
    EXPECT_NEAR(admitted_of_100(50s), 50, 1);
    EXPECT_EQ(admitted_of_100(100s), 100);
}

TEST(breaker, listener_may_call_back_in_and_may_throw) {
    breaker_state seen = breaker_state::closed;
    breaker guard{{.failures = 1}, [&](const event&) {
                      seen = guard.status(t0).state;
                      throw std::runtime_error{"listener"};
                  }};
    guard.try_acquire(t0).permit.settle(verdict::failure, t0);
    EXPECT_EQ(seen, breaker_state::open);
}

}  // namespace
}  // namespace seawall
