// What a pipeline is told once: what a failure is, and how long to back off. And what its events say of a cause.
#include <cmath>
#include <limits>
#include <stdexcept>

#include <gmock/gmock.h>

#include <seawall/failover.hpp>
#include <seawall/thread_pool.hpp>

#include "engine/harness.hpp"

namespace seawall {
namespace {

struct http_answer {
    int status = 200;
};

outcome by_status(const http_answer& answer) {
    return classify_http(answer.status);
}

struct told_once : testing::Test {
    pipeline make(classifier judge, const pipeline_options& options = {.retry = steady_retry}) {
        return pipeline{"bank",
                        options,
                        {.clock = &clock,
                         .on_event = [this](const event& happened) { heard.push_back(describe(happened)); },
                         .classifier = std::move(judge)}};
    }

    // The time that a call of three failed attempts spends backing off.
    duration backing_off(const backoff_function& backoff, const outcome& how = broke) {
        const retry_options retry{
            .backoff = 1s, .max_backoff = 10s, .jitter = jitter::none, .backoff_function = backoff};
        const instant began = clock.now();
        EXPECT_FALSE(make({}, {.retry = retry}).try_call(idempotent, [&] { return how; }));
        return clock.now() - began;
    }

    static http_answer busy() { return {503}; }
    static http_answer thrower() { throw std::out_of_range{"no such account"}; }

    manual_clock clock;
    std::vector<std::string> heard;
};

TEST_F(told_once, the_classifier_judges_a_call_that_names_none) {
    const pipeline bank = make(by_status);
    EXPECT_EQ(bank.try_call(idempotent, busy).error().attempts, 3);
    EXPECT_EQ(bank.call([] { return http_answer{404}; }).status, 404);
    EXPECT_EQ(bank.status().counters.delivered, 1);
}

TEST_F(told_once, a_failure_has_the_status_of_its_last_attempt) {
    const pipeline bank = make(by_status);
    EXPECT_EQ(bank.try_call(idempotent, busy).error().message(), "failed after 3 attempts: status 503");

    int attempts = 0;
    const auto then_throws = [&] { return ++attempts == 1 ? busy() : thrower(); };
    EXPECT_EQ(bank.try_call(idempotent, then_throws).error().status, 0);

    const pipeline backup = make(by_status, {.breaker = {.failures = 1}});
    ASSERT_FALSE(backup.try_call(busy));
    const auto both = failover{{make(by_status), backup}}.try_call(idempotent, [](std::size_t) { return busy(); });
    EXPECT_EQ(both.error().reason, reason::breaker_open);
    EXPECT_EQ(both.error().status, 503);
}

TEST_F(told_once, a_long_attempt_timeout_is_not_cut_short_by_the_default_total) {
    const auto time_given = [](attempt& current) { return current.remaining(); };
    EXPECT_EQ(make({}, {.timeout = {.attempt = 10min}}).call(time_given), 10min);
    EXPECT_EQ(make({}, {.timeout = {.attempt = 10min, .total = 1min}}).call(time_given), 1min);
    EXPECT_EQ(timeout_options{.attempt = 2s}.total, timeout_options{}.total);
}

TEST_F(told_once, the_calls_own_classifier_wins_for_what_it_takes) {
    const auto harmless = [](const std::exception&) { return outcome::bad_request(); };
    const auto lenient = [](const http_answer&) { return good; };
    const pipeline bank = make({by_status, harmless});
    EXPECT_TRUE(bank.try_call(idempotent, busy, lenient));
    EXPECT_EQ(bank.try_call(idempotent, busy, harmless).error().attempts, 3);
    EXPECT_EQ(bank.try_call(idempotent, thrower, lenient).error().attempts, 1);
    EXPECT_EQ(bank.try_call(idempotent, thrower, [](const std::exception&) { return broke; }).error().attempts, 3);
}

TEST_F(told_once, a_value_is_judged_inside_its_result) {
    const pipeline bank = make(by_status);
    using wrapped = result<http_answer, std::error_code>;
    EXPECT_FALSE(bank.try_call([] { return wrapped{busy()}; }));
    EXPECT_FALSE(bank.try_call([] { return wrapped{std::make_error_code(std::errc::io_error)}; }));
    EXPECT_TRUE(bank.try_call([] { return wrapped{http_answer{}}; }));
}

TEST_F(told_once, a_call_that_nothing_could_judge_is_not_run) {
    for (const pipeline_options& options :
         {pipeline_options{.breaker = {.failures = 1}}, pipeline_options{.quorum = 2, .endpoints = {"a", "b", "c"}}}) {
        const pipeline bank = make(by_status, options);
        const auto pay = [] {
            ADD_FAILURE() << "it ran";
            return 503.0;
        };
        for (const failure& why : {bank.try_call(idempotent, pay).error(), thread_pool{bank}.try_call(pay).error()}) {
            EXPECT_FALSE(why.sent);
            EXPECT_THAT(why.message(), testing::HasSubstr("classifier does not take `double`"));
        }
        EXPECT_THROW(bank.call(pay), std::logic_error);
        EXPECT_EQ(bank.status().breaker.state, breaker_state::closed);
        EXPECT_EQ(bank.status().bulkhead.in_flight, 0);
    }
}

TEST_F(told_once, what_needs_no_classifier_is_run) {
    const pipeline bank = make(by_status);
    EXPECT_TRUE(bank.try_call([] {}));
    EXPECT_TRUE(bank.try_call([] { return result<void>{}; }));
    EXPECT_TRUE(bank.try_call([] { return std::error_code{}; }));
    EXPECT_TRUE(bank.try_call({}, [] { return 1; }, [](int) { return good; }));
    EXPECT_TRUE(make([](const std::exception&) { return broke; }).try_call([] { return 1; }));
}

TEST_F(told_once, a_predicate_says_what_fails_but_does_not_overrule_an_adapter) {
    struct adapted {
        int status = 0;
        seawall::outcome outcome{};
    };
    const pipeline bank = make({fails_if([](const http_answer& answer) { return answer.status >= 500; }),
                                fails_if([](const adapted& reply) { return reply.status == 202; })});
    EXPECT_EQ(bank.try_call(idempotent, busy).error().attempts, 3);
    EXPECT_TRUE(bank.try_call([] { return http_answer{}; }));
    EXPECT_FALSE(bank.try_call([] { return adapted{202}; }));
    EXPECT_FALSE(bank.try_call([] { return adapted{0, unsent}; }).error().sent);
}

TEST_F(told_once, it_holds_on_a_thread_pool) {
    const thread_pool pool{
        pipeline{"bank",
                 {.retry = {.delays = {0s}}},
                 {.on_event = [this](const event& happened) { heard.push_back(describe(happened)); },
                  .classifier = {by_status, [](const std::exception&) { return outcome::bad_request(); }}}}};
    EXPECT_EQ(pool.try_call(idempotent, busy).error().attempts, 3);
    EXPECT_EQ(pool.try_call(idempotent, thrower).error().attempts, 1);
    EXPECT_EQ(heard.back(), "bank: call failed after 1 attempt (failed): no such account");
}

TEST_F(told_once, each_alternative_of_a_failover_has_its_own) {
    const failover banks{{make(by_status), make([](const http_answer&) { return good; })}};
    std::string asked;
    EXPECT_TRUE(banks.try_call(idempotent, [&](std::size_t which) {
        asked += std::to_string(which);
        return busy();
    }));
    EXPECT_EQ(asked, "0001");
}

TEST(http_table, sorts_statuses) {
    for (int status = 100; status < 600; ++status) {
        const outcome how = classify_http(status, 2s);
        const bool later = status == 408 || status == 429;
        const verdict below_500 = later ? verdict::neutral : verdict::success;
        EXPECT_EQ(how.verdict, status >= 500 ? verdict::failure : below_500) << status;
        EXPECT_EQ(how.retry, later || (status >= 502 && status <= 504)) << status;
        EXPECT_EQ(how.overloaded, status == 429 || status == 503) << status;
        EXPECT_EQ(how.retry_after.has_value(), later || status >= 500) << status;
    }
    EXPECT_EQ(classify_http(0).verdict, verdict::failure);
    EXPECT_EQ(classify_http(-1).verdict, verdict::failure);
}

TEST_F(told_once, the_backoff_is_the_users_function_within_the_usual_bounds) {
    EXPECT_EQ(backing_off([](int retry) { return 100ms * retry; }), 300ms);
    EXPECT_EQ(backing_off([](int retry) { return 1s * std::pow(1.5, retry); }), 3750ms);
    EXPECT_EQ(backing_off([](int) { return std::chrono::hours::max(); }), 20s);
    EXPECT_EQ(backing_off([](int) { return 1ms; }, outcome::unavailable(4s)), 8s);

    const retry_options slow{.backoff_function = [](int) { return 5s; }};
    EXPECT_EQ(make({}, {.timeout = {.total = 8s}, .retry = slow}).try_call(idempotent, thrower).error().attempts, 2);
    const retry_options poor{.budget = 0, .budget_floor = 0, .backoff_function = slow.backoff_function};
    EXPECT_EQ(make({}, {.retry = poor}).try_call(idempotent, thrower).error().attempts, 1);
    EXPECT_EQ(validate(retry_options{.delays = {1s}, .backoff_function = slow.backoff_function})->message(),
              "backoff_function cannot go with delays");
}

TEST_F(told_once, a_backoff_that_makes_no_sense_gives_way_to_the_usual_one) {
    EXPECT_EQ(backing_off([](int) { return -1s; }), 3s);
    EXPECT_EQ(backing_off([](int) { return 1s * std::numeric_limits<double>::quiet_NaN(); }), 3s);
    EXPECT_EQ(backing_off([](int) -> duration { throw std::runtime_error{"oops"}; }), 3s);
}

TEST_F(told_once, each_event_shows_the_cause_of_its_own_attempt) {
    const pipeline bank = make(by_status, {.retry = {.attempts = 4, .delays = {1s}}});
    (void)bank.try_call(idempotent, [](attempt& current) -> result<http_answer, std::error_code> {
        if (current.number() == 1) return std::make_error_code(std::errc::connection_refused);
        if (current.number() == 2) throw std::runtime_error{"one\nline" + std::string(1000, '.')};
        return http_answer{current.number() == 3 ? 503 : 500};
    });
    EXPECT_THAT(heard,
                testing::ElementsAre("bank: retrying in 1 s as attempt 2 (failed): Connection refused",
                                     "bank: retrying in 1 s as attempt 3 (failed): one?line" + std::string(251, '.'),
                                     "bank: retrying in 1 s as attempt 4 (failed): status 503",
                                     "bank: call failed after 4 attempts (failed): status 500"));
}

TEST(misused_result, says_what_is_wrong) {
    const auto saying = [](const char* text) {
        return testing::ThrowsMessage<std::logic_error>(testing::HasSubstr(text));
    };
    EXPECT_THAT([] { (void)result<int>{1}.error(); }, saying("error() was called on a success"));
    EXPECT_THAT([] { (void)*result<int>{failure{}}; }, saying("the value of a failed seawall::result"));
}

}  // namespace
}  // namespace seawall
