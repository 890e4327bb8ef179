#include <atomic>
#include <future>
#include <stdexcept>

#include <gmock/gmock.h>

#include <seawall/inbound.hpp>

#include "core/support.hpp"

namespace seawall {
namespace {

struct inbound_guard : testing::Test {
    inbound make(const inbound_options& options = {}) {
        return inbound{"orders", options, {.clock = &clock, .on_event = [this](const event& happened) {
                                               events.push_back(describe(happened) + std::string{happened.detail});
                                           }}};
    }

    // Empty while the request is held.
    using answer = std::shared_ptr<std::optional<permit>>;
    static answer ask(const inbound& guard, const inbound_request& request = {}) {
        auto got = std::make_shared<std::optional<permit>>();
        guard.async_admit(request, [got](permit decided) { *got = std::move(decided); });
        return got;
    }
    static int status_of(const answer& got) { return *got ? (*got)->http_status() : 0; }

    static inbound_request with_timeout_header(const char* text) {
        return {.header = [text](std::string_view name) { return name == "Seawall-Timeout-Ms" ? text : ""; }};
    }

    duration time_for_a_call() {
        return bank.call([](attempt& current) { return current.remaining(); });
    }

    manual_clock clock;
    std::vector<std::string> events;
    pipeline bank{"bank", {}, {.clock = &clock}};
};

TEST_F(inbound_guard, a_limit_refuses_by_key_and_says_when_to_come_back) {
    const inbound guard = make({.limits = {{"per-ip", {.rate = {1, 2500ms}}, &inbound_request::caller}}});
    EXPECT_TRUE(guard.admit({.caller = "a"}));
    EXPECT_TRUE(guard.admit({.caller = "b"}));
    const auto refused = guard.admit({.caller = "a"});
    EXPECT_FALSE(refused);
    EXPECT_EQ(refused.http_status(), 429);
    EXPECT_EQ(refused.retry_after(), 2500ms);
    EXPECT_EQ(refused.retry_after_header(), "3");
    EXPECT_EQ(guard.admit({.caller = "c", .cost = 2}).retry_after_header(), "");
    EXPECT_EQ(events.at(0), "orders: a request refused (rate_limited)per-ip");
    EXPECT_EQ(guard.status().admitted, 2);
    EXPECT_EQ(guard.status().of(reason::rate_limited), 2);
    EXPECT_EQ(guard.status().limits.at(0).status.refused, 2);
}

TEST_F(inbound_guard, exempt_requests_and_observed_limits_pass) {
    const auto unless_staff = [](const inbound_request& request) {
        return request.key == "staff" ? std::nullopt : std::optional{request.key};
    };
    const inbound guard = make({.limits = {{.name = "trial", .options = {.rate = {1, 1h}}, .observe = true},
                                           {"per-user", {.rate = {1, 1h}}, unless_staff}}});
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(guard.admit({.key = "staff"}));
    EXPECT_TRUE(guard.admit({.key = "ann"}));
    EXPECT_FALSE(guard.admit({.key = "ann"}));
    EXPECT_EQ(guard.status().limits.at(0).status.would_refuse, 3);
}

TEST_F(inbound_guard, a_request_waits_in_a_limits_queue_after_its_views_have_gone) {
    const inbound guard = make({.limits = {{"per-ip", {.rate = {1, 1s}, .queue = 1}, &inbound_request::caller}}});
    const auto from_afar = [&] { return ask(guard, {.caller = std::string(100, 'a')}); };
    EXPECT_EQ(status_of(from_afar()), 200);
    const answer second = from_afar();
    EXPECT_EQ(status_of(second), 0);
    EXPECT_EQ(status_of(from_afar()), 429);
    clock.advance(1s);
    EXPECT_EQ(status_of(second), 200);
    EXPECT_EQ(guard.status().limits.at(0).status.delayed, 1);
    EXPECT_TRUE(guard.admit({.caller = std::string(100, 'a')}));
    EXPECT_EQ(clock.now(), instant{2s});
}

TEST_F(inbound_guard, held_requests_go_by_priority_and_leave_with_their_callers) {
    const inbound guard = make({.bulkhead = {.concurrent = 1, .wait = 1s}});
    std::stop_source hang_up;
    const answer first = ask(guard);
    const answer normal = ask(guard);
    const answer hasty = ask(guard, {.deadline = clock.now() + 50ms});
    const answer leaver = ask(guard, {.stop = hang_up.get_token()});
    const answer critical = ask(guard, {.priority = priority::critical});
    EXPECT_EQ(guard.status().bulkhead.waiting, 4);
    EXPECT_EQ(events.at(0), "orders: a request waits for a slot");
    hang_up.request_stop();
    EXPECT_EQ(leaver->value().reason(), reason::cancelled);
    clock.advance(50ms);
    EXPECT_EQ(status_of(hasty), 504);
    first->reset();
    EXPECT_EQ(status_of(critical), 200);
    EXPECT_EQ(status_of(normal), 0);
    clock.advance(1s);
    EXPECT_EQ(status_of(normal), 503);
    EXPECT_EQ(normal->value().retry_after_header(), "1");
    EXPECT_TRUE(guard.overloaded());
}

TEST_F(inbound_guard, the_deadline_is_the_earliest_of_three_and_counts_from_arrival) {
    clock.advance(1h);
    const inbound guard = make({.timeout = 2s});
    EXPECT_EQ(make().admit({}).deadline(), never);
    EXPECT_EQ(guard.admit({.arrived = t0 - 1ms}).deadline(), t0 + 1999ms);
    EXPECT_EQ(guard.admit({.deadline = t0 + 1s}).deadline(), t0 + 1s);
    EXPECT_EQ(guard.admit(with_timeout_header("300")).deadline(), t0 + 300ms);
    for (const char* huge : {"9000", "9223372036854775807", "99999999999999999999999"})
        EXPECT_EQ(guard.admit(with_timeout_header(huge)).deadline(), t0 + 2s);
    EXPECT_EQ(guard.admit(with_timeout_header("0")).http_status(), 504);
    EXPECT_EQ(guard.admit({.deadline = instant::min(), .arrived = instant::min()}).http_status(), 504);
    for (const char* bad : {"-1", "1.5", "soon"}) EXPECT_EQ(guard.admit(with_timeout_header(bad)).http_status(), 400);
}

TEST_F(inbound_guard, a_blocking_handlers_calls_inherit_its_deadline_and_its_stop) {
    std::stop_source hang_up;
    {
        const auto admitted = make().admit({.deadline = clock.now() + 300ms, .stop = hang_up.get_token()});
        EXPECT_EQ(time_for_a_call(), 300ms);
        {
            const auto inner = make().admit({});
            EXPECT_EQ(time_for_a_call(), 300ms);
        }
        hang_up.request_stop();
        EXPECT_EQ(bank.try_call([] {}).error().reason, reason::cancelled);
    }
    EXPECT_EQ(time_for_a_call(), 60s);
}

TEST_F(inbound_guard, requests_that_share_a_thread_do_not_share_a_deadline) {
    const inbound guard = make();
    const answer hasty = ask(guard, {.deadline = clock.now() + 100ms});
    const answer patient = ask(guard, {.deadline = clock.now() + 5s});
    EXPECT_EQ(time_for_a_call(), 60s);
    hasty->value().run([&] {
        EXPECT_EQ(patient->value().run([&] { return time_for_a_call(); }), 5s);
        EXPECT_EQ(time_for_a_call(), 100ms);
    });
    EXPECT_THROW(hasty->value().run([] { throw std::runtime_error{"bug"}; }), std::runtime_error);
    EXPECT_EQ(time_for_a_call(), 60s);
}

TEST_F(inbound_guard, a_permit_gives_its_place_back_once) {
    const inbound guard = make();
    permit kept = std::move(ask(guard, {.deadline = clock.now() + 1s})->value());
    clock.advance(1s);
    kept = std::move(ask(guard)->value());
    EXPECT_EQ(guard.status().bulkhead.in_flight, 1);
    EXPECT_EQ(guard.status().late, 1);
    kept.release();
    kept.release();
    EXPECT_EQ(guard.status().bulkhead.in_flight, 0);
}

TEST_F(inbound_guard, a_reload_keeps_what_was_spent_and_lets_waiters_in) {
    inbound_options options{.limits = {{"all", {.rate = {2, 1h}}}}, .bulkhead = {.concurrent = 1}};
    const inbound guard = make(options);
    const answer first = ask(guard);
    const answer second = ask(guard);
    options.bulkhead.concurrent = 9;
    options.limits[0].options.rate.count = 3;
    guard.reconfigure(options);
    EXPECT_EQ(status_of(second), 200);
    EXPECT_TRUE(guard.admit({}));
    EXPECT_FALSE(guard.admit({}));

    options.limits.push_back(options.limits[0]);
    EXPECT_THAT([&] { guard.reconfigure(options); },
                testing::ThrowsMessage<invalid_options>(testing::StrEq("limits.all is named twice")));
    guard.reconfigure({});
    EXPECT_TRUE(guard.admit({}));
}

TEST_F(inbound_guard, guards_can_share_a_limiter) {
    const inbound_options options{
        .limits = {{.name = "all", .shared = std::make_shared<rate_limiter>(limiter_options{.rate = {1, 1h}})}}};
    EXPECT_TRUE(make(options).admit({}));
    EXPECT_FALSE(make(options).admit({}));
}

TEST_F(inbound_guard, a_store_decides_the_limits) {
    struct slow_store final : quota_store {
        struct pending final : question {
            explicit pending(const quota& from) : decision{from} {}
            quota poll(instant /*now*/) override { return decision; }
            const quota& decision;
        };
        std::unique_ptr<question> ask(std::span<const charge> charges, instant /*now*/, waker_source& wakers,
                                      instant /*deadline*/) override {
            key = charges[0].key;
            wake = wakers.make_waker();
            return std::make_unique<pending>(decision);
        }
        quota decision{.wait_until = never};
        std::string key;
        waker wake;
    };
    const auto store = std::make_shared<slow_store>();
    const answer got = ask(make({.limits = {{"per-ip", {.rate = {9, 1s}}, &inbound_request::caller}}, .store = store}),
                           {.caller = "a"});
    EXPECT_EQ(status_of(got), 0);
    EXPECT_EQ(store->key, "a");
    store->decision = {.retry_after = 7s};
    store->wake();
    EXPECT_EQ(got->value().retry_after_header(), "7");
    store->wake();
}

TEST_F(inbound_guard, a_store_may_have_its_answer_before_ask_returns) {
    struct quick_store final : quota_store {
        struct decided final : question {
            explicit decided(int& count) : polls{count} {}
            quota poll(instant /*now*/) override {
                ++polls;
                return {.admitted = true};
            }
            int& polls;
        };
        std::unique_ptr<question> ask(std::span<const charge> /*charges*/, instant /*now*/, waker_source& wakers,
                                      instant /*deadline*/) override {
            wakers.make_waker()();
            return std::make_unique<decided>(polls);
        }
        int polls = 0;
    };
    for (const bool observe : {false, true}) {
        const auto store = std::make_shared<quick_store>();
        const inbound_limit limit{.name = "all", .options = {.rate = {9, 1s}}, .observe = observe};
        EXPECT_EQ(status_of(ask(make({.limits = {limit}, .store = store}))), 200);
        EXPECT_EQ(store->polls, 1);
    }
}

TEST(inbound_threads, every_request_is_answered_once_and_the_limit_holds) {
    const inbound guard{"orders", {.bulkhead = {.concurrent = 2, .wait = 1h}}};
    std::atomic<int> inside{0};
    const auto work = [&] {
        EXPECT_LE(++inside, 2);
        std::this_thread::yield();
        --inside;
    };
    race(6, [&](int index) {
        for (int i = 0; i < 100; ++i) {
            if (index < 2) {
                const auto admitted = guard.admit({});
                EXPECT_TRUE(admitted);
                work();
                continue;
            }
            std::stop_source hang_up;
            std::promise<permit> promised;
            std::future<permit> future = promised.get_future();
            guard.async_admit({.stop = hang_up.get_token()}, [promised = std::move(promised)](permit decided) mutable {
                promised.set_value(std::move(decided));
            });
            if (index == 2) hang_up.request_stop();
            if (const permit decided = future.get()) work();
        }
    });
    const inbound_status seen = guard.status();
    EXPECT_EQ(seen.admitted + seen.of(reason::cancelled), 600);
    EXPECT_GE(seen.admitted, 500);
    EXPECT_EQ(seen.bulkhead.in_flight + seen.bulkhead.waiting, 0);
}

}  // namespace
}  // namespace seawall
