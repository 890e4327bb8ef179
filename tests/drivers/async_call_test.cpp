#include <atomic>
#include <memory>
#include <optional>

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_future.hpp>
#include <gtest/gtest.h>

#include <seawall/asio.hpp>

#include "core/support.hpp"

namespace seawall {
namespace {

namespace asio = boost::asio;
using asio::awaitable;

// Most tests share one type of function and one of handler, since each pair costs seconds to compile.
using async_function = std::function<awaitable<int>(attempt&)>;

awaitable<int> hang_until_cancelled(int& cancellations) {
    asio::steady_timer timer{co_await asio::this_coro::executor, never};
    try {
        co_await timer.async_wait(asio::use_awaitable);
    } catch (const boost::system::system_error&) {
        ++cancellations;
        throw;
    }
    co_return 0;
}

awaitable<int> answer_with(int value) {
    co_return value;
}

awaitable<int> fail_with(boost::system::error_code error) {
    if (error) throw boost::system::system_error{error};
    co_return 0;
}

struct async_calls : testing::Test {
    pipeline make(const pipeline_options& options) { return pipeline{"bank", options, {.clock = &clock}}; }

    void start(const pipeline& guards, const call_options& options, async_function function,
               std::function<void(result<int>)> done, asio::cancellation_slot slot = {}) {
        async_try_call(guards, options, std::move(function),
                       asio::bind_cancellation_slot(slot, asio::bind_executor(*io, std::move(done))));
    }

    void begin(const pipeline& guards, const call_options& options, async_function function) {
        start(guards, options, std::move(function), keep, signal.slot());
        pass(0s);
    }

    void pass(duration time) {
        clock.advance(time);
        io->restart();
        io->poll();
    }

    manual_clock clock;
    asio::cancellation_signal signal;
    std::optional<result<int>> ended;
    int cancellations = 0;
    async_function hang = [this](attempt&) { return hang_until_cancelled(cancellations); };
    async_function reset = [](attempt&) { return fail_with(asio::error::connection_reset); };
    std::function<void(result<int>)> keep = [this](result<int> given) { ended = std::move(given); };
    std::optional<asio::io_context> io{std::in_place};
};

TEST_F(async_calls, a_backoff_waits_on_the_manual_clock) {
    begin(make({.retry = {.backoff = 5s, .jitter = jitter::none}}), idempotent,
          [&](attempt& current) { return current.number() == 1 ? reset(current) : answer_with(7); });
    pass(4999ms);
    EXPECT_FALSE(ended);
    pass(1ms);
    EXPECT_EQ(ended.value().value(), 7);
}

TEST_F(async_calls, a_timeout_cancels_the_attempt_and_frees_its_slot) {
    const pipeline bank = make({.timeout = {.attempt = 2s}});
    begin(bank, {}, hang);
    EXPECT_EQ(bank.status().bulkhead.in_flight, 1);
    pass(2s);
    EXPECT_EQ(ended.value().error().reason, reason::timeout);
    EXPECT_EQ(cancellations, 1);
    EXPECT_EQ(bank.status().bulkhead.in_flight, 0);
}

TEST_F(async_calls, a_lost_hedge_is_cancelled_and_not_scored) {
    const pipeline bank = make({.hedge = {.after = 50ms}});
    begin(bank, idempotent, [&](attempt& current) { return current.number() == 1 ? hang(current) : answer_with(2); });
    pass(50ms);
    EXPECT_EQ(ended.value().value(), 2);
    EXPECT_EQ(cancellations, 1);
    EXPECT_EQ(bank.status().breaker.failures, 0);
}

TEST_F(async_calls, only_terminal_cancellation_cancels) {
    begin(make({}), idempotent, hang);
    signal.emit(asio::cancellation_type::total);
    pass(0s);
    EXPECT_FALSE(ended);
    signal.emit(asio::cancellation_type::terminal);
    pass(0s);
    EXPECT_EQ(ended.value().error().reason, reason::cancelled);
    EXPECT_EQ(cancellations, 1);
    EXPECT_FALSE(signal.slot().has_handler());
}

TEST_F(async_calls, a_stop_during_a_backoff_starts_nothing) {
    const std::stop_source stop;
    begin(make({.retry = {.backoff = 5s, .jitter = jitter::none}}), {.idempotent = true, .stop = stop.get_token()},
          reset);
    stop.request_stop();
    pass(0s);
    EXPECT_EQ(ended.value().error().reason, reason::cancelled);
    EXPECT_EQ(ended->error().attempts, 1);
}

TEST_F(async_calls, a_refused_connection_may_be_the_second_step_so_an_unsafe_call_is_not_retried) {
    begin(make({.retry = {.backoff = 0s}}), {}, [](attempt&) { return fail_with(asio::error::connection_refused); });
    EXPECT_EQ(ended.value().error().attempts, 1);
    EXPECT_TRUE(ended->error().sent);
    EXPECT_EQ(ended->error().error, std::errc::connection_refused);
}

TEST_F(async_calls, a_queued_call_starts_when_a_slot_is_freed) {
    const pipeline bank = make({.timeout = {.attempt = 500ms}, .bulkhead = {.concurrent = 1}});
    start(bank, {}, hang, [](const result<int>&) {});
    begin(bank, {}, [](attempt&) { return answer_with(3); });
    EXPECT_EQ(bank.status().bulkhead.waiting, 1);
    pass(500ms);
    EXPECT_EQ(ended.value().value(), 3);
}

TEST_F(async_calls, a_nested_call_inherits_the_deadline_and_the_cancellation) {
    const pipeline inner = make({});
    duration given{};
    const async_function noting = [&](attempt& current) {
        given = current.remaining();
        return hang(current);
    };
    begin(make({.timeout = {.attempt = 2s}}), {}, [&](attempt&) { return async_call(inner, {}, noting); });
    EXPECT_EQ(given, 2s);
    signal.emit(asio::cancellation_type::terminal);
    pass(0s);
    EXPECT_EQ(cancellations, 1);
    EXPECT_EQ(inner.status().counters.of(reason::cancelled), 1);
    EXPECT_EQ(ended.value().error().reason, reason::cancelled);
}

TEST_F(async_calls, what_a_nested_call_retried_is_not_retried_again) {
    const pipeline inner = make({.retry = {.backoff = 0s}});
    begin(make({.retry = {.backoff = 0s}}), idempotent, [&](attempt&) { return async_call(inner, idempotent, reset); });
    EXPECT_TRUE(ended.value().error().retried);
    EXPECT_EQ(inner.status().counters.attempts, 3);
}

TEST_F(async_calls, a_timeout_amid_nested_retries_is_not_retried) {
    const pipeline inner = make({.retry = {.backoff = 0s}});
    const async_function worsening = [&](attempt& current) { return (current.number() == 1 ? reset : hang)(current); };
    begin(make({.timeout = {.attempt = 2s}, .retry = {.backoff = 0s}}), idempotent,
          [&](attempt&) { return async_call(inner, idempotent, worsening); });
    pass(2s);
    EXPECT_EQ(ended.value().error().reason, reason::timeout);
    EXPECT_EQ(inner.status().counters.attempts, 2);
}

TEST_F(async_calls, a_call_inside_a_blocking_one_marks_it_as_retried) {
    const pipeline inner = make({.retry = {.backoff = 0s}});
    const auto outer = make({}).try_call(idempotent, [&] {
        begin(inner, idempotent, reset);
        return std::make_error_code(std::errc::io_error);
    });
    EXPECT_EQ(outer.error().attempts, 1);
}

TEST_F(async_calls, an_unsafe_call_still_in_flight_keeps_the_call_around_it_from_being_repeated) {
    const pipeline inner = make({});
    const auto outer = make({}).try_call([&] {
        begin(inner, {}, hang);
        return outcome::not_sent();
    });
    EXPECT_EQ(outer.error().attempts, 1);
    EXPECT_TRUE(outer.error().sent);
}

TEST_F(async_calls, an_unsafe_call_that_sent_nothing_leaves_no_mark) {
    const pipeline inner = make({.retry = {.enabled = off}});
    const auto outer_attempts = [&](const async_function& function) {
        const auto never_left = [](std::exception&) { return outcome::not_sent(); };
        const auto outer = make({}).try_call([&] {
            async_try_call(inner, {}, function, never_left, asio::bind_executor(*io, keep));
            pass(0s);
            return outcome::not_sent();
        });
        return outer.error().attempts;
    };
    const async_function marked = [&](attempt& current) {
        current.mark_sent();
        return reset(current);
    };
    EXPECT_EQ(outer_attempts(reset), 3);
    EXPECT_EQ(outer_attempts(marked), 1);
}

TEST_F(async_calls, a_deferred_call_keeps_its_own_copy_of_the_options_text) {
    std::string traced;
    const auto note = [&](std::string_view, std::string_view traceparent, instant) {
        traced = traceparent;
        return nullptr;
    };
    const pipeline bank{"bank", {}, {.clock = &clock, .tracer = note}};
    for (int call = 0; call < 12; ++call) {
        std::string text = "report";
        auto later = async_try_call(bank, {.traceparent = text, .kind = text}, reset, asio::deferred);
        std::ranges::fill(text, 'x');
        std::move(later)(asio::bind_cancellation_slot(signal.slot(), asio::bind_executor(*io, keep)));
        pass(200ms);
    }
    EXPECT_EQ(traced, "report");
    EXPECT_TRUE(bank.status().breaker.cuts_off("report"));
}

TEST_F(async_calls, a_call_needs_no_options) {
    async_try_call(make({}), reset, asio::bind_cancellation_slot(signal.slot(), asio::bind_executor(*io, keep)));
    pass(0s);
    EXPECT_EQ(ended.value().error().attempts, 1);
}

TEST_F(async_calls, the_error_enums_and_tuples_of_asio_are_failures) {
    const pipeline bank = make({});
    EXPECT_FALSE(bank.try_call([] { return asio::error::eof; }));
    EXPECT_FALSE(bank.try_call([] { return boost::system::errc::io_error; }));
    EXPECT_FALSE(bank.try_call([] { return std::tuple{boost::system::error_code{asio::error::eof}, 0}; }));
}

TEST_F(async_calls, a_deferred_call_starts_its_clock_when_it_is_launched) {
    auto later = async_try_call(make({.timeout = {.attempt = 2s, .total = 2s}}), {}, hang, asio::deferred);
    pass(1h);
    std::move(later)(asio::bind_cancellation_slot(signal.slot(), asio::bind_executor(*io, keep)));
    pass(0s);
    pass(1999ms);
    EXPECT_FALSE(ended);
    pass(1ms);
    EXPECT_EQ(ended.value().error().reason, reason::timeout);
}

TEST_F(async_calls, destroying_the_context_gives_back_slots_and_places) {
    const pipeline bank = make({.bulkhead = {.concurrent = 1}});
    start(bank, {}, hang, keep);
    begin(bank, {}, hang);
    io.reset();
    clock.advance(1h);
    EXPECT_FALSE(ended);
    EXPECT_EQ(bank.status().bulkhead.in_flight, 0);
    EXPECT_EQ(bank.status().bulkhead.waiting, 0);
}

awaitable<std::unique_ptr<int>> boxed_number(attempt& current) {
    co_return std::make_unique<int>(current.number());
}

TEST_F(async_calls, a_classifier_judges_move_only_results_and_a_future_gets_them) {
    const auto second_will_do = [](const std::unique_ptr<int>& number) { return outcome{.retry = *number < 2}; };
    auto future = async_call(make({.retry = {.backoff = 0s}}), idempotent, boxed_number, second_will_do,
                             asio::bind_executor(*io, asio::use_future));
    io->run();
    EXPECT_EQ(*future.get(), 2);
}

TEST_F(async_calls, the_pipelines_classifier_judges_what_is_returned_and_thrown) {
    const auto ending = [&](classifier judge, async_function function) {
        std::optional<result<int>> got;
        start(pipeline{"bank", {.retry = {.delays = {0s}}}, {.clock = &clock, .classifier = std::move(judge)}},
              idempotent, std::move(function), [&](result<int> answer) { got = std::move(answer); });
        io->restart();
        io->run();
        return got.value().error();
    };
    const auto busy = [](attempt&) { return answer_with(503); };
    const auto broken = [](attempt&) { return fail_with(asio::error::connection_reset); };
    EXPECT_EQ(ending([](int status) { return classify_http(status); }, busy).attempts, 3);
    EXPECT_EQ(ending([](const std::exception&) { return outcome::bad_request(); }, broken).attempts, 1);
    EXPECT_FALSE(ending([](double) { return outcome{}; }, busy).sent);
}

TEST_F(async_calls, a_deferred_operation_without_a_value_times_out_in_real_time) {
    asio::steady_timer timer{*io, never};
    const pipeline bank{"bank", {.timeout = {.attempt = 10ms}}};
    const auto wait = [&] { return timer.async_wait(asio::deferred); };
    auto future = async_call(bank, {}, wait, asio::bind_executor(*io, asio::use_future));
    io->run();
    EXPECT_THROW(future.get(), refused);
    EXPECT_EQ(bank.status().counters.of(reason::timeout), 1);
}

awaitable<int> nap(duration length) {
    asio::steady_timer timer{co_await asio::this_coro::executor, length};
    co_await timer.async_wait(asio::use_awaitable);
    co_return 1;
}

TEST_F(async_calls, hedges_timeouts_and_stops_race_on_many_threads) {
    const pipeline bank{"bank",
                        {.timeout = {.attempt = 3ms},
                         .retry = {.backoff = 1ms},
                         .breaker = {.enabled = off},
                         .bulkhead = {.concurrent = 8},
                         .hedge = {.after = 1ms}}};
    constexpr int calls = 300;
    std::atomic<int> completions = 0;
    const std::stop_source stop;
    for (int index = 0; index < calls; ++index) {
        start(
            bank, {.idempotent = true, .stop = index % 3 == 0 ? stop.get_token() : std::stop_token{}},
            [index](attempt& current) { return nap((index + current.number()) % 5 * 1ms); },
            [&](const result<int>&) {
                if (++completions == calls / 3) stop.request_stop();
            });
    }
    race(4, [&](int) { io->run(); });
    EXPECT_EQ(completions, calls);
    EXPECT_EQ(bank.status().bulkhead.in_flight, 0);
}

}  // namespace
}  // namespace seawall
