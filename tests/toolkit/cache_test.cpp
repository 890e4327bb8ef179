#include <atomic>

#include <seawall/cache.hpp>

#include "toolkit/support.hpp"

namespace seawall {
namespace {

struct caching : testing::Test {
    // Values count the loads. Keys that start with "slow" wait at the gate, as all do while `holding`.
    cache<int> make(const cache_options& options) {
        return {options,
                [this](const std::string& key, attempt& current) -> result<int> {
                    const int load = ++loads;
                    if ((holding || key.starts_with("slow")) && !held.pass(current)) return failure{};
                    if (down) throw std::runtime_error{"it is down"};
                    return load;
                },
                clock};
    }
    static bool settles(const cache<int>& values) {
        return eventually([&] { return values.status().refreshing == 0; });
    }

    manual_clock clock{manual_clock::waits::block};
    std::atomic<int> loads = 0;
    std::atomic<bool> down = false;
    std::atomic<bool> holding = false;
    gate held;
};

TEST_F(caching, a_value_is_served_until_it_expires) {
    auto values = make({.fresh_for = 10s});
    EXPECT_EQ(values.get("a")->value, 1);
    clock.advance(10s - 1ns);
    const auto hit = values.get("a").value();
    EXPECT_EQ(hit.value, 1);
    EXPECT_EQ(hit.age, 10s - 1ns);
    EXPECT_FALSE(hit.stale);
    clock.advance(1ns);
    EXPECT_EQ(values.get("a")->value, 2);
    EXPECT_EQ(values.status().hits, 1U);
    EXPECT_EQ(values.status().misses, 2U);
}

TEST_F(caching, the_least_recently_used_goes_first) {
    auto values = make({.max_entries = 2});
    for (const char* key : {"a", "b", "a", "c"}) ASSERT_TRUE(values.get(key));
    EXPECT_EQ(values.status().entries, 2);
    EXPECT_EQ(values.status().evictions, 1U);
    EXPECT_EQ(values.get("a")->value, 1);
    EXPECT_EQ(values.get("b")->value, 4);
}

TEST_F(caching, expired_entries_are_reclaimed_before_it_is_full) {
    auto values = make({.fresh_for = 1s});
    for (const char* key : {"a", "b", "c"}) ASSERT_TRUE(values.get(key));
    clock.advance(1s);
    ASSERT_TRUE(values.get("d"));
    EXPECT_EQ(values.status().entries, 1);
}

TEST_F(caching, a_stale_value_covers_an_error_for_a_while) {
    auto values = make({.fresh_for = 10s, .stale_if_error = 1min});
    ASSERT_TRUE(values.get("a"));
    down = true;
    clock.advance(69s);
    const auto old = values.get("a").value();
    EXPECT_EQ(old.value, 1);
    EXPECT_TRUE(old.stale);
    clock.advance(1s);
    EXPECT_THAT(values.get("a").error().message(), HasSubstr("it is down"));
}

TEST_F(caching, a_stale_value_covers_a_load_that_outlasts_the_deadline) {
    auto values = make({.fresh_for = 10s, .stale_if_error = 1min});
    ASSERT_TRUE(values.get("a"));
    clock.advance(10s);
    holding = true;
    auto late = meanwhile([&] { return values.get("a", {.deadline = clock.now() + 1s}); });
    held.await_arrivals(1);
    clock.advance(1s);
    EXPECT_TRUE(late.get().value().stale);
}

TEST_F(caching, failures_are_not_stored) {
    auto values = make({});
    down = true;
    EXPECT_FALSE(values.get("a"));
    down = false;
    EXPECT_EQ(values.get("a")->value, 2);
}

TEST_F(caching, a_stale_value_is_served_at_once_while_one_refresh_runs) {
    auto values = make({.fresh_for = 10s, .stale_while_refresh = 5s});
    ASSERT_TRUE(values.get("a"));
    clock.advance(10s);
    holding = true;
    for (int i = 0; i < 5; ++i) EXPECT_TRUE(values.get("a")->stale);
    held.open();
    ASSERT_TRUE(settles(values));
    EXPECT_EQ(values.get("a")->value, 2);
    EXPECT_EQ(loads, 2);
}

TEST_F(caching, a_refresh_that_hangs_is_stopped_and_the_next_hit_asks_again) {
    auto values = make({.fresh_for = 10s, .stale_while_refresh = 1h, .refresh_timeout = 5s});
    ASSERT_TRUE(values.get("a"));
    clock.advance(10s);
    holding = true;
    ASSERT_TRUE(values.get("a"));
    held.await_arrivals(1);
    clock.advance(5s);
    ASSERT_TRUE(settles(values));
    holding = false;
    EXPECT_EQ(values.get("a")->value, 1);
    ASSERT_TRUE(settles(values));
    EXPECT_EQ(values.get("a")->value, 3);
}

TEST_F(caching, destroying_it_stops_a_refresh) {
    {
        auto values = make({.fresh_for = 1s, .stale_while_refresh = 1h});
        ASSERT_TRUE(values.get("a"));
        clock.advance(1s);
        holding = true;
        ASSERT_TRUE(values.get("a"));
        held.await_arrivals(1);
    }
    EXPECT_EQ(loads, 2);
}

TEST_F(caching, a_slow_load_blocks_no_other_key_and_is_shared_by_its_own) {
    auto values = make({});
    auto first = meanwhile([&] { return values.get("slow"); });
    held.await_arrivals(1);
    auto second = meanwhile([&] { return values.get("slow"); });
    clock.await_sleepers(1);
    EXPECT_EQ(values.get("quick")->value, 2);
    held.open();
    EXPECT_EQ(first.get()->value, 1);
    EXPECT_EQ(second.get()->value, 1);
}

TEST_F(caching, a_load_from_before_an_invalidation_is_neither_joined_nor_stored) {
    auto values = make({});
    holding = true;
    auto early = meanwhile([&] { return values.get("a"); });
    held.await_arrivals(1);
    values.invalidate("a");
    holding = false;
    EXPECT_EQ(values.get("a")->value, 2);
    held.open();
    EXPECT_EQ(early.get()->value, 1);
    EXPECT_EQ(values.get("a")->value, 2);
}

TEST_F(caching, a_reader_never_sees_less_than_was_written_before_the_invalidation) {
    std::atomic<int> truth = 0;
    cache<int> values{
        {.fresh_for = 1ms, .stale_while_refresh = 1h}, [&](const std::string&) { return truth.load(); }, clock};
    race(6, [&](int) {
        for (int i = 0; i < 300; ++i) {
            const int written = ++truth;
            values.invalidate("a");
            clock.advance(1ms);
            ASSERT_GE(values.get("a")->value, written);
        }
    });
}

TEST_F(caching, bad_options_are_refused_by_name) {
    EXPECT_EQ(complaint_of([&] { make({.max_entries = 0}); }), "max_entries must be at least 1");
    EXPECT_EQ(complaint_of([&] { make({.fresh_for = -1s}); }), "fresh_for must not be negative");
}

}  // namespace
}  // namespace seawall
