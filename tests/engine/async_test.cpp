#include <map>

#include <gmock/gmock.h>

#include <seawall/async.hpp>
#include <seawall/inbound.hpp>

#include "core/support.hpp"
#include "engine/queue_loop.hpp"
#include "engine/task.hpp"

namespace seawall {
namespace {

// One type of each for most tests, so that the driver is compiled few times.
using int_starter = std::function<void(attempt&, completion<int>)>;
using int_handler = std::function<void(result<int>)>;

struct async_calls : testing::Test {
    void use(const pipeline_options& options) { bank = pipeline{"bank", options, {.clock = &clock, .seed = 1}}; }

    void begin(const call_options& options, int_starter function) {
        async_pipeline{bank, loop.hooks()}.start<int>(options, std::move(function), record);
        loop.run();
    }
    void begin(const call_options& options = idempotent) { begin(options, keep); }

    void pass(duration time) {
        loop.run();
        clock.advance(time);
        loop.run();
    }

    [[nodiscard]] int in_flight() const { return bank.status().bulkhead.in_flight; }
    [[nodiscard]] std::string complaint() const { return answers.at(0).error().message(); }

    const std::error_code broken = std::make_error_code(std::errc::connection_reset);
    manual_clock clock;
    queue_loop loop;
    pipeline bank{"bank", {.timeout = {.attempt = 2s, .total = 10s}}, {.clock = &clock, .seed = 1}};
    std::vector<result<int>> answers;
    std::vector<int> cancelled;
    std::vector<completion<int>> started;
    int_handler record = [this](result<int> ended) { answers.push_back(std::move(ended)); };
    int_starter keep = [this](attempt& current, const completion<int>& done) {
        done.on_cancel([this, number = current.number()] { cancelled.push_back(number); });
        started.push_back(done);
    };
};

TEST_F(async_calls, the_pipelines_classifier_judges_them) {
    const classifier http{[](int status) { return classify_http(status); },
                          [](const std::exception&) { return outcome::bad_request(); }};
    bank = pipeline{"bank", {}, {.clock = &clock, .classifier = http}};
    begin(idempotent, [](attempt&, const completion<int>& done) { done(500); });
    begin(idempotent, [&](attempt&, const completion<int>& done) { done.fail(broken); });
    bank = pipeline{"bank", {}, {.clock = &clock, .classifier = [](double) { return outcome{}; }}};
    begin();
    ASSERT_EQ(answers.size(), 3);
    EXPECT_EQ(*answers[0].error().returned<int>(), 500);
    EXPECT_EQ(complaint(), "failed: status 500");
    EXPECT_EQ(answers[1].error().attempts, 1);
    EXPECT_THAT(answers[2].error().message(), testing::HasSubstr("does not take `int`"));
    EXPECT_TRUE(started.empty());
}

TEST_F(async_calls, attempts_hooks_and_the_handler_run_only_on_the_loop) {
    use({.timeout = {.attempt = 2s, .total = 10s}, .retry = {.attempts = 3}});
    int on_loop = 0;
    const int_starter function = [&](attempt&, const completion<int>& done) {
        on_loop += queue_loop::running;
        done.on_cancel([&] { on_loop += queue_loop::running; });
        started.push_back(done);
    };
    const int_handler handler = [&](const result<int>& ended) { on_loop += queue_loop::running && *ended == 7; };
    async_pipeline{bank, loop.hooks()}.start<int>(idempotent, function, handler);
    EXPECT_TRUE(started.empty());
    loop.run();
    std::jthread{[&] { started.at(0).fail(broken); }}.join();
    pass(1s);
    pass(2s);
    pass(1s);
    std::jthread{[&] { started.at(2)(7); }}.join();
    EXPECT_EQ(on_loop, 4);
    loop.run();
    EXPECT_EQ(on_loop, 5);
}

TEST_F(async_calls, the_caller_is_answered_at_the_deadline_and_the_attempt_keeps_its_slot) {
    auto owned = std::make_shared<int>();
    const std::weak_ptr<int> capture = owned;
    begin({}, [this, owned = std::move(owned)](attempt&, const completion<int>& done) { started.push_back(done); });
    pass(2s - 1ns);
    EXPECT_TRUE(answers.empty());
    pass(1ns);
    EXPECT_EQ(answers.at(0).error().reason, reason::timeout);
    pass(24h);
    EXPECT_EQ(in_flight(), 1);
    EXPECT_FALSE(capture.expired());

    started.at(0)(7);
    EXPECT_FALSE(loop.run_one()) << "the loop may be gone by now";
    EXPECT_EQ(in_flight(), 0);
    EXPECT_TRUE(capture.expired());
    EXPECT_EQ(answers.size(), 1);
}

TEST_F(async_calls, only_the_first_report_counts) {
    begin();
    started.at(0)(1);
    started.at(0)(2);
    started.at(0).fail(broken);
    pass(1h);
    started.at(0)(3);
    loop.run();
    ASSERT_EQ(answers.size(), 1);
    EXPECT_EQ(answers[0].value(), 1);
    EXPECT_TRUE(cancelled.empty());
}

TEST_F(async_calls, an_answer_in_time_counts_though_the_loop_is_late) {
    use({.timeout = {.attempt = 2s}, .breaker = {.failures = 1}});
    begin();
    started.at(0)(7);
    clock.advance(1min);
    loop.run();
    EXPECT_EQ(answers.at(0).value(), 7);
    EXPECT_EQ(bank.status().breaker.state, breaker_state::closed);
}

TEST_F(async_calls, a_dropped_done_fails_the_attempt_at_once_as_sent) {
    begin({});
    started.clear();
    loop.run();
    EXPECT_THAT(complaint(), testing::HasSubstr("destroyed without being called"));
    EXPECT_TRUE(answers.at(0).error().sent);
    EXPECT_EQ(in_flight(), 0);
}

TEST_F(async_calls, a_function_that_throws_fails_with_its_own_exception) {
    use({.retry = {.attempts = 2}});
    begin(idempotent, [](attempt&, const completion<int>&) { throw std::runtime_error{"no socket"}; });
    pass(1s);
    EXPECT_THAT(complaint(), testing::HasSubstr("no socket"));
    EXPECT_EQ(answers.at(0).error().attempts, 2);
}

TEST_F(async_calls, a_function_that_throws_after_it_started_a_payment_stops_it_and_is_not_retried) {
    const std::system_error refused{std::make_error_code(std::errc::connection_refused)};
    const classifier nothing_left{[](const std::exception&) { return outcome::not_sent(); }};
    bank = pipeline{"bank", {.retry = {.attempts = 2}}, {.clock = &clock, .classifier = nothing_left}};
    begin({}, [&](attempt& current, const completion<int>& done) {
        keep(current, done);
        throw std::system_error{refused};
    });
    pass(1s);
    EXPECT_EQ(started.size(), 1);
    EXPECT_THAT(cancelled, testing::ElementsAre(1));
    EXPECT_TRUE(answers.at(0).error().sent);

    begin({}, [&](attempt&, const completion<int>&) { throw std::system_error{refused}; });
    pass(1s);
    EXPECT_EQ(answers.at(1).error().attempts, 2);
}

TEST_F(async_calls, a_nested_payment_that_has_yet_to_start_keeps_the_outer_call_from_a_retry) {
    const pipeline checkout{"checkout", {.retry = {.attempts = 2}}, {.clock = &clock}};
    const auto ended = checkout.try_call([&] {
        async_pipeline{bank, loop.hooks()}.start<int>({}, keep, record);
        return outcome::not_sent();
    });
    loop.run();
    EXPECT_EQ(started.size(), 1);
    EXPECT_TRUE(ended.error().sent);
}

TEST_F(async_calls, a_nested_payment_that_never_started_leaves_the_outer_call_its_retry) {
    const pipeline checkout{"checkout", {.retry = {.attempts = 2}}, {.clock = &clock}};
    const auto ended = checkout.try_call([&] {
        begin({.deadline = clock.now()});
        return outcome::not_sent();
    });
    EXPECT_TRUE(started.empty());
    EXPECT_EQ(ended.error().attempts, 2);
}

TEST_F(async_calls, a_failure_carries_its_code_and_an_empty_one_still_fails) {
    for (int calls = 0; calls < 3; ++calls) begin({});
    started.at(0).fail(broken);
    started.at(1).fail(std::error_code{});
    started.at(2).fail(std::exception_ptr{});
    loop.run();
    EXPECT_EQ(answers.at(0).error().error, broken);
    EXPECT_EQ(answers.at(1).error().message(), "failed: `done.fail` was given no exception or error");
    EXPECT_EQ(answers.at(2).error().message(), answers.at(1).error().message());
}

TEST_F(async_calls, a_stop_runs_the_hook_once_and_a_later_hook_at_once) {
    const std::stop_source leave;
    begin({.stop = leave.get_token()});
    leave.request_stop();
    pass(1h);
    EXPECT_EQ(answers.at(0).error().reason, reason::cancelled);
    started.at(0).on_cancel([this] { cancelled.push_back(0); });
    EXPECT_THAT(cancelled, testing::ElementsAre(1, 0));

    begin({.stop = leave.get_token()});
    EXPECT_FALSE(answers.at(1).error().sent);
    EXPECT_EQ(started.size(), 1);
}

TEST_F(async_calls, a_hook_that_throws_and_holds_done_leaks_nothing) {
    std::stop_token stop;
    begin({}, [&](attempt& current, const completion<int>& done) {
        stop = current.stop_token();
        done.on_cancel([done] { throw std::runtime_error{"cannot"}; });
    });
    pass(2s);
    EXPECT_EQ(answers.at(0).error().reason, reason::timeout);
    EXPECT_FALSE(answers.at(0).error().exception);
    EXPECT_TRUE(answers.at(0).error().sent);
    EXPECT_TRUE(stop.stop_requested());
    EXPECT_EQ(in_flight(), 0);
}

TEST_F(async_calls, a_hook_can_say_that_nothing_was_sent_and_so_let_a_payment_be_retried) {
    use({.timeout = {.attempt = 2s}, .retry = {.attempts = 2}});
    auto paid = async_pipeline{bank}.future<outcome>({}, [](attempt& current, const completion<outcome>& done) {
        if (current.number() > 1) done(outcome::success());
        done.on_cancel([done] { done(outcome::not_sent()); });
    });
    clock.advance(3s);
    EXPECT_TRUE(paid.get());
}

TEST_F(async_calls, a_hedge_wins_and_the_loser_is_cancelled) {
    use({.hedge = {.after = 50ms}});
    begin();
    pass(50ms);
    started.at(1)(2);
    loop.run();
    EXPECT_EQ(answers.at(0).value(), 2);
    EXPECT_THAT(cancelled, testing::ElementsAre(1));
    EXPECT_EQ(in_flight(), 1);
}

TEST_F(async_calls, a_quorum_waits_for_answers_that_agree) {
    pipeline_options options;
    options.endpoints = {"a", "b", "c"};
    options.quorum = 2;
    use(options);
    begin();
    started.at(0)(5);
    started.at(1)(6);
    loop.run();
    EXPECT_TRUE(answers.empty());
    started.at(2)(5);
    loop.run();
    EXPECT_EQ(answers.at(0).value(), 5);
}

TEST_F(async_calls, values_may_be_void_or_move_only_and_so_may_functions) {
    const async_pipeline calls{bank};
    EXPECT_TRUE(calls.future<void>({}, [](attempt&, const auto& done) { done(); }).get());
    auto give = [held = std::make_unique<int>(7)](attempt&, const auto& done) mutable { done(std::move(held)); };
    EXPECT_EQ(*calls.future<std::unique_ptr<int>>({}, std::move(give)).get().value(), 7);
}

TEST_F(async_calls, a_classifier_judges_what_is_reported) {
    const int_starter statuses = [](attempt& current, const completion<int>& done) {
        done(current.number() == 1 ? 503 : 200);
    };
    auto status = async_pipeline{bank}.future<int>(
        idempotent, statuses, [](int code) { return code == 503 ? outcome::unavailable(500ms) : outcome::success(); });
    clock.advance(499ms);
    EXPECT_EQ(status.wait_for(0s), std::future_status::timeout);
    clock.advance(1ms);
    EXPECT_EQ(status.get().value(), 200);
}

TEST_F(async_calls, deadlines_pass_into_a_call_and_out_of_its_function_but_not_to_its_handler) {
    const pipeline outer{"outer", {}, {.clock = &clock}};
    const auto time_given = [&] { return outer.call([](attempt& current) { return current.remaining(); }); };
    const duration unhurried = time_given();
    std::vector<duration> given;
    record = [&](const result<int>&) { given.push_back(time_given()); };
    outer.call({.timeout = 300ms}, [&] {
        begin({}, [&](attempt& current, const completion<int>& done) {
            given = {current.remaining(), time_given()};
            done(1);
        });
    });
    EXPECT_THAT(given, testing::ElementsAre(300ms, 300ms, unhurried));
}

TEST_F(async_calls, a_call_keeps_the_deadline_of_the_permit_that_it_began_under) {
    const inbound door{"door", {}, {.clock = &clock}};
    {
        const auto admitted = door.admit({.deadline = clock.now() + 300ms});
        async_pipeline{bank, loop.hooks()}.start<int>(idempotent, keep, record);
    }
    pass(299ms);
    EXPECT_TRUE(answers.empty());
    pass(1ms);
    EXPECT_EQ(answers.at(0).error().reason, reason::timeout);
}

TEST_F(async_calls, attempts_are_traced_and_the_trace_ends_with_the_last_of_them) {
    struct recorder final : call_observer {
        explicit recorder(std::vector<std::string>& into) : log{into} {}
        ~recorder() override { log.emplace_back("gone"); }
        std::string_view attempt_started(int, std::string_view, instant) noexcept override { return "span"; }
        void attempt_ended(int, attempt_ending how, instant) noexcept override { log.emplace_back(name_of(how)); }
        void guard_acted(const event&) noexcept override {}
        void call_ended(std::optional<reason>, instant) noexcept override { log.emplace_back("answered"); }
        std::vector<std::string>& log;
    };
    std::vector<std::string> log;
    const tracer trace = [&](std::string_view, std::string_view parent, instant) {
        log.emplace_back(parent);
        return std::make_unique<recorder>(log);
    };
    bank = pipeline{"bank", {}, {.clock = &clock, .tracer = trace}};
    begin({.traceparent = "parent"}, [&](attempt& current, const completion<int>& done) {
        log.emplace_back(current.traceparent());
        started.push_back(done);
    });
    pass(1h);
    started.at(0)(7);
    EXPECT_THAT(log, testing::ElementsAre("parent", "span", "answered", "timeout", "gone"));
}

TEST_F(async_calls, a_chain_of_calls_that_end_at_once_does_not_grow_the_stack) {
    const int_starter at_once = [](attempt&, const completion<int>& done) { done(1); };
    for (const async_pipeline& calls : {async_pipeline{bank}, async_pipeline{bank, loop.hooks()}}) {
        int left = 100;
        int depth = 0;
        record = [&](const result<int>&) {
            EXPECT_EQ(++depth, 1);
            if (--left > 0) calls.start<int>({}, at_once, record);
            --depth;
        };
        calls.start<int>({}, at_once, record);
        loop.run();
        EXPECT_EQ(left, 0);
    }
}

TEST_F(async_calls, without_a_loop_nothing_runs_inside_start_or_done) {
    const async_pipeline calls{pipeline{"bank"}};
    for (const bool at_once : {true, false}) {
        const auto ran_on = std::make_shared<std::promise<std::thread::id>>();
        const int_starter function = [&](attempt&, const completion<int>& done) {
            started.push_back(done);
            if (at_once) done(1);
        };
        calls.start<int>({}, function,
                         int_handler{[ran_on](const result<int>&) { ran_on->set_value(std::this_thread::get_id()); }});
        started.back()(1);
        EXPECT_NE(ran_on->get_future().get(), std::this_thread::get_id());
    }
    EXPECT_EQ(started.size(), 2);
}

TEST_F(async_calls, a_loops_own_timers_are_set_again_if_early_and_cancelled_at_the_end) {
    std::map<int, event_loop::task> timers;
    int made = 0;
    event_loop hooks = loop.hooks();
    hooks.set_timer = [&](std::chrono::milliseconds delay, event_loop::task ring) -> event_loop::task {
        EXPECT_TRUE(queue_loop::running && delay > 50min && delay <= 1h);
        timers[++made] = std::move(ring);
        return [&, id = made] { EXPECT_EQ(timers.erase(id), 1); };
    };
    const pipeline real{"bank", {.timeout = {.attempt = 1h, .total = 2h}}};
    async_pipeline{real, hooks}.start<int>({}, keep, record);
    loop.run();
    timers.extract(1).mapped()();
    loop.run();
    EXPECT_TRUE(timers.contains(2));
    started.at(0)(7);
    loop.run();
    EXPECT_EQ(answers.at(0).value(), 7);
    EXPECT_TRUE(timers.empty());

    hooks.post = nullptr;
    EXPECT_THROW((async_pipeline{real, hooks}), invalid_options);
}

TEST_F(async_calls, what_a_handler_throws_reaches_the_loop_and_leaks_nothing) {
    record = [](const result<int>&) { throw std::runtime_error{"bug"}; };
    begin();
    started.at(0)(7);
    EXPECT_THROW(loop.run(), std::runtime_error);
    queue_loop::running = false;
    EXPECT_EQ(in_flight(), 0);
}

owned_task await_both(async_pipeline calls, int_starter function, int_handler handler) {
    auto first = calls.awaitable<int>(idempotent, function);
    auto second = calls.awaitable<int>(idempotent, function);
    handler(co_await first);
    handler(co_await std::move(second));
}

TEST_F(async_calls, a_coroutine_awaits_calls_that_run_side_by_side) {
    const owned_task task = await_both(async_pipeline{bank, loop.hooks()}, keep, record);
    loop.run();
    started.at(1)(2);
    loop.run();
    EXPECT_TRUE(answers.empty());
    started.at(0)(1);
    loop.run();
    EXPECT_TRUE(task.done());
    EXPECT_EQ(answers.at(0).value(), 1);
    EXPECT_EQ(answers.at(1).value(), 2);
}

TEST_F(async_calls, destroying_a_suspended_coroutine_cancels_its_calls_and_starts_no_retry) {
    {
        const owned_task task = await_both(async_pipeline{bank, loop.hooks()}, keep, record);
        loop.run();
        started.at(0).fail(broken);
    }
    pass(1h);
    EXPECT_EQ(started.size(), 2);
    EXPECT_EQ(cancelled.size(), 1);
    started.at(1)(2);
    EXPECT_TRUE(answers.empty());
    EXPECT_EQ(bank.status().counters.of(reason::cancelled), 2);
    EXPECT_EQ(in_flight(), 0);
}

}  // namespace
}  // namespace seawall
