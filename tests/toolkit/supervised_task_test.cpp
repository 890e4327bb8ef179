#include <atomic>

#include <seawall/supervised_task.hpp>

#include "toolkit/support.hpp"

namespace seawall {
namespace {

bool reaches(const supervised_task& task, task_state state) {
    return eventually([&] { return task.status().state == state; });
}

struct supervising : testing::Test {
    supervised_task_options noting(supervised_task_options options) {
        options.jitter = jitter::none;
        options.on_exit = [this](const task_status& now) {
            if (now.state == task_state::backing_off) delays.push_back(now.backoff);
        };
        return options;
    }

    manual_clock clock;
    std::vector<duration> delays;
    int runs = 0;
};

TEST_F(supervising, a_failing_task_restarts_with_growing_delays_until_it_succeeds) {
    const instant began = clock.now();
    const supervised_task task{noting({.backoff = 1s, .max_backoff = 3s}),
                               [&] {
                                   if (++runs < 5) throw std::runtime_error{"lost the connection"};
                               },
                               clock};
    ASSERT_TRUE(reaches(task, task_state::finished));
    EXPECT_THAT(delays, ElementsAre(1s, 2s, 3s, 3s));
    EXPECT_EQ(clock.now() - began, 9s);
    EXPECT_EQ(task.status().restarts, 4U);
    EXPECT_FALSE(task.status().last_failure);
}

TEST_F(supervising, it_gives_up_after_max_restarts_in_a_row_and_a_stable_run_starts_afresh) {
    const supervised_task task{noting({.backoff = 1s, .stable_after = 1min, .max_restarts = 2}),
                               [&] {
                                   if (++runs == 3) clock.advance(1min);
                                   return reset_error;
                               },
                               clock};
    ASSERT_TRUE(reaches(task, task_state::gave_up));
    EXPECT_THAT(delays, ElementsAre(1s, 2s, 1s, 2s));
    EXPECT_EQ(task.status().last_failure->error, reset_error);
}

TEST_F(supervising, restart_always_restarts_a_task_that_returned) {
    const supervised_task task{noting({.restart = restart::always, .max_restarts = 2}), [&] { ++runs; }, clock};
    ASSERT_TRUE(reaches(task, task_state::gave_up));
    EXPECT_EQ(runs, 3);
}

TEST_F(supervising, a_stop_ends_a_backoff_and_starts_nothing) {
    manual_clock still{manual_clock::waits::block};
    supervised_task task{{}, [&] { return ++runs, reset_error; }, still};
    still.await_sleepers(1);
    EXPECT_EQ(task.status().state, task_state::backing_off);
    task.request_stop();
    ASSERT_TRUE(reaches(task, task_state::stopped));
    EXPECT_EQ(runs, 1);
}

TEST_F(supervising, destroying_it_cancels_a_pipeline_call_in_its_body) {
    const pipeline guards{"feed", {}, {.clock = &clock}};
    gate held;
    std::optional<reason> ended_for;
    {
        const auto listen = [&](attempt& current) { return held.pass(current) ? std::error_code{} : reset_error; };
        const supervised_task task{{}, [&] { ended_for = reason_of(guards.try_call(listen)); }, clock};
        held.await_arrivals(1);
    }
    EXPECT_EQ(ended_for, reason::cancelled);
}

TEST_F(supervising, a_backoff_of_nothing_is_refused_since_it_would_spin) {
    EXPECT_EQ(complaint_of([] { supervised_task{{.backoff = 0s}, [] {}}; }), "backoff must be longer than 0");
}

}  // namespace
}  // namespace seawall
