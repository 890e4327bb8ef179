// The adaptive bulkhead alone, fed by hand.
#include <chrono>
#include <vector>

#include <gtest/gtest.h>

#include <seawall/bulkhead.hpp>

namespace seawall {
namespace {

using namespace std::chrono_literals;

class adaptive_bulkhead : public testing::Test {
protected:
    using ending = bulkhead::sample::ending;

    std::vector<bulkhead::slot> fill() {
        std::vector<bulkhead::slot> slots;
        while (bulkhead::slot next = guard.try_acquire()) slots.push_back(std::move(next));
        return slots;
    }

    // Fills the bulkhead, and ends all those calls together.
    void wave(ending how, duration took) {
        std::vector<bulkhead::slot> slots = fill();
        now += took;
        for (bulkhead::slot& each : slots) each.release({how, took}, now);
    }

    bulkhead::ticket wait(priority rank = priority::normal) {
        return guard.enqueue({.priority = rank}, now, [] {});
    }

    // Teaches it that calls take 20 ms, and that the dependency has no more room.
    void saturate() {
        wave(ending::answered, 20ms);
        guard.try_acquire().release({ending::turned_away, 0ms}, now);
    }

    int limit() { return guard.status(now).limit; }

    bulkhead guard{{.concurrent = adaptive, .queue = 3}};
    instant now{};
};

TEST_F(adaptive_bulkhead, the_limit_falls_when_every_call_times_out_at_a_steady_latency) {
    const int before = limit();
    for (int i = 0; i < 20; ++i) wave(ending::abandoned, 1s);
    EXPECT_LE(limit(), before / 5);
    EXPECT_GE(limit(), 1);
}

TEST_F(adaptive_bulkhead, the_limit_returns_once_calls_are_answered_again) {
    for (int i = 0; i < 20; ++i) wave(ending::abandoned, 1s);
    for (int i = 0; i < 40; ++i) wave(ending::answered, 20ms);
    EXPECT_GE(limit(), 20);
}

TEST_F(adaptive_bulkhead, the_limit_is_kept_through_a_time_without_samples) {
    for (int i = 0; i < 4; ++i) wave(ending::answered, 20ms);
    const int before = limit();
    now += 1h;
    fill();  // calls that end in errors teach nothing
    EXPECT_EQ(limit(), before);
    wave(ending::answered, 20ms);
    EXPECT_GE(limit(), before);
}

TEST_F(adaptive_bulkhead, answers_that_take_no_time_do_not_upset_it) {
    for (int i = 0; i < 50; ++i) wave(ending::answered, 0ms);
    EXPECT_GE(limit(), 20);
    EXPECT_LE(limit(), 10'000);
}

TEST_F(adaptive_bulkhead, a_short_wait_is_served_in_order_and_a_long_one_newest_first) {
    saturate();
    std::vector<bulkhead::slot> slots = fill();
    bulkhead::ticket first = wait();
    bulkhead::ticket second = wait();
    bulkhead::ticket third = wait();
    slots[0].release({ending::answered, 20ms}, now += 10ms);
    const auto granted = first.poll(now);
    EXPECT_TRUE(granted);
    slots[1].release({ending::answered, 20ms}, now += 20ms);
    EXPECT_TRUE(second.poll(now).wait_until);
    EXPECT_TRUE(third.poll(now));
}

TEST_F(adaptive_bulkhead, a_standing_queue_drops_its_old_waiters_but_not_critical_ones) {
    saturate();
    const std::vector<bulkhead::slot> slots = fill();
    bulkhead::ticket old = wait();
    bulkhead::ticket critical = wait(priority::critical);
    now += 300ms;
    bulkhead::ticket fresh = wait();
    EXPECT_EQ(old.poll(now).refusal.reason, reason::overloaded);
    EXPECT_TRUE(critical.poll(now));
    EXPECT_TRUE(fresh.poll(now).wait_until);
    EXPECT_TRUE(guard.overloaded(now));
}

TEST_F(adaptive_bulkhead, once_slots_are_stuck_critical_calls_wait_only_for_each_other) {
    const std::vector<bulkhead::slot> stuck = fill();
    bulkhead::ticket lesser = wait();
    bulkhead::ticket first = wait(priority::critical);
    EXPECT_EQ(first.poll(now).wait_until, now + 100ms);
    EXPECT_TRUE(first.poll(now += 100ms));

    wait(priority::critical) = {};  // it leaves with its slot unclaimed
    std::vector<bulkhead::slot> urgent;
    while (auto next = wait(priority::critical).poll(now)) urgent.push_back(std::move(next.permit));
    EXPECT_EQ(std::ssize(urgent), limit());

    bulkhead::ticket last = wait(priority::critical);
    urgent.clear();
    EXPECT_TRUE(last.poll(now));
    EXPECT_TRUE(lesser.poll(now).wait_until);
    EXPECT_EQ(guard.status(now).in_flight, limit());
    now += 1s;
    EXPECT_TRUE(wait(priority::critical).poll(now).wait_until);
}

TEST_F(adaptive_bulkhead, a_full_queue_gives_up_its_oldest_waiter_for_a_new_one) {
    const std::vector<bulkhead::slot> slots = fill();
    std::vector<bulkhead::ticket> tickets(4);
    for (bulkhead::ticket& each : tickets) each = wait();
    EXPECT_EQ(tickets.front().poll(now).refusal.reason, reason::overloaded);
    EXPECT_TRUE(tickets.back().poll(now).wait_until);
}

}  // namespace
}  // namespace seawall
