#include <map>

#include <seawall/saga.hpp>

#include "toolkit/support.hpp"

namespace seawall {
namespace {

struct compensating : testing::Test {
    // Each entry of `faults` makes that action fail once.
    result<void> act(const std::string& name) {
        log.push_back(name);
        const auto fault = faults.extract(name);
        if (fault) return fault.mapped();
        return {};
    }
    saga_step step(const std::string& name) {
        return {name, [this, name] { return act(name); }, [this, name] { return act("un" + name); }, repeatable};
    }
    saga make(saga_options options = {}, saga_progress from = {}) {
        return saga{{step("hold"), step("charge"), step("ship")}, std::move(options), from, clock};
    }

    manual_clock clock;
    std::vector<std::string> log;
    std::map<std::string, failure> faults;
    bool repeatable = false;
};

TEST_F(compensating, steps_run_in_order_and_only_once) {
    saga order = make();
    EXPECT_TRUE(order.run());
    EXPECT_TRUE(order.run());
    EXPECT_THAT(log, ElementsAre("hold", "charge", "ship"));
    EXPECT_EQ(order.progress().phase, saga_phase::completed);
}

TEST_F(compensating, a_failure_for_good_undoes_in_reverse_all_that_may_have_taken_effect) {
    faults["ship"] = {.error = reset_error};
    saga order = make();
    EXPECT_EQ(order.run().error().error, reset_error);
    EXPECT_THAT(log, ElementsAre("hold", "charge", "ship", "unship", "uncharge", "unhold"));
    EXPECT_EQ(order.progress().phase, saga_phase::undone);
    EXPECT_EQ(order.failed_step(), "ship");
}

TEST_F(compensating, a_step_that_certainly_did_nothing_is_not_undone) {
    faults["charge"] = {.sent = false};
    EXPECT_FALSE(make().run());
    EXPECT_THAT(log, ElementsAre("hold", "charge", "unhold"));
}

TEST_F(compensating, a_refusal_pauses_and_the_next_run_resumes_after_the_last_completed_step) {
    faults["charge"] = {.reason = reason::breaker_open, .sent = false};
    saga order = make();
    EXPECT_EQ(reason_of(order.run()), reason::breaker_open);
    EXPECT_EQ(order.progress(), (saga_progress{.done = 1}));
    EXPECT_TRUE(order.run());
    EXPECT_THAT(log, ElementsAre("hold", "charge", "charge", "ship"));
}

TEST_F(compensating, a_step_that_timed_out_is_repeated_only_if_it_is_idempotent) {
    faults["charge"] = {.reason = reason::timeout};
    EXPECT_EQ(reason_of(make().run()), reason::timeout);
    EXPECT_THAT(std::exchange(log, {}), ElementsAre("hold", "charge", "uncharge", "unhold"));

    repeatable = true;
    faults["charge"] = {.reason = reason::timeout};
    saga order = make();
    EXPECT_FALSE(order.run());
    EXPECT_TRUE(order.run());
    EXPECT_THAT(log, ElementsAre("hold", "charge", "charge", "ship"));
}

TEST_F(compensating, a_step_whose_second_call_is_refused_is_undone_for_its_first) {
    const pipeline bank{"bank", {}, {.clock = &clock}};
    const pipeline ledger{"ledger", {}, {.clock = &clock}};
    ledger.breaker().force_open(clock.now());
    saga_step pay = step("pay");
    pay.run = [&] {
        bank.call([&] { log.emplace_back("pay"); });
        ledger.call([] {});
    };
    EXPECT_EQ(reason_of(saga{{pay}, {}, {}, clock}.run()), reason::breaker_open);
    EXPECT_THAT(log, ElementsAre("pay", "unpay"));
}

TEST_F(compensating, a_later_refusal_does_not_clear_the_doubt) {
    repeatable = true;
    faults["charge"] = {.reason = reason::breaker_open, .sent = false};
    saga order = make({}, {.done = 1, .in_doubt = true});
    EXPECT_FALSE(order.run());
    EXPECT_TRUE(order.undo());
    EXPECT_THAT(log, ElementsAre("charge", "uncharge", "unhold"));
}

TEST_F(compensating, an_undo_that_fails_is_resumed_and_the_cause_is_kept) {
    faults = {{"ship", {.sent = false, .error = refused_error}}, {"uncharge", {.error = reset_error}}};
    saga order = make();
    EXPECT_EQ(order.run().error().error, reset_error);
    EXPECT_EQ(order.progress().phase, saga_phase::undoing);
    EXPECT_EQ(order.run().error().error, refused_error);
    EXPECT_THAT(log, ElementsAre("hold", "charge", "ship", "uncharge", "uncharge", "unhold"));
}

TEST_F(compensating, the_caller_may_say_what_is_for_good) {
    faults["hold"] = {.sent = false};
    saga order = make({.for_good = [](const failure&) { return false; }});
    EXPECT_FALSE(order.run());
    EXPECT_TRUE(order.run());
}

TEST_F(compensating, a_deadline_pauses_it_between_steps) {
    saga order{{{.run = [&] { clock.advance(1s); }}, step("ship")}, {}, {}, clock};
    EXPECT_EQ(reason_of(order.run({.deadline = clock.now() + 1s})), reason::timeout);
    EXPECT_TRUE(log.empty());
    EXPECT_TRUE(order.run());
}

TEST_F(compensating, a_crash_at_any_save_leaves_all_done_once_or_all_undone) {
    for (int saves_before_crash = 0; saves_before_crash < 7; ++saves_before_crash) {
        log.clear();
        saga_progress stored;
        int left = saves_before_crash;
        const auto save = [&](const saga_progress& now) -> result<void> {
            if (left-- == 0) throw std::runtime_error{"crash"};
            stored = now;
            return {};
        };
        ASSERT_FALSE(make({.save = save}).run());
        const bool completed = make({.save = save}, stored).run().has_value();
        EXPECT_EQ(stored.phase, completed ? saga_phase::completed : saga_phase::undone);
        for (const std::string name : {"hold", "charge", "ship"}) {
            const auto done = std::ranges::count(log, name);
            EXPECT_LE(done, 1);
            EXPECT_EQ(done - std::ranges::count(log, "un" + name), completed ? 1 : 0) << saves_before_crash;
        }
    }
}

TEST_F(compensating, progress_that_does_not_fit_the_steps_is_refused) {
    EXPECT_EQ(complaint_of([&] { make({}, {.done = 3, .in_doubt = true}); }),
              "from counts more steps than the saga has");
}

}  // namespace
}  // namespace seawall
