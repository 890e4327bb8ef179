#include <pthread.h>

#include <atomic>
#include <cmath>
#include <future>

#include <gtest/gtest.h>

#include "core/forked.hpp"
#include "core/rolling_counts.hpp"
#include "core/siphash.hpp"
#include "core/support.hpp"
#include "core/wakeup.hpp"

namespace seawall {
namespace {

TEST(random_source, replays_the_published_splitmix_sequence) {
    random_source random{1234567};
    EXPECT_EQ(random.next(), 6457827717110365317U);
    EXPECT_EQ(random.next(), 3203168211198807973U);
}

TEST(random_source, distributions_have_their_means) {
    random_source random{1};
    double exponential = 0;
    double normal = 0;
    for (int i = 0; i < 20'000; ++i) {
        exponential += random.exponential(3) / 20'000;
        normal += random.normal(5, 2) / 20'000;
    }
    EXPECT_NEAR(exponential, 3, 0.1);
    EXPECT_NEAR(normal, 5, 0.1);
}

// The values are CPython's, whose hash of bytes is SipHash-1-3 with a zero key under PYTHONHASHSEED=0.
TEST(siphash, matches_another_implementation) {
    EXPECT_EQ(detail::siphash({0, 0}, "abc"), 0xc03bc3a0042630f2U);
    EXPECT_EQ(detail::siphash({0, 0}, "a key of more than one word"), 0x48f555cb393e2b2eU);
}

TEST(striped_counts, lose_nothing_with_more_threads_than_stripes) {
    detail::striped_counts<1> counts;
    std::latch all_alive{40};
    race(40, [&](int) {
        for (int i = 0; i < 1000; ++i) counts.add(0);
        all_alive.arrive_and_wait();
    });
    EXPECT_EQ(counts.sum(0), 40'000U);
}

TEST(rolling_counts, forget_what_is_older_than_the_span) {
    detail::rolling_counts<1> counts{10s};
    counts.add(0, t0);
    counts.add(0, t0 + 5s);
    EXPECT_EQ(counts.read(t0 + 9s)[0], 2);
    EXPECT_EQ(counts.read(t0 + 10s)[0], 1);
    EXPECT_EQ(counts.read(t0 + 1000h)[0], 0);
}

TEST(manual_clock, a_sleeper_wakes_only_once_the_clock_has_stopped) {
    manual_clock clock{manual_clock::waits::block};
    auto woken_at = std::async(std::launch::async, [&] {
        clock.sleep(instant{1s}, std::make_shared<detail::wakeup>());
        return clock.now();
    });
    clock.await_sleepers(1);
    // It holds the clock part-way, for long enough that a thread woken too soon would read it.
    clock.set_alarm(instant{2s}, [&] { (void)woken_at.wait_for(20ms); });
    clock.advance(5s);
    EXPECT_EQ(woken_at.get(), instant{5s});
}

TEST(manual_clock, rings_alarms_in_order_at_their_own_times) {
    manual_clock clock;
    const instant start = clock.now();
    std::vector<duration> rung;
    const auto note = [&] { rung.push_back(clock.now() - start); };
    clock.set_alarm(start + 2s, note);
    clock.set_alarm(start + 1s, note);
    clock.cancel_alarm(clock.set_alarm(start + 3s, note));
    clock.set_alarm(start + 9s, note);
    clock.advance(5s);
    EXPECT_EQ(rung, (std::vector<duration>{1s, 2s}));
    EXPECT_EQ(clock.now(), start + 5s);
}

TEST(steady_time, rings_an_early_alarm_set_after_a_late_one) {
    const auto rang = std::make_shared<std::promise<void>>();
    const auto late = steady_time().set_alarm(steady_time().now() + 1h, [] {});
    steady_time().set_alarm(steady_time().now() + 1ms, [rang] { rang->set_value(); });
    EXPECT_EQ(rang->get_future().wait_for(60s), std::future_status::ready);
    steady_time().cancel_alarm(late);
}

// No stack of this size can be mapped.
bool forbid_new_threads() {
    pthread_attr_t huge;
    pthread_attr_init(&huge);
    pthread_attr_setstacksize(&huge, std::size_t{1} << 60);
    pthread_setattr_default_np(&huge);
    try {
        std::thread{[] {}}.join();
        return false;
    } catch (const std::system_error&) {
        return true;
    }
}

TEST(steady_time, with_no_thread_to_be_had_an_alarm_waits_for_a_busy_one) {
    if (!can_fork) GTEST_SKIP();
    EXPECT_TRUE(holds_in_child([] {
        steady_time().set_alarm(steady_time().now() + 1h, [] {});
        if (!forbid_new_threads()) return false;
        // They outlive the alarms, since the child ends without destroying them.
        static std::promise<void> busy;
        static std::promise<void> let_go;
        static std::promise<void> rang;
        steady_time().set_alarm(instant{}, [] {
            busy.set_value();
            let_go.get_future().wait();
        });
        busy.get_future().wait();
        [&]() noexcept { steady_time().set_alarm(instant{}, [] { rang.set_value(); }); }();
        let_go.set_value();
        rang.get_future().wait();
        return true;
    }));
}

TEST(options, faults_are_refused_by_name) {
    const auto named = [](const pipeline_options& options) {
        return validate(options).value_or(option_error{}).option;
    };
    EXPECT_EQ(named({}), "");
    EXPECT_EQ(named({.timeout = {.attempt = 0s}}), "timeout.attempt");
    EXPECT_EQ(named({.timeout = {.total = duration::max()}}), "timeout.total");
    EXPECT_EQ(named({.retry = {.attempts = 0}}), "retry.attempts");
    EXPECT_EQ(named({.retry = {.backoff = 1min}}), "retry.backoff");
    EXPECT_EQ(named({.breaker = {.failure_rate = 50}}), "breaker.failure_rate");
    EXPECT_EQ(named({.breaker = {.failure_rate = std::nan("")}}), "breaker.failure_rate");
    EXPECT_EQ(named({.bulkhead = {.concurrent = 0}}), "bulkhead.concurrent");
    EXPECT_EQ(named({.quorum = 2, .endpoints = {"a"}}), "quorum");
    EXPECT_EQ(named({.endpoints = {"a", "a"}}), "endpoints");
}

TEST(options, every_constructor_refuses_bad_ones) {
    EXPECT_THROW((pipeline{"p", {.retry = {.attempts = 0}}}), invalid_options);
    EXPECT_THROW((breaker{{.probes = 0}}), invalid_options);
    EXPECT_THROW((bulkhead{{.queue = -1}}), invalid_options);
    EXPECT_THROW((rate_limiter{limiter_options{}}), invalid_options);
    EXPECT_THROW((retry_budget{{.budget_floor = -1}}), invalid_options);
}

TEST(event, reads_as_plain_words) {
    EXPECT_EQ(describe({.kind = event_kind::breaker_opened,
                        .source = "bank",
                        .reason = reason::timeout,
                        .delay = 42s,
                        .count = 3}),
              "bank: opened after 3 timeouts in a row; next probe in 42 s");
    EXPECT_EQ(describe({.kind = event_kind::timeout, .attempt = 2, .delay = 1500ms}),
              "attempt 2 timed out after 1.5 s");
}

}  // namespace
}  // namespace seawall
