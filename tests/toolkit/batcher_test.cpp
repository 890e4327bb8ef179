#include <seawall/batcher.hpp>

#include "toolkit/support.hpp"

namespace seawall {
namespace {

struct batching : testing::Test {
    using doubler = batcher<int, int>;

    // Doubles each item. A negative one fails alone.
    doubler make(const batcher_options& options) {
        return {options,
                [this](const std::vector<int>& items, attempt& current) {
                    if (holding) was_stopped = !held.pass(current);
                    std::vector<result<int>> doubled;
                    doubled.reserve(items.size());
                    for (const int item : items) doubled.push_back(item < 0 ? result<int>{failure{}} : 2 * item);
                    return doubled;
                },
                clock};
    }
    static std::future<result<int>> ask(doubler& calls, int item, const call_options& call = {}) {
        return meanwhile([&calls, item, call] { return calls.try_call(item, call); });
    }
    static bool has_waiting(const doubler& calls, int count) {
        return eventually([&] { return calls.status().waiting == count; });
    }

    manual_clock clock{manual_clock::waits::block};
    gate held;
    bool holding = false;
    std::atomic<bool> was_stopped = false;
    std::stop_source leaving;
};

TEST_F(batching, a_full_batch_goes_at_once_and_each_caller_gets_its_own_answer) {
    auto calls = make({.max_size = 3, .max_delay = 1h});
    auto one = ask(calls, 1);
    auto bad = ask(calls, -1);
    auto two = ask(calls, 2);
    EXPECT_EQ(one.get().value(), 2);
    EXPECT_EQ(reason_of(bad.get()), reason::failed);
    EXPECT_EQ(two.get().value(), 4);
    EXPECT_EQ(calls.status().batches, 1U);
}

TEST_F(batching, a_part_batch_goes_when_its_oldest_item_has_waited) {
    auto calls = make({.max_delay = 10ms});
    auto one = ask(calls, 1);
    ASSERT_TRUE(has_waiting(calls, 1));
    clock.advance(9ms);
    auto two = ask(calls, 2);
    ASSERT_TRUE(has_waiting(calls, 2));
    clock.advance(1ms);
    EXPECT_EQ(one.get().value(), 2);
    EXPECT_EQ(two.get().value(), 4);
    EXPECT_EQ(calls.status().batches, 1U);
}

TEST_F(batching, the_item_of_a_caller_who_left_in_time_is_not_sent) {
    auto calls = make({.max_delay = 10ms});
    auto gone = ask(calls, 1, {.deadline = clock.now() + 5ms});
    auto stays = ask(calls, 2);
    ASSERT_TRUE(has_waiting(calls, 2));
    clock.advance(5ms);
    const auto answer = gone.get();
    EXPECT_EQ(reason_of(answer), reason::timeout);
    EXPECT_FALSE(answer.error().sent);
    clock.advance(5ms);
    EXPECT_EQ(stays.get().value(), 4);
    EXPECT_EQ(calls.status().items, 1U);
}

TEST_F(batching, a_bulk_call_goes_on_while_any_caller_stays) {
    holding = true;
    auto calls = make({.max_size = 2});
    auto gone = ask(calls, 1, {.stop = leaving.get_token()});
    auto stays = ask(calls, 2);
    held.await_arrivals(1);
    leaving.request_stop();
    EXPECT_TRUE(gone.get().error().sent);
    held.open();
    EXPECT_EQ(stays.get().value(), 4);
    EXPECT_FALSE(was_stopped);
}

TEST_F(batching, a_bulk_call_is_stopped_when_all_its_callers_have_left) {
    holding = true;
    auto calls = make({.max_size = 1});
    auto gone = ask(calls, 1, {.stop = leaving.get_token()});
    held.await_arrivals(1);
    leaving.request_stop();
    EXPECT_TRUE(eventually([&] { return was_stopped.load(); }));
}

TEST_F(batching, past_the_queue_callers_are_refused) {
    holding = true;
    auto calls = make({.max_size = 1, .queue = 1});
    auto sent = ask(calls, 1);
    held.await_arrivals(1);
    auto queued = ask(calls, 2);
    ASSERT_TRUE(has_waiting(calls, 1));
    EXPECT_EQ(reason_of(calls.try_call(3)), reason::queue_full);
    held.open();
    EXPECT_EQ(queued.get().value(), 4);
}

TEST_F(batching, a_wrong_count_of_answers_fails_the_batch) {
    const auto two_answers = [](std::vector<int>&) { return std::vector{1, 2}; };
    // The batcher ends first: ThreadSanitizer cannot see the count that lets another thread free an exception.
    const result<int> answer = doubler{{.max_size = 1}, two_answers, clock}.try_call(1);
    EXPECT_THAT(answer.error().message(), HasSubstr("gave 2 answers for 1 items"));
}

TEST_F(batching, items_and_values_may_be_move_only) {
    using pointer = std::unique_ptr<int>;
    batcher<pointer, pointer> echo{
        {.max_size = 1}, [](std::vector<pointer>& items) { return std::move(items); }, clock};
    EXPECT_EQ(*echo.try_call(std::make_unique<int>(7)).value(), 7);
}

TEST_F(batching, racing_callers_never_get_each_others_answers) {
    auto calls = make({.max_size = 3, .max_delay = 0s, .concurrent = 2});
    race(8, [&](int thread) {
        for (int item = thread * 100; item < thread * 100 + 100; ++item)
            ASSERT_EQ(calls.try_call(item).value(), 2 * item);
    });
    EXPECT_EQ(calls.status().items, 800U);
    EXPECT_GE(calls.status().batches, 800U / 3);
}

TEST_F(batching, a_queue_that_could_never_fill_a_batch_is_refused) {
    EXPECT_THAT(complaint_of([&] { make({.max_size = 10, .queue = 5}); }),
                HasSubstr("queue must be at least max_size"));
}

}  // namespace
}  // namespace seawall
