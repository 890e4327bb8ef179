#include <atomic>

#include <gtest/gtest.h>

#include "core/support.hpp"

namespace seawall {
namespace {

struct queued_caller {
    explicit queued_caller(bulkhead& guard, const bulkhead::request& call = {}, instant now = t0)
        : ticket{guard.enqueue(call, now, wakers.make_waker())} {}
    [[nodiscard]] bool woken() const { return *wakers.woken > 0; }

    counting_wakers wakers;
    bulkhead::ticket ticket;
};

TEST(bulkhead, admits_up_to_its_limit_and_takes_dropped_slots_back) {
    bulkhead guard{{.concurrent = 2}};
    auto first = guard.try_acquire();
    const auto second = guard.try_acquire();
    EXPECT_TRUE(first && second);
    EXPECT_FALSE(guard.try_acquire());
    first = {};
    EXPECT_TRUE(guard.try_acquire());
}

TEST(bulkhead, serves_waiters_in_order_and_lets_no_one_overtake) {
    bulkhead guard{{.concurrent = 1, .queue = 2}};
    auto held = guard.try_acquire();
    queued_caller first{guard};
    const queued_caller second{guard};
    queued_caller third{guard};
    EXPECT_EQ(first.ticket.poll(t0).wait_until, t0 + 1s);
    EXPECT_EQ(third.ticket.poll(t0).refusal.reason, reason::bulkhead_full);
    held.release();
    EXPECT_FALSE(guard.try_acquire());
    EXPECT_TRUE(first.woken());
    EXPECT_FALSE(second.woken());
    EXPECT_TRUE(first.ticket.poll(t0));
    EXPECT_TRUE(second.woken());
}

TEST(bulkhead, waiter_is_refused_when_its_wait_is_over) {
    bulkhead guard{{.concurrent = 1, .wait = 2s}};
    const auto held = guard.try_acquire();
    queued_caller caller{guard};
    EXPECT_FALSE(guard.overloaded(t0));
    const auto answer = caller.ticket.poll(t0 + 2s);
    EXPECT_FALSE(answer || answer.wait_until);
    EXPECT_EQ(guard.status(t0).waiting, 0);
    EXPECT_TRUE(guard.overloaded(t0 + 2s));
    EXPECT_FALSE(guard.overloaded(t0 + 4s));
}

TEST(bulkhead, slot_granted_to_a_waiter_that_gives_up_passes_on) {
    bulkhead guard{{.concurrent = 1}};
    auto held = guard.try_acquire();
    queued_caller leaves{guard};
    queued_caller stays{guard};
    held.release();
    leaves.ticket = {};
    const auto answer = stays.ticket.poll(t0);
    EXPECT_TRUE(answer);
    EXPECT_EQ(guard.status(t0).in_flight, 1);
}

TEST(bulkhead, waiter_for_a_shared_ceiling_holds_nothing_of_its_own) {
    const auto outside = std::make_shared<bulkhead>(bulkhead_options{.concurrent = 2});
    bulkhead bank{{.concurrent = 2, .within = outside}};
    bulkhead crm{{.concurrent = 2, .within = outside}};
    auto first = bank.try_acquire();
    const auto second = bank.try_acquire();
    queued_caller caller{crm};
    EXPECT_EQ(crm.status(t0).in_flight, 0);
    EXPECT_EQ(outside->status(t0).waiting, 1);
    first.release();
    const auto answer = caller.ticket.poll(t0);
    EXPECT_TRUE(answer);
    EXPECT_EQ(outside->status(t0).in_flight, 2);
    EXPECT_FALSE(bank.try_acquire());
}

TEST(bulkhead, waiters_of_a_full_member_do_not_block_its_neighbour) {
    const auto outside = std::make_shared<bulkhead>(bulkhead_options{.concurrent = 3, .queue = 1});
    bulkhead bank{{.concurrent = 1, .within = outside}};
    bulkhead crm{{.concurrent = 1, .within = outside}};
    const auto held = bank.try_acquire();
    const queued_caller stuck{bank};
    queued_caller beyond_the_shared_queue{bank};
    EXPECT_FALSE(beyond_the_shared_queue.ticket.poll(t0).wait_until);
    EXPECT_TRUE(crm.try_acquire());
}

TEST(bulkhead, critical_work_is_served_first_and_sheddable_work_shed_first) {
    bulkhead guard{{.concurrent = 1, .queue = 2}};
    auto held = guard.try_acquire();
    queued_caller sheddable{guard, {.priority = priority::sheddable}};
    const queued_caller normal{guard};
    const queued_caller critical{guard, {.priority = priority::critical}};
    EXPECT_TRUE(sheddable.woken());
    EXPECT_EQ(sheddable.ticket.poll(t0).refusal.reason, reason::overloaded);
    held.release();
    EXPECT_TRUE(critical.woken());
    EXPECT_FALSE(normal.woken());
}

TEST(bulkhead, one_key_cannot_take_more_than_its_share_of_slots_or_queue) {
    bulkhead guard{{.concurrent = 4, .queue = 2, .share = 0.5}};
    const bulkhead::owner noisy{"noisy"};
    auto first = guard.try_acquire(noisy);
    const auto second = guard.try_acquire(noisy);
    EXPECT_FALSE(guard.try_acquire(noisy));
    const queued_caller waits{guard, {.owner = noisy}};
    queued_caller too_many{guard, {.owner = noisy}};
    EXPECT_FALSE(too_many.ticket.poll(t0).wait_until);
    EXPECT_TRUE(guard.try_acquire(bulkhead::owner{"quiet"}));
    EXPECT_FALSE(waits.woken());
    first.release();
    EXPECT_TRUE(waits.woken());
}

TEST(bulkhead, serves_newest_first_once_a_standing_queue_loses_waiters) {
    bulkhead guard{{.concurrent = 1}};
    auto held = guard.try_acquire();
    queued_caller lost{guard};
    const queued_caller older{guard, {}, t0 + 500ms};
    const queued_caller newer{guard, {}, t0 + 900ms};
    EXPECT_FALSE(lost.ticket.poll(t0 + 1s));
    held.release();
    EXPECT_TRUE(newer.woken());
    EXPECT_FALSE(older.woken());
}

TEST(bulkhead, drops_a_waiter_that_can_no_longer_meet_its_deadline) {
    bulkhead guard{{.concurrent = 1}};
    auto held = guard.try_acquire();
    for (int i = 0; i < 50; ++i) {
        queued_caller next{guard};
        held.release({.took = 400ms}, t0);
        held = next.ticket.poll(t0).permit;
    }
    queued_caller hopeless{guard, {.deadline = t0 + 100ms}};
    queued_caller in_time{guard, {.deadline = t0 + 1s}};
    held.release();
    EXPECT_EQ(hopeless.ticket.poll(t0).refusal.reason, reason::overloaded);
    EXPECT_TRUE(in_time.ticket.poll(t0));
}

TEST(bulkhead, reconfiguration_keeps_calls_in_flight_and_wakes_those_that_now_fit) {
    bulkhead guard{{.concurrent = 1}};
    const auto held = guard.try_acquire();
    const queued_caller caller{guard};
    guard.reconfigure({.concurrent = 2});
    EXPECT_TRUE(caller.woken());
    guard.reconfigure({.concurrent = 1});
    EXPECT_EQ(guard.status(t0).in_flight, 2);
    EXPECT_THROW(guard.reconfigure({.within = std::make_shared<bulkhead>()}), invalid_options);
}

TEST(bulkhead, capacity_neither_drains_nor_grows_while_threads_come_wait_and_leave) {
    const auto outside = std::make_shared<bulkhead>(bulkhead_options{.concurrent = 3});
    bulkhead member{{.concurrent = 2, .within = outside, .share = 0.5}};
    std::atomic<int> inside = 0;
    std::atomic<bool> exceeded = false;
    race(6, [&](int index) {
        random_source random{static_cast<std::uint64_t>(index)};
        for (int i = 0; i < 1500; ++i) {
            bulkhead& guard = random.chance(0.5) ? member : *outside;
            const bulkhead::owner owner{random.chance(0.5) ? "tenant" : ""};
            bulkhead::slot slot = guard.try_acquire(owner);
            if (!slot) {
                bulkhead::ticket ticket = guard.enqueue({.owner = owner}, t0, [] {});
                if (random.chance(0.7)) slot = ticket.poll(t0 + (random.chance(0.5) ? 0s : 1s)).permit;
            }
            if (!slot) continue;
            if (++inside > 3) exceeded = true;
            if (random.chance(0.02)) std::this_thread::yield();
            --inside;
        }
    });
    EXPECT_FALSE(exceeded);
    EXPECT_EQ(outside->status(t0).in_flight + outside->status(t0).waiting + member.status(t0).in_flight, 0);
}

TEST(bulkhead, blocking_wait_ends_with_a_slot_or_with_cancellation) {
    manual_clock clock{manual_clock::waits::block};
    bulkhead guard{{.concurrent = 1}};
    auto held = guard.try_acquire();
    {
        const std::jthread cancelled{[&](const std::stop_token& stop) {
            EXPECT_EQ(wait_for_slot(guard, {.stop = stop}, clock).refusal.reason, reason::cancelled);
        }};
        clock.await_sleepers(1);
    }
    const std::jthread served{[&] { EXPECT_TRUE(wait_for_slot(guard, {}, clock)); }};
    clock.await_sleepers(1);
    held.release();
}

}  // namespace
}  // namespace seawall
