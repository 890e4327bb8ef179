#include <atomic>
#include <memory>
#include <stdexcept>
#include <system_error>

#include <gmock/gmock.h>

#include "engine/harness.hpp"

namespace seawall {
namespace {

const std::error_code reset = std::make_error_code(std::errc::connection_reset);

struct foreign_expected {
    using value_type = int;
    [[nodiscard]] bool has_value() const { return problem.empty(); }
    [[nodiscard]] const std::string& error() const { return problem; }
    int& operator*() { return value; }
    const int& operator*() const { return value; }

    int value = 0;
    std::string problem{};
};

TEST(blocking_call, returns_values_of_any_kind) {
    const rig it;
    EXPECT_EQ(*it.guards.call([] { return std::make_unique<int>(7); }), 7);
    EXPECT_EQ(**it.guards.try_call([] { return std::make_unique<int>(7); }), 7);
    EXPECT_TRUE(it.guards.try_call([] {}));
    EXPECT_TRUE(it.guards.try_call([] { return std::error_code{}; }));
    EXPECT_EQ(it.guards.try_call([] { return foreign_expected{.value = 3}; }).value(), 3);
    EXPECT_EQ(it.guards.try_call([] { return result<int>{4}; }).value(), 4);
    EXPECT_EQ(it.guards.status().counters.delivered, 6U);
}

TEST(blocking_call, named_result_has_fallbacks_too) {
    const rig it;
    const auto up = it.guards.try_call([] { return std::string{"up"}; });
    const auto down = it.guards.try_call([]() -> std::string { throw std::runtime_error{"down"}; });
    const auto stale = [](const failure&) { return "stale"; };
    EXPECT_EQ(up.value_or("stale"), "up");
    EXPECT_EQ(up.or_else(stale), "up");
    EXPECT_EQ(down.value_or("stale"), "stale");
    EXPECT_EQ(down.or_else(stale), "stale");
}

TEST(blocking_call, retries_until_it_succeeds) {
    const rig it{{.retry = steady_retry}};
    const auto third_time_lucky = [](attempt& a) { return a.number() < 3 ? throw std::runtime_error{"down"} : "up"; };
    EXPECT_STREQ(it.guards.call(idempotent, third_time_lucky), "up");
    EXPECT_EQ(it.elapsed(), 3s);
}

TEST(blocking_call, hands_back_the_functions_own_error) {
    const rig it;
    EXPECT_THROW(it.guards.call(idempotent, [] { throw std::domain_error{"mine"}; }), std::domain_error);
    EXPECT_THROW(it.guards.call([] { throw 7; }), int);
    EXPECT_EQ(it.guards.call([] { return reset; }), reset);
    EXPECT_EQ(it.guards.try_call([] { return reset; }).error().error, reset);
    const auto foreign = it.guards.try_call(idempotent, [] { return foreign_expected{.problem = "no"}; });
    EXPECT_EQ(foreign.error().attempts, 3);
    EXPECT_EQ(foreign.error().returned<foreign_expected>()->problem, "no");
}

TEST(blocking_call, refusal_throws_from_call_and_is_a_value_from_try_call) {
    const rig it;
    it.guards.breaker().force_open(it.now());
    EXPECT_THAT([&] { it.guards.call([] { ADD_FAILURE(); }); }, testing::ThrowsMessage<refused>("bank: breaker_open"));
    EXPECT_EQ(it.guards.try_call([] { return 1; }).error().retry_after, 10s);
}

TEST(blocking_call, fallbacks_chain_until_one_answers) {
    const rig it;
    const auto down = [] { return result<int>{failure{}}; };
    const auto also_down = [&](const failure&) { return it.guards.try_call(down); };
    EXPECT_EQ(it.guards.try_call(down).or_else(also_down).or_else([](const failure&) { return 9; }), 9);
    EXPECT_EQ(it.guards.try_call([] { return 1; }).or_else([](const failure&) { return 9; }), 1);
}

TEST(blocking_call, classifier_judges_values_and_exceptions) {
    const rig it{{.breaker = {.failures = 1}}};
    const auto not_found = it.guards.try_call(
        idempotent, [] { throw std::out_of_range{"404"}; }, [](const std::exception&) { return good; });
    EXPECT_EQ(not_found.error().message(), "failed: 404");
    EXPECT_EQ(it.guards.try_call(
                           idempotent, [] { return reset; }, [](std::error_code) { return good; })
                  .error()
                  .error,
              reset);
    EXPECT_EQ(it.breaker().state, breaker_state::closed);
    const auto busy = it.guards.try_call(idempotent, [] { return 503; }, [](int) { return broke; });
    EXPECT_EQ(*busy.error().returned<int>(), 503);
    EXPECT_EQ(it.breaker().state, breaker_state::open);
}

TEST(blocking_call, error_thrown_after_the_deadline_can_still_be_seen) {
    rig it;
    const auto late = [&] {
        it.clock.advance(1min);
        throw std::domain_error{"unrelated"};
    };
    const failure why = it.guards.try_call(late).error();
    EXPECT_EQ(why.reason, reason::timeout);
    EXPECT_THROW(std::rethrow_exception(why.exception), std::domain_error);
    EXPECT_THAT([&] { it.guards.call(late); }, testing::ThrowsMessage<refused>("bank: timeout: unrelated"));
}

TEST(blocking_call, late_success_is_delivered_but_scored_as_a_timeout) {
    rig it;
    EXPECT_TRUE(it.guards.try_call([&] { it.clock.advance(1min); }));
    EXPECT_EQ(it.breaker().failures, 1);
}

TEST(blocking_call, stop_token_fires_at_the_deadline_and_remaining_ms_is_never_zero) {
    rig it{{.timeout = {.attempt = 2s}}};
    it.guards.call([&](attempt& a) {
        const std::stop_token stop = a.stop_token();
        it.clock.advance(2s - 1ns);
        EXPECT_FALSE(stop.stop_requested() || a.stop_requested());
        it.clock.advance(1ns);
        EXPECT_TRUE(stop.stop_requested() && a.stop_requested());
        EXPECT_EQ(a.remaining_ms(), 1);
    });
}

TEST(blocking_call, cancellation_reaches_the_function_and_is_neutral) {
    const rig it;
    const std::stop_source caller;
    const auto interrupted = it.guards.try_call({.idempotent = true, .stop = caller.get_token()}, [&](attempt& a) {
        const std::stop_token stop = a.stop_token();
        caller.request_stop();
        return stop.stop_requested() ? reset : std::error_code{};
    });
    EXPECT_EQ(interrupted.error().reason, reason::cancelled);
    EXPECT_EQ(interrupted.error().attempts, 1);
    EXPECT_EQ(it.guards.try_call({.stop = caller.get_token()}, [] {}).error().attempts, 0);
    EXPECT_EQ(it.breaker().calls, 0);
}

TEST(blocking_call, cancellation_ends_a_backoff_on_another_thread) {
    manual_clock clock{manual_clock::waits::block};
    const pipeline bank{"bank", {.retry = steady_retry}, {.clock = &clock}};
    const std::jthread caller{[&](const std::stop_token& stop) {
        const failure why = bank.try_call({.idempotent = true, .stop = stop}, [] { return reset; }).error();
        EXPECT_EQ(why.reason, reason::cancelled);
        EXPECT_EQ(why.attempts, 1);
    }};
    clock.await_sleepers(1);
}

TEST(nested_call, inherits_the_deadline_and_cancellation) {
    rig outer{{.timeout = {.attempt = 2s}}};
    const pipeline inner{"inner", {}, {.clock = &outer.clock}};
    const std::stop_source caller;
    outer.guards.call({.stop = caller.get_token()}, [&] {
        inner.call([&](attempt& a) {
            EXPECT_EQ(a.remaining(), 2s);
            const std::stop_token stop = a.stop_token();
            caller.request_stop();
            EXPECT_TRUE(stop.stop_requested());
        });
        EXPECT_EQ(inner.try_call([] {}).error().reason, reason::cancelled);
    });
    EXPECT_EQ(inner.call([](attempt& a) { return a.remaining(); }), 60s);
}

TEST(nested_call, retries_happen_at_one_layer) {
    rig outer;
    const auto attempts_with = [&](const retry_options& inner_retry) {
        const pipeline inner{"inner", {.retry = inner_retry}, {.clock = &outer.clock}};
        (void)outer.guards.try_call(idempotent,
                                    [&] { inner.call(idempotent, [] { throw std::runtime_error{"down"}; }); });
        return inner.status().counters.attempts;
    };
    EXPECT_EQ(attempts_with({.attempts = 4}), 4U);
    EXPECT_EQ(attempts_with(no_retry), 3U);
}

TEST(nested_call, inner_refusal_is_neutral_and_keeps_its_reason) {
    rig outer;
    const pipeline inner{"inner", {}, {.clock = &outer.clock}};
    inner.breaker().force_open(outer.now());
    const failure why = outer.guards.try_call(idempotent, [&] { return inner.try_call([] {}); }).error();
    EXPECT_EQ(why.reason, reason::breaker_open);
    EXPECT_EQ(why.attempts, 1);
    EXPECT_EQ(outer.breaker().calls, 0);
}

TEST(listening, hears_every_guard_action_and_cannot_harm_the_call) {
    manual_clock clock;
    std::vector<std::string> heard;
    const auto listen = [&](const event& happened) {
        heard.push_back(describe(happened));
        throw std::runtime_error{"listener"};
    };
    const pipeline bank{"bank",
                        {.retry = {.attempts = 2, .delays = {1s}}, .breaker = {.failures = 1}},
                        {.clock = &clock, .on_event = listen}};
    for (int i = 0; i < 2; ++i) EXPECT_FALSE(bank.try_call(idempotent, [] { return reset; }));
    EXPECT_THAT(heard, testing::ElementsAre("bank: retrying in 1 s as attempt 2 (failed): Connection reset by peer",
                                            "bank: opened after 1 failure in a row; next probe in 10 s",
                                            "bank: call failed after 2 attempts (failed): Connection reset by peer",
                                            "bank: attempt 1 refused (breaker_open)",
                                            "bank: call failed after 0 attempts (breaker_open)"));
}

TEST(threads, share_a_pipeline_within_its_limits_while_it_is_reconfigured) {
    pipeline_options options{.timeout = {.attempt = 1h, .total = 1h},
                             .retry = {.backoff = 0s},
                             .breaker = {.failures = 4, .open_for = 1us},
                             .bulkhead = {.concurrent = 2, .wait = 1h},
                             .rate = {1'000'000, 1s},
                             .endpoints = {"a", "b"}};
    const pipeline bank{"bank", options};
    std::atomic<int> inside = 0;
    std::atomic<bool> exceeded = false;
    race(6, [&](int index) {
        random_source random{static_cast<std::uint64_t>(index)};
        for (int i = 0; i < 400; ++i) {
            if (index == 0) {
                options.throttle.enabled = random.chance(0.5) ? on : off;
                bank.reconfigure(options);
            }
            (void)bank.try_call(idempotent, [&](attempt& a) {
                if (++inside > 2 || a.stop_token().stop_requested()) exceeded = true;
                --inside;
                return random.chance(0.3) ? reset : std::error_code{};
            });
        }
    });
    const pipeline_status status = bank.status();
    EXPECT_FALSE(exceeded);
    EXPECT_EQ(status.bulkhead.in_flight + status.endpoints[0].in_flight + status.endpoints[1].in_flight, 0);
    EXPECT_EQ(status.counters.delivered + status.counters.of(event_kind::call_failed), 2400U);
}

}  // namespace
}  // namespace seawall
