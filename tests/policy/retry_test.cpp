#include <set>

#include <gtest/gtest.h>

#include "core/support.hpp"

namespace seawall {
namespace {

TEST(backoff, doubles_up_to_the_cap) {
    random_source random{1};
    const retry_options options{.backoff = 1s, .max_backoff = 5s, .jitter = jitter::none};
    std::vector<duration> delays;
    for (int retry = 1; retry <= 5; ++retry) delays.push_back(backoff_delay(options, retry, {}, random));
    EXPECT_EQ(delays, (std::vector<duration>{1s, 2s, 4s, 5s, 5s}));
}

TEST(backoff, listed_delays_are_exact_and_the_last_repeats) {
    random_source random{1};
    const retry_options options{.delays = {0s, 1s}};
    EXPECT_EQ(backoff_delay(options, 1, {}, random), 0s);
    EXPECT_EQ(backoff_delay(options, 2, {}, random), 1s);
    EXPECT_EQ(backoff_delay(options, 9, {}, random), 1s);
}

TEST(backoff, stays_within_the_cap_and_jittered_at_attempt_2000) {
    using bound = std::pair<jitter, duration>;
    for (const auto& [kind, least] :
         {bound{jitter::full, 0s}, bound{jitter::equal, 15s}, bound{jitter::decorrelated, 50ms}}) {
        random_source random{2};
        std::set<duration> seen;
        for (int i = 0; i < 200; ++i) seen.insert(backoff_delay({.jitter = kind}, 2000, 30s, random));
        EXPECT_EQ(seen.size(), 200U);
        EXPECT_GE(*seen.begin(), least);
        EXPECT_LT(*seen.begin(), least + 2s);
        EXPECT_LE(*seen.rbegin(), 30s);
        EXPECT_GT(*seen.rbegin(), 28s);
    }
}

TEST(retry_budget, allows_its_floor_plus_a_share_of_recent_calls) {
    retry_budget budget;
    for (int i = 0; i < 100; ++i) budget.record_call(t0);
    const auto spend = [&](instant now) {
        int retries = 0;
        while (budget.try_retry(now)) ++retries;
        return retries;
    };
    EXPECT_EQ(spend(t0), 30);
    EXPECT_EQ(spend(t0 + 9s), 0);
    EXPECT_EQ(spend(t0 + 10s), 10);
}

TEST(retry_budget, hedges_get_half_of_it) {
    retry_budget budget;
    int hedges = 0;
    while (budget.try_hedge(t0)) ++hedges;
    EXPECT_EQ(hedges, 5);
    EXPECT_TRUE(budget.try_retry(t0));
    EXPECT_EQ(budget.status(t0).spent, 6);
}

}  // namespace
}  // namespace seawall
