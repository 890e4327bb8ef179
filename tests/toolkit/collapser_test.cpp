#include <atomic>

#include <seawall/collapser.hpp>

#include "toolkit/support.hpp"

namespace seawall {
namespace {

struct collapsing : testing::Test {
    result<int> work(attempt& current) {
        const int run = ++runs;
        if (!held.pass(current)) return failure{.error = reset_error};
        return run;
    }
    std::future<result<int>> ask(const call_options& call = {}, const char* key = "key") {
        return meanwhile([=, this] { return calls.try_call(key, call, [&](attempt& a) { return work(a); }); });
    }
    std::future<result<int>> lead(const call_options& call = {}) {
        auto leader = ask(call);
        held.await_arrivals(1);
        return leader;
    }
    std::future<result<int>> follow(const call_options& call = {}) {
        auto follower = ask(call);
        clock.await_sleepers(1);
        return follower;
    }

    manual_clock clock{manual_clock::waits::block};
    collapser<int> calls{clock};
    gate held;
    std::atomic<int> runs = 0;
    std::stop_source first;
    std::stop_source second;
};

TEST_F(collapsing, overlapping_calls_share_one_run_and_later_ones_do_not) {
    auto leader = lead();
    auto follower = follow();
    EXPECT_EQ(calls.status().waiting, 1);
    held.open();
    EXPECT_EQ(leader.get().value(), 1);
    EXPECT_EQ(follower.get().value(), 1);
    EXPECT_EQ(ask().get().value(), 2);
    EXPECT_EQ(calls.status().collapsed, 1U);
    EXPECT_EQ(calls.status().running, 0);
}

TEST_F(collapsing, other_keys_run_apart) {
    auto leader = lead();
    auto other = ask({}, "other");
    held.await_arrivals(2);
    held.open();
    EXPECT_EQ(other.get().value(), 2);
}

TEST_F(collapsing, when_the_leader_cancels_the_others_still_get_their_result) {
    auto leader = lead({.stop = first.get_token()});
    auto follower = follow();
    first.request_stop();
    held.open();
    EXPECT_EQ(follower.get().value(), 1);
}

TEST_F(collapsing, work_stops_only_when_all_have_left) {
    std::stop_token work_stop;
    auto leader = meanwhile([&] {
        return calls.try_call("key", {.deadline = clock.now() + 1s}, [&](attempt& current) {
            work_stop = current.stop_token();
            return work(current);
        });
    });
    held.await_arrivals(1);
    auto follower = follow({.stop = second.get_token()});
    clock.advance(1s);
    EXPECT_FALSE(work_stop.stop_requested());

    second.request_stop();
    EXPECT_EQ(reason_of(follower.get()), reason::cancelled);
    const auto led = leader.get();
    EXPECT_EQ(reason_of(led), reason::timeout);
    EXPECT_EQ(led.error().error, reset_error);
}

TEST_F(collapsing, a_follower_leaves_at_its_own_deadline) {
    auto leader = lead();
    auto follower = follow({.deadline = clock.now() + 1s});
    clock.advance(1s);
    EXPECT_EQ(reason_of(follower.get()), reason::timeout);
    held.open();
    EXPECT_EQ(leader.get().value(), 1);
}

TEST_F(collapsing, a_pipeline_inside_does_not_inherit_the_cancellation_of_a_pipeline_around_the_leader) {
    const pipeline outer{"outer", {}, {.clock = &clock}};
    const pipeline inner{"inner", {}, {.clock = &clock}};
    const auto guarded = [&] { return inner.try_call([&](attempt& current) { return work(current); }); };
    auto leader = meanwhile(
        [&] { return outer.try_call({.stop = first.get_token()}, [&] { return calls.try_call("key", guarded); }); });
    held.await_arrivals(1);
    auto follower = follow();
    first.request_stop();
    held.open();
    EXPECT_EQ(follower.get().value(), 1);
}

TEST_F(collapsing, nobody_joins_a_run_that_is_being_stopped) {
    const auto answer = calls.try_call("key", {.stop = first.get_token()}, [&] {
        first.request_stop();
        return meanwhile([&] { return calls.try_call("key", [] { return 7; }); }).get();
    });
    EXPECT_EQ(answer.value(), 7);
}

TEST_F(collapsing, everyone_gets_what_the_function_threw) {
    auto leader = meanwhile([&] {
        return calls.try_call("key", [&](attempt& current) -> int {
            held.pass(current);
            throw std::runtime_error{"no stock"};
        });
    });
    held.await_arrivals(1);
    auto follower = follow();
    held.open();
    EXPECT_THAT(leader.get().error().message(), HasSubstr("no stock"));
    EXPECT_THAT(follower.get().error().message(), HasSubstr("no stock"));
}

TEST_F(collapsing, a_forgotten_run_is_not_joined) {
    auto leader = lead();
    calls.forget("key");
    EXPECT_EQ(calls.try_call("key", [] { return 7; }).value(), 7);
    held.open();
}

TEST_F(collapsing, work_that_asks_for_its_own_key_does_not_wait_for_itself) {
    EXPECT_EQ(calls.try_call("key", [&] { return calls.try_call("key", [] { return 7; }); }).value(), 7);
}

TEST_F(collapsing, racing_callers_never_run_one_key_twice_at_once) {
    std::atomic<int> inside = 0;
    race(8, [&](int) {
        for (int i = 0; i < 300; ++i) {
            const auto answer = calls.try_call("key", [&] {
                const int together = ++inside;
                std::this_thread::yield();
                --inside;
                return together;
            });
            ASSERT_EQ(answer.value(), 1);
        }
    });
    EXPECT_EQ(calls.status().runs + calls.status().collapsed, 2400U);
}

}  // namespace
}  // namespace seawall
