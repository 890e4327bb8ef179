#include "engine/harness.hpp"

namespace seawall {
namespace {

TEST(retrying, backs_off_without_a_slot_and_stops_at_the_attempt_cap) {
    rig it{{.retry = steady_retry}};
    driven call{it};
    for (const duration backoff : {1s, 2s}) {
        call.close(call.starts().attempt, broke);
        EXPECT_EQ(it.in_flight(), 0);
        EXPECT_EQ(call.sleeps(), backoff);
    }
    call.close(call.starts().attempt, broke);
    const step end = call.fails();
    EXPECT_EQ(end.reason, reason::failed);
    EXPECT_EQ(end.attempt, 3);
    EXPECT_TRUE(end.retried);
    EXPECT_EQ(it.breaker().failures, 1) << "one bad request is one failure";
}

TEST(retrying, repeats_only_what_is_safe) {
    const rig it{{.breaker = {.enabled = off}, .endpoints = {"x"}}};
    EXPECT_EQ(it.run(broke, {}), "x");
    EXPECT_EQ(it.run(unsent, {}), "xxx");
    EXPECT_EQ(it.run(broke, {.keyed = true}), "xxx");
    EXPECT_EQ(it.run(broke, {.idempotent = true, .once = true}), "x");
    EXPECT_EQ(it.run({.verdict = verdict::failure}), "x");
    EXPECT_EQ(it.run({.verdict = verdict::failure, .retry = true, .retried = true}), "x");
    EXPECT_FALSE(may_repeat({.keyed = true}, true, repeat_to::other_dependency));
}

TEST(retrying, request_that_can_no_longer_be_replayed_is_not_repeated) {
    rig it;
    driven call{it};
    call.starts();
    call.state.forbid_repeats();
    call.close(1, broke);
    EXPECT_TRUE(call.fails().sent);
}

TEST(retrying, follows_the_servers_hint_unless_it_is_too_long) {
    rig it{{.retry = {.max_backoff = 10s}}};
    driven patient{it};
    patient.close(patient.starts().attempt, {.verdict = verdict::neutral, .retry = true, .retry_after = 7s});
    EXPECT_EQ(patient.sleeps(), 7s);
    patient.close(patient.starts().attempt,
                  {.verdict = verdict::neutral, .retry = true, .retry_after = duration::max()});
    EXPECT_EQ(patient.fails().retry_after, duration::max());
    EXPECT_EQ(it.breaker().calls, 0);
}

TEST(retrying, backoff_that_leaves_no_time_is_not_slept) {
    const rig it{{.timeout = {.total = 3s}, .retry = steady_retry, .endpoints = {"x"}}};
    EXPECT_EQ(it.run(broke), "xx");
    EXPECT_EQ(it.elapsed(), 1s);
}

TEST(retrying, budget_holds_an_outage_to_a_fifth_more_load) {
    const rig it{{.retry = {.backoff = 0s}, .breaker = {.enabled = off}}};
    for (int i = 0; i < 1000; ++i) it.run(broke);
    EXPECT_EQ(it.guards.status().counters.attempts, 1210U);
    EXPECT_GT(it.count(event_kind::retry_denied), 0);
}

TEST(retrying, failure_that_the_budget_would_not_retry_is_marked) {
    rig it{{.retry = {.budget = 0, .budget_floor = 0}}};
    driven call{it};
    call.close(call.starts().attempt, broke);
    EXPECT_TRUE(call.fails().retried);
}

TEST(retrying, conflict_is_retried_without_counting_against_the_breaker) {
    const rig it{{.breaker = {.failures = 1}, .endpoints = {"x"}}};
    EXPECT_EQ(it.run({.retry = true}), "xxx");
    EXPECT_EQ(it.breaker().state, breaker_state::closed);
}

TEST(retrying, breaker_is_asked_again_and_the_dependencys_error_stands) {
    rig it{{.retry = steady_retry}};
    driven call{it};
    call.close(call.starts().attempt, broke);
    call.sleeps();
    it.guards.breaker().force_open(it.now());
    const step end = call.fails();
    EXPECT_EQ(end.reason, reason::failed);
    EXPECT_EQ(end.attempt, 1);
}

TEST(retrying, probe_is_a_single_attempt) {
    rig it{{.retry = {.backoff = 0s}, .breaker = {.failures = 1}, .endpoints = {"x"}}};
    EXPECT_EQ(it.run(broke), "xxx");
    EXPECT_EQ(it.run(broke), "");
    it.clock.advance(10s);
    EXPECT_EQ(it.run(broke), "x");
}

TEST(retrying, failed_answer_is_dropped_for_a_retry_but_kept_when_it_is_the_last) {
    rig it{{.retry = {.attempts = 2, .backoff = 0s}}};
    driven call{it};
    call.answer(call.starts().attempt, broke);
    EXPECT_EQ(call.aborts(), 1);
    call.answer(call.starts().attempt, broke);
    EXPECT_EQ(call.fails().attempt, 2);
    EXPECT_EQ(it.in_flight(), 1);
    call.close(2, good);
    EXPECT_EQ(it.in_flight(), 0);
    EXPECT_EQ(it.breaker().failures, 1);
}

TEST(retrying, cancelled_during_backoff_starts_nothing) {
    rig it{{.retry = steady_retry}};
    driven call{it};
    call.close(call.starts().attempt, broke);
    call.sleeps();
    call.cancel();
    EXPECT_EQ(call.fails().reason, reason::cancelled);
    EXPECT_EQ(call.state.attempts(), 1);
}

TEST(retrying, is_called_off_when_repeats_are_forbidden_during_the_backoff) {
    rig it{{.retry = steady_retry}};
    driven call{it};
    call.close(call.starts().attempt, broke);
    call.sleeps();
    call.state.forbid_repeats();
    EXPECT_EQ(call.fails().reason, reason::failed);
}

TEST(retrying, that_becomes_the_probe_is_not_judged_by_the_attempt_before_it) {
    rig it{{.retry = steady_retry, .breaker = {.failures = 1, .open_for = 1s}}};
    driven call{it};
    call.close(call.starts().attempt, broke);
    call.waits();
    it.run(broke, {});
    call.sleeps();
    call.starts();
    call.cancel();
    EXPECT_EQ(it.breaker().state, breaker_state::half_open);
}

}  // namespace
}  // namespace seawall
