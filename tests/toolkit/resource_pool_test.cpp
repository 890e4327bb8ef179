#include <atomic>

#include <seawall/resource_pool.hpp>

#include "toolkit/support.hpp"

namespace seawall {
namespace {

struct pooling : testing::Test {
    // Its deleter counts it as closed.
    using connection = std::shared_ptr<int>;

    resource_pool<connection> make(const resource_pool_options& options) {
        return {options,
                [this] {
                    if (down) throw std::system_error{refused_error};
                    if (++alive > limit) over_limit = true;
                    return connection{new int{++opened}, [this](const int* id) {
                                          delete id;
                                          --alive;
                                      }};
                },
                [this](connection&) {
                    ++checks;
                    return healthy.load();
                },
                clock};
    }
    static int borrow(resource_pool<connection>& pool) { return **pool.checkout().value(); }

    manual_clock clock{manual_clock::waits::block};
    std::atomic<int> opened = 0;
    std::atomic<int> alive = 0;
    std::atomic<int> checks = 0;
    std::atomic<bool> healthy = true;
    std::atomic<bool> over_limit = false;
    int limit = 100;
    bool down = false;
};

TEST_F(pooling, a_returned_resource_is_reused_and_passed_to_a_waiter) {
    auto pool = make({.size = 1});
    std::optional held{pool.checkout().value()};
    auto waiter = meanwhile([&] { return borrow(pool); });
    ASSERT_TRUE(eventually([&] { return pool.status().waiting == 1; }));
    EXPECT_EQ(pool.status().in_use, 1);
    held.reset();
    EXPECT_EQ(waiter.get(), 1);
    EXPECT_EQ(pool.status().idle, 1);
}

TEST_F(pooling, a_checkout_gives_up_after_the_wait) {
    auto pool = make({.size = 1, .wait = 2s});
    const auto held = pool.checkout();
    auto waiter = meanwhile([&] { return pool.checkout(); });
    clock.await_sleepers(2);
    clock.advance(2s);
    const auto answer = waiter.get();
    EXPECT_EQ(reason_of(answer), reason::bulkhead_full);
    EXPECT_FALSE(answer.error().sent);
}

TEST_F(pooling, a_checkout_inside_an_attempt_ends_with_that_attempt) {
    auto pool = make({.size = 1, .wait = 1min});
    const pipeline guards{"db", {.timeout = {.attempt = 1s}}, {.clock = &clock}};
    const auto held = pool.checkout();
    auto waiter = meanwhile([&] { return guards.try_call([&] { return pool.checkout(); }); });
    clock.await_sleepers(2);
    clock.advance(1s);
    EXPECT_EQ(reason_of(waiter.get()), reason::timeout);
}

TEST_F(pooling, one_that_was_idle_is_checked_and_replaced_if_it_is_broken) {
    auto pool = make({.check_after = 1s});
    borrow(pool);
    EXPECT_EQ(borrow(pool), 1);
    EXPECT_EQ(checks, 0);
    clock.advance(1s);
    healthy = false;
    EXPECT_EQ(borrow(pool), 2);
    EXPECT_EQ(alive, 1);
    EXPECT_EQ(pool.status().failed_checks, 1U);
}

TEST_F(pooling, a_failed_open_costs_no_capacity) {
    auto pool = make({.size = 1, .queue = 0});
    down = true;
    EXPECT_THAT(pool.checkout().error().message(), HasSubstr(refused_error.message()));
    down = false;
    EXPECT_EQ(borrow(pool), 1);
}

TEST_F(pooling, one_that_is_discarded_or_dropped_by_an_exception_is_closed) {
    auto pool = make({.size = 1, .queue = 0});
    auto lease = pool.checkout().value();
    lease.discard();
    EXPECT_EQ(alive, 0);
    const auto fail_midway = [&] {
        const auto held = pool.checkout().value();
        throw std::runtime_error{"half a reply"};
    };
    EXPECT_THROW(fail_midway(), std::runtime_error);
    EXPECT_EQ(alive, 0);
    EXPECT_EQ(borrow(pool), 3);
}

TEST_F(pooling, no_more_than_max_idle_are_kept) {
    auto pool = make({.max_idle = 1});
    {
        const auto first = pool.checkout();
        const auto second = pool.checkout();
        EXPECT_EQ(alive, 2);
    }
    EXPECT_EQ(alive, 1);
}

TEST_F(pooling, keep_alive_checks_idle_ones_but_does_not_save_them_from_the_idle_timeout) {
    auto pool = make({.idle_timeout = 1min, .keep_alive = 20s});
    borrow(pool);
    advance_and_settle(clock, 20s);
    advance_and_settle(clock, 20s);
    EXPECT_EQ(checks, 2);
    EXPECT_EQ(alive, 1);
    advance_and_settle(clock, 20s);
    EXPECT_EQ(alive, 0);
}

TEST_F(pooling, keep_alive_closes_one_that_is_broken) {
    auto pool = make({.keep_alive = 20s});
    borrow(pool);
    healthy = false;
    advance_and_settle(clock, 20s);
    EXPECT_EQ(alive, 0);
}

TEST_F(pooling, one_that_outlives_its_lifetime_in_use_is_closed_when_it_returns) {
    auto pool = make({.lifetime = 100s});
    borrow(pool);
    advance_and_settle(clock, 89s);
    {
        const auto held = pool.checkout();
        advance_and_settle(clock, 11s);
        EXPECT_EQ(***held, 1);
    }
    EXPECT_EQ(alive, 0);
}

TEST_F(pooling, a_lease_may_outlive_the_pool) {
    std::optional held{make({}).checkout().value()};
    EXPECT_EQ(alive, 1);
    held.reset();
    EXPECT_EQ(alive, 0);
}

TEST_F(pooling, racing_callers_and_housekeeping_never_exceed_the_size_or_share_a_resource) {
    limit = 3;
    auto pool = make({.size = 3, .wait = 1h, .lifetime = 500ms, .check_after = 0s, .keep_alive = 20ms});
    race(8, [&](int thread) {
        for (int i = 0; i < 200; ++i) {
            auto lease = pool.checkout().value();
            **lease = thread;
            clock.advance(5ms);
            std::this_thread::yield();
            ASSERT_EQ(**lease, thread);
            if (i % 17 == 0) lease.discard();
        }
    });
    EXPECT_FALSE(over_limit);
    EXPECT_EQ(pool.status().in_use, 0);
}

TEST_F(pooling, bad_options_are_refused_by_name) {
    EXPECT_EQ(complaint_of([&] { make({.size = 2, .max_idle = 3}); }), "max_idle must be at most 2");
}

}  // namespace
}  // namespace seawall
