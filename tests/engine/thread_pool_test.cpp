#include <atomic>
#include <future>
#include <latch>

#include <gtest/gtest.h>

#include <seawall/thread_pool.hpp>

#include "core/support.hpp"
#include "net/eventually.hpp"

namespace seawall {
namespace {

struct isolation : testing::Test {
    pipeline make(const pipeline_options& options) { return pipeline{"legacy", options, {.clock = &clock}}; }

    // Makes a call that sticks until `release`, and lets it time out.
    result<int> abandon_one(const thread_pool& pool) {
        const auto stuck = [this] {
            ++entered;
            release.wait();
            return 1;
        };
        auto call = std::async(std::launch::async, [&] { return pool.try_call({}, stuck); });
        clock.await_sleepers(1);
        EXPECT_TRUE(net::eventually([&] { return entered > 0; }));
        clock.advance(60s);
        return call.get();
    }

    manual_clock clock{manual_clock::waits::block};
    std::atomic<int> entered = 0;
    std::latch release{1};
};

TEST_F(isolation, an_abandoned_call_counts_against_the_pool_until_it_returns) {
    const thread_pool pool{make({.bulkhead = {.concurrent = 1, .queue = 0}})};
    EXPECT_EQ(abandon_one(pool).error().reason, reason::timeout);
    EXPECT_EQ(pool.try_call({}, [] { return 2; }).error().reason, reason::bulkhead_full);
    EXPECT_FALSE(pool.drain(0s));

    release.count_down();
    ASSERT_TRUE(pool.drain(30s));
    EXPECT_EQ(pool.call({}, [] { return 2; }), 2);
    EXPECT_EQ(pool.status().threads, 1);
}

TEST_F(isolation, an_attempt_that_never_got_a_thread_was_not_sent) {
    const thread_pool pool{make({.retry = {.enabled = off}, .bulkhead = {.enabled = off}}), {.max_threads = 1}};
    EXPECT_TRUE(abandon_one(pool).error().sent);
    EXPECT_FALSE(abandon_one(pool).error().sent);
    release.count_down();
    ASSERT_TRUE(pool.drain(30s));
    EXPECT_EQ(entered, 1);
}

TEST_F(isolation, an_abandoned_function_outlives_the_pool_with_what_it_owns) {
    const auto gate = std::make_shared<std::latch>(2);
    {
        const thread_pool pool{pipeline{"legacy"}};
        const std::stop_source stop;
        const auto left = pool.try_call({.stop = stop.get_token()}, [gate, stop] {
            stop.request_stop();
            gate->arrive_and_wait();
        });
        EXPECT_EQ(left.error().reason, reason::cancelled);
    }
    EXPECT_GT(gate.use_count(), 1);
    gate->count_down();
    EXPECT_TRUE(net::eventually([&] { return gate.use_count() == 1; }));
}

TEST_F(isolation, the_votes_of_a_quorum_run_at_once) {
    const thread_pool pool{make({.quorum = 3, .endpoints = {"a", "b", "c"}})};
    const auto vote = [all = std::make_shared<std::latch>(3)] {
        all->arrive_and_wait();
        return 5;
    };
    EXPECT_EQ(pool.call(idempotent, vote), 5);
    EXPECT_TRUE(pool.drain(30s));
}

TEST_F(isolation, results_may_be_move_only_and_errors_cross_threads) {
    const thread_pool pool{make({.retry = {.backoff = 0s}})};
    EXPECT_EQ(*pool.call({}, [held = std::make_unique<int>(4)] { return std::make_unique<int>(*held); }), 4);
    EXPECT_EQ(pool.try_call(idempotent, [] { return std::make_error_code(std::errc::io_error); }).error().attempts, 3);
    const auto thrown = pool.try_call({}, [] { throw std::out_of_range{"no"}; });
    ASSERT_TRUE(pool.drain(30s));
    EXPECT_THROW(thrown.value(), std::out_of_range);
}

TEST_F(isolation, nesting_crosses_threads_both_ways) {
    const thread_pool pool{make({.retry = {.backoff = 0s}})};
    const pipeline inner = make({.retry = {.backoff = 0s}});
    std::atomic<duration> given{};
    const auto failing = [&](const attempt& current) {
        given = current.remaining();
        return std::make_error_code(std::errc::io_error);
    };
    const auto outer = make({.timeout = {.attempt = 2s}, .retry = {.backoff = 0s}}).try_call(idempotent, [&] {
        return pool.call(idempotent, [&] { return inner.call(idempotent, failing); });
    });
    EXPECT_FALSE(outer);
    EXPECT_EQ(given.load(), 2s);
    EXPECT_EQ(inner.status().counters.attempts, 3);
    EXPECT_TRUE(pool.drain(30s));
}

TEST_F(isolation, the_threads_of_a_drained_pool_have_ended_once_it_is_destroyed) {
    for (int round = 0; round < 100; ++round) {
        const auto kept = std::make_shared<int>();
        {
            const thread_pool pool{make({})};
            pool.call({}, [kept] {
                thread_local std::shared_ptr<int> copy;
                copy = kept;
            });
            ASSERT_TRUE(pool.drain(30s));
            ASSERT_EQ(kept.use_count(), 2);
        }
        ASSERT_EQ(kept.use_count(), 1);
    }
}

TEST_F(isolation, idle_threads_end_and_bad_options_are_refused) {
    const thread_pool pool{pipeline{"legacy"}, {.idle_for = 1ms}};
    pool.call({}, [] {});
    EXPECT_TRUE(net::eventually([&] { return pool.status().threads == 0; }));
    EXPECT_THROW((thread_pool{make({}), {.max_threads = 0}}), invalid_options);
}

}  // namespace
}  // namespace seawall
