#include "engine/harness.hpp"

namespace seawall {
namespace {

pipeline_options three_endpoints(balance how, const retry_options& retry = no_retry) {
    return {.retry = retry,
            .breaker = {.enabled = off},
            .endpoints = {"a", "b", "c"},
            .balance = how,
            .eject = {.failures = 2}};
}

std::string runs(const rig& world, const outcome& how, int calls) {
    std::string tried;
    for (int i = 0; i < calls; ++i) tried += world.run(how);
    return tried;
}

TEST(endpoints, round_robin_takes_turns_and_failover_keeps_to_the_first) {
    EXPECT_EQ(runs(rig{three_endpoints(balance::round_robin)}, good, 5), "abcab");
    EXPECT_EQ(runs(rig{three_endpoints(balance::failover)}, good, 3), "aaa");
}

TEST(endpoints, least_loaded_avoids_a_busy_one) {
    rig it{three_endpoints(balance::least_loaded)};
    driven busy{it};
    EXPECT_EQ(busy.starts().endpoint, "a");
    EXPECT_EQ(runs(it, good, 4), "bcbc");
}

TEST(endpoints, retry_prefers_one_that_was_not_tried) {
    EXPECT_EQ(rig{three_endpoints(balance::failover, {.attempts = 4})}.run(broke), "abca");
}

TEST(endpoints, a_list_that_is_set_outlasts_the_options_and_may_leave_none) {
    rig it{three_endpoints(balance::round_robin)};
    it.guards.set_endpoints({{"a", false}, {"d"}, {"d", false}});
    it.guards.reconfigure(three_endpoints(balance::failover));
    EXPECT_EQ(runs(it, good, 2), "dd");
    it.guards.set_endpoints({});
    EXPECT_EQ(driven{it}.fails().reason, reason::no_endpoint);
}

TEST(endpoints, an_ejection_outlasts_a_new_list_unless_it_would_leave_too_few) {
    rig it{three_endpoints(balance::failover)};
    EXPECT_EQ(runs(it, broke, 2), "aa");
    it.guards.set_endpoints({{"a"}, {"d"}});
    EXPECT_EQ(it.run(good), "d");
    it.guards.set_endpoints({{"a"}, {"d", false}});
    EXPECT_EQ(it.run(good), "a");
}

TEST(endpoints, slow_start_raises_a_newcomers_share_evenly) {
    for (const balance how : {balance::least_loaded, balance::round_robin, balance::failover}) {
        rig it{{.endpoints = {"a"}, .balance = how, .slow_start = 100s}};
        it.guards.set_endpoints({{"b"}, {"a"}});
        const double full_share = how == balance::failover ? 1000 : 500;
        for (const double weight : {0.1, 0.25, 0.5, 0.75, 1.0, 1.0}) {
            EXPECT_NEAR(static_cast<double>(std::ranges::count(runs(it, good, 1000), 'b')), weight * full_share, 2);
            it.clock.advance(25s);
        }
        it.guards.set_endpoints({{"c"}});
        EXPECT_EQ(runs(it, good, 3), "ccc");
    }
}

TEST(endpoints, those_that_start_together_share_alike_in_a_slow_start) {
    rig it{{.slow_start = 100s}};
    it.guards.set_endpoints({{"a"}});
    it.clock.advance(1s);
    it.guards.set_endpoints({{"a"}, {"b"}});
    EXPECT_EQ(runs(it, good, 4), "abab");
}

TEST(endpoints, failing_one_is_ejected_and_comes_back) {
    rig it{three_endpoints(balance::failover)};
    EXPECT_EQ(runs(it, broke, 2), "aa");
    EXPECT_EQ(it.run(good), "b");
    EXPECT_EQ(it.guards.status().endpoints.at(0).ejected_for, 10s);
    it.clock.advance(10s);
    EXPECT_EQ(it.run(good), "a");
    EXPECT_EQ(it.count(event_kind::endpoint_restored), 1);
}

TEST(endpoints, ejection_cap_counts_the_one_about_to_be_ejected) {
    const rig it{three_endpoints(balance::round_robin)};
    runs(it, broke, 30);
    EXPECT_EQ(it.count(event_kind::endpoint_ejected), 1);
    EXPECT_EQ(runs(rig{{.retry = no_retry, .endpoints = {"a"}}}, broke, 7), "aaaaaaa");
}

TEST(endpoints, drained_one_finishes_its_attempt_and_stays_out_through_a_reload) {
    rig it{three_endpoints(balance::failover, {.attempts = 3})};
    driven busy{it};
    EXPECT_EQ(busy.starts().endpoint, "a");
    ASSERT_TRUE(it.guards.drain_endpoint("a", on));
    EXPECT_EQ(it.guards.status().endpoints.at(0).in_flight, 1);
    it.guards.reconfigure(it.guards.options());
    EXPECT_EQ(it.run(broke), "bcb");
    ASSERT_TRUE(it.guards.drain_endpoint("a", off));
    EXPECT_EQ(it.run(good), "a");
}

TEST(endpoints, draining_leaves_enough_for_a_call) {
    const rig it{three_endpoints(balance::failover)};
    EXPECT_FALSE(it.guards.drain_endpoint("d", on));
    EXPECT_EQ(runs(it, broke, 2), "aa");
    EXPECT_TRUE(it.guards.drain_endpoint("b", on) && it.guards.drain_endpoint("c", on));
    EXPECT_FALSE(it.guards.drain_endpoint("a", on));
    EXPECT_EQ(runs(it, broke, 4), "aaaa");

    const rig voting{{.quorum = 2, .endpoints = {"a", "b", "c"}}};
    EXPECT_TRUE(voting.guards.drain_endpoint("a", on));
    EXPECT_FALSE(voting.guards.drain_endpoint("b", on));
}

TEST(endpoints, with_all_ejected_a_call_is_refused) {
    rig it{{.retry = no_retry, .endpoints = {"a"}, .eject = {.failures = 1, .at_most = 1}}};
    it.run(broke);
    EXPECT_EQ(driven{it}.fails().reason, reason::no_endpoint);
    EXPECT_EQ(it.in_flight(), 0);
}

TEST(endpoints, hung_one_is_ejected_though_its_callers_all_give_up) {
    rig it{three_endpoints(balance::failover)};
    for (int i = 0; i < 2; ++i) {
        driven call{it};
        call.starts();
        it.clock.advance(2s);
        call.cancel();
        call.aborts();
    }
    EXPECT_EQ(it.run(good), "b");
}

}  // namespace
}  // namespace seawall
