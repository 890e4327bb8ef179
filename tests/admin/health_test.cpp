// Health follows what callers get: how soon trouble shows, and what is no trouble.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "admin/played_sidecar.hpp"

namespace seawall::admin {
namespace {

class what_callers_get : public testing::Test {
protected:
    // How long it takes for the health to be this bad, or the whole of `most`.
    duration time_until(health level, duration most = 20s) {
        const duration began = played.elapsed();
        while (played.elapsed() - began < most && played.level() < level) played.run(250ms);
        return played.elapsed() - began;
    }

    void expect_calm_for(duration length) {
        EXPECT_EQ(time_until(health::degraded, length), length) << played.headline();
    }

    std::vector<std::string> timeline() {
        std::vector<std::string> texts;
        for (const telemetry::entry& each : played.journal.since(0)) texts.push_back(each.text);
        return texts;
    }

    played_sidecar played{R"(
dependencies:
  bank: {endpoints: "http://127.0.0.1:1"}
  plain: {endpoints: "http://127.0.0.1:2", breaker: false, bulkhead: false}
  narrow: {endpoints: "http://127.0.0.1:3", bulkhead: {concurrent: 2, queue: 1000, wait: 1m}}
routes:
  - {prefix: /pay, to: bank}
  - {prefix: /a, to: plain}
  - {prefix: /b, to: plain}
  - {prefix: /feed, to: bank, stream: true}
  - {prefix: /narrow, to: narrow})"};
};

TEST_F(what_callers_get, a_hang_that_callers_leave_after_500_ms_is_failing_within_3_s) {
    played.callers = {{.route = 1, .patience = 500ms}};
    expect_calm_for(20s);
    played.services[1].hangs = 1;
    EXPECT_LE(time_until(health::failing), 3s);
    EXPECT_EQ(played.headline(), "plain is not answering");
    EXPECT_THAT(callers_text(played.concerns().at(0)), testing::HasSubstr("gave up waiting"));
}

TEST_F(what_callers_get, a_hang_is_seen_even_if_callers_leave_after_50_ms) {
    played.callers = {{.route = 0, .patience = 50ms}};
    expect_calm_for(20s);
    played.services[0].hangs = 1;
    EXPECT_LE(time_until(health::failing), 3s);
}

TEST_F(what_callers_get, a_hang_that_callers_wait_out_is_failing_within_3_s_and_stays_so) {
    played.callers = {{.route = 1}};
    expect_calm_for(20s);
    played.services[1].hangs = 1;
    EXPECT_LE(time_until(health::failing), 3s);
    // They are all stuck, as a pool of workers would be, so nothing more comes or ends.
    played.callers.clear();
    played.run(40s);
    EXPECT_EQ(played.level(), health::failing);
    EXPECT_EQ(played.headline(), "plain is not answering");
}

TEST_F(what_callers_get, a_hang_from_the_start_is_a_concern_within_3_s) {
    played.callers = {{.route = 0}};
    played.services[0].hangs = 1;
    EXPECT_LE(time_until(health::degraded), 3s);
    EXPECT_EQ(played.headline(), "bank has not answered some calls yet");
}

TEST_F(what_callers_get, a_few_calls_that_hang_are_a_pile_and_no_outage) {
    played.callers = {{.route = 1, .rate = 100}};
    played.run(10s);
    played.services[1].hangs = 0.02;
    EXPECT_EQ(time_until(health::failing, 50s), 50s);
    EXPECT_EQ(played.headline(), "plain leaves calls unanswered");
}

TEST_F(what_callers_get, long_polls_beside_quick_calls_are_no_trouble_and_hide_no_hang) {
    played.callers = {{.route = 1}, {.route = 1, .kind = "GET /poll", .rate = 10, .takes = 30s}};
    EXPECT_EQ(time_until(health::failing, 31s), 31s);
    // Some close the page before their poll is answered.
    played.callers.push_back({.route = 1, .kind = "GET /poll", .rate = 10, .takes = 30s, .patience = 12s});
    expect_calm_for(60s);
    played.services[1].hangs = 1;
    EXPECT_LE(time_until(health::degraded), 3s);
}

TEST_F(what_callers_get, a_route_for_streams_may_be_slow_from_the_start) {
    played.callers = {{.route = 3, .rate = 2, .takes = 25s}};
    expect_calm_for(60s);
}

TEST_F(what_callers_get, a_slow_service_is_healthy_until_it_is_slower_than_itself) {
    played.callers = {{.route = 1, .takes = 4s}};
    played.run(5s);
    expect_calm_for(60s);
    played.services[1].hangs = 1;
    EXPECT_LE(time_until(health::failing), 8s);
}

TEST_F(what_callers_get, an_impatient_caller_is_no_trouble_while_others_are_served) {
    played.callers = {{.route = 1, .rate = 10, .takes = 500ms}};
    played.run(3s);
    played.callers.push_back({.route = 1, .rate = 30, .takes = 500ms, .patience = 300ms});
    expect_calm_for(30s);
}

TEST_F(what_callers_get, callers_who_leave_a_service_that_has_turned_slow_are_not_impatient) {
    played.callers = {{.route = 1, .rate = 10}, {.route = 1, .rate = 30, .patience = 1s}};
    played.run(10s);
    for (played_callers& each : played.callers) each.takes = 5s;
    played.run(2min);
    EXPECT_EQ(played.level(), health::failing);
}

TEST_F(what_callers_get, callers_who_give_up_waiting_for_a_slot_are_told_from_a_hang) {
    played.callers = {{.route = 4, .rate = 5, .takes = 100ms, .patience = 2s}};
    expect_calm_for(10s);
    played.callers[0].rate = 80;
    played.run(3s);
    EXPECT_EQ(played.headline(), "narrow answers too slowly for its traffic");
}

TEST_F(what_callers_get, on_a_quiet_route_one_failure_is_nothing_and_three_in_a_row_are_an_outage) {
    played.callers = {{.route = 1, .rate = 1.0 / 20}};
    played.services[1].errors = 1;
    expect_calm_for(59s);
    played.run(2s);
    EXPECT_EQ(played.level(), health::failing);
}

TEST_F(what_callers_get, a_few_strays_are_no_trouble_but_traffic_that_matches_no_route_is) {
    played.callers = {{.rate = 4}, {.route = 0}};
    expect_calm_for(30s);
    played.callers.pop_back();
    EXPECT_LE(time_until(health::failing), 3s);
    EXPECT_EQ(played.headline(), "Requests match no route");
}

TEST_F(what_callers_get, an_outage_that_no_guard_acts_on_is_in_the_timeline) {
    played.callers = {{.route = 0}, {.route = 1}, {.route = 2}};
    played.run(20s);
    played.services[1].errors = 1;
    played.run(11s);
    played.services[1].errors = 0;
    played.run(20s);
    EXPECT_THAT(timeline(),
                testing::ElementsAre(testing::StartsWith("routes /a, /b: failing ("),
                                     testing::MatchesRegex("routes /a, /b: recovered after about 1[01] s")));
    EXPECT_EQ(played.level(), health::healthy);
}

TEST_F(what_callers_get, a_dead_service_is_never_said_to_serve_its_other_calls) {
    played.callers = {{.route = 0, .kind = "GET /often"}, {.route = 0, .kind = "GET /seldom", .rate = 0.2}};
    played.run(5250ms);
    played.callers.pop_back();
    played.services[0].errors = 1;
    played.run(4s);
    ASSERT_EQ(played.guards[0].status().breaker.state, breaker_state::closed);
    EXPECT_EQ(played.headline(), "bank is failing");
    EXPECT_THAT(played.concerns().at(0).doing, testing::StartsWith("No call succeeds."));
}

TEST(a_callers_wait, counts_a_body_that_stops_but_neither_a_stream_nor_its_turn_at_a_limit) {
    using enum proxy::awaiting::thing;
    const auto after_waiting_for = [](proxy::awaiting::thing what, bool leaves) {
        proxy::request_tally tally;
        proxy::usual_waits usual;
        proxy::caller_wait wait{tally, usual, false};
        if (what != own_turn) wait.answered(200, proxy::ending::relayed, 10ms, t0);
        wait.look({what, t0}, t0 + 5s);
        if (leaves) {
            wait.left({what, t0}, t0 + 5s);
            wait.end();
            tally.count_ending(proxy::ending::caller_left);
        }
        proxy::request_counts counts;
        tally.add_to(counts);
        return std::pair{traffic_of(counts).good(), traffic_of(counts).bad()};
    };
    for (const bool leaves : {false, true}) {
        EXPECT_THAT(after_waiting_for(body, leaves), testing::Pair(0, 1));
        EXPECT_THAT(after_waiting_for(nothing, leaves), testing::Pair(1, 0));
        EXPECT_THAT(after_waiting_for(own_turn, leaves), testing::Pair(0, 0));
    }
}

TEST(a_callers_wait, a_download_that_is_paused_and_then_cancelled_was_served) {
    proxy::request_tally tally;
    proxy::usual_waits usual;
    proxy::caller_wait wait{tally, usual, false};
    wait.answered(200, proxy::ending::relayed, 10ms, t0);
    wait.look({proxy::awaiting::thing::nothing, t0}, t0 + 5s);
    wait.left({proxy::awaiting::thing::body, t0}, t0 + 5s);
    wait.end();
    tally.count_ending(proxy::ending::caller_left);
    proxy::request_counts counts;
    tally.add_to(counts);
    EXPECT_EQ(traffic_of(counts).bad(), 0);
}

TEST(many_dependencies, that_fail_alike_are_one_concern_even_if_each_is_seldom_called) {
    std::string dependencies;
    std::string routes;
    for (int number = 0; number < 40; ++number) {
        dependencies += fmt::format("  d{}: {{endpoints: 'http://127.0.0.1:1'}}\n", number);
        routes += fmt::format("  - {{prefix: /{0}, to: d{0}}}\n", number);
    }
    played_sidecar played{"dependencies:\n" + dependencies + "routes:\n" + routes};
    for (std::size_t number = 0; number < 40; ++number) {
        played.callers.push_back({.route = number, .rate = 0.2});
        played.services[number].errors = 1;
    }
    played.run(6s);
    EXPECT_EQ(played.level(), health::failing);
    const std::vector<concern> merged = merge_alike(played.concerns());
    ASSERT_EQ(merged.size(), 1);
    EXPECT_EQ(merged[0].what, "40 routes get errors");
    EXPECT_EQ(merged[0].also_for.size(), 39);
}

}  // namespace
}  // namespace seawall::admin
