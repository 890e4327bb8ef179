// The rules of delivery, on the manual clock. The test is the driver, over a real store.
#include "queue/dispatcher.hpp"

#include <deque>
#include <functional>
#include <map>

#include <gmock/gmock.h>

#include "core/support.hpp"
#include "queue/sqlite/store.hpp"
#include "store/scratch_folder.hpp"

namespace seawall::queue {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using enum delivery_result;

class rules : public testing::Test {
protected:
    void start(const queue_options& options = {}, bool has_last_resort = false) {
        machine.emplace("q", options, has_last_resort);
    }

    moment now() const {
        return {clock.now(), timestamp{std::chrono::floor<timestamp::duration>(clock.now().time_since_epoch())}};
    }

    // A message's id is its name in the test.
    void add(std::initializer_list<std::string> ids, std::optional<timestamp> not_before = {}) {
        for (const std::string& id : ids) {
            const addition one{"q", id, {.key = id, .not_before = not_before}, {1000, 1'000'000}};
            ASSERT_TRUE(stored->write({}, {&one, 1}, now().wall).front());
        }
        machine->expect(not_before.value_or(now().wall));
    }

    // Obeys until only deliveries and the clock are left, and says when to ask again.
    instant obey() {
        for (;;) {
            const orders given = machine->next(now());
            for (const dispatch& each : given.deliveries) {
                const std::string label = (each.last_resort ? "last " : "") + each.content->id;
                out.push_back(each.content->id);
                started.push_back(label);
                times[label].push_back(clock.now().time_since_epoch());
            }
            if (given.settlements.empty() && !given.claim) return given.ask_again;
            stored->write(given.settlements, {}, now().wall);
            for (const settlement& each : given.settlements) machine->settled(each);
            if (given.claim) machine->claimed(stored->take("q", *given.claim, now().wall));
        }
    }

    void finish(const std::string& id, delivery how) {
        std::erase(out, id);
        machine->finished(id, std::move(how), now());
    }

    // Lets time pass, while the dependency answers each delivery at once.
    void run_for(duration span, const std::function<delivery(const std::string&)>& answer) {
        const instant end = clock.now() + span;
        for (;;) {
            const instant wake = obey();
            if (!out.empty()) {
                finish(std::string{out.front()}, answer(out.front()));
                continue;
            }
            clock.advance(std::min(wake, end) - clock.now());
            if (wake > end) return;
        }
    }
    void run_for(duration span, delivery_result all) {
        run_for(span, [all](const std::string&) { return delivery{all, "why"}; });
    }

    message seen(const std::string& id) { return stored->find("q", id, false).value(); }

    store::scratch_folder folder;
    std::unique_ptr<message_store> stored = open_sqlite_store(folder.path());
    manual_clock clock;
    std::optional<dispatcher> machine;
    std::deque<std::string> out;
    std::vector<std::string> started;
    std::map<std::string, std::vector<duration>> times;
};

TEST_F(rules, one_at_a_time_keeps_order_across_batches) {
    start({.batch = 2});
    add({"a", "b", "c", "d", "e"});
    obey();
    EXPECT_THAT(started, ElementsAre("a"));
    run_for(1s, delivered);
    EXPECT_THAT(started, ElementsAre("a", "b", "c", "d", "e"));
    EXPECT_TRUE(machine->idle());
}

TEST_F(rules, concurrency_is_reached_even_with_a_smaller_batch) {
    start({.concurrency = 3, .batch = 1});
    add({"a", "b", "c", "d"});
    obey();
    EXPECT_THAT(out, ElementsAre("a", "b", "c"));
}

TEST_F(rules, a_rate_spaces_deliveries_evenly) {
    start({.concurrency = 5, .rate = {20, 1min}});
    add({"a", "b", "c"});
    run_for(1min, delivered);
    EXPECT_THAT(times["b"], ElementsAre(3s));
    EXPECT_THAT(times["c"], ElementsAre(6s));
}

TEST_F(rules, a_message_waits_for_its_time_and_its_retention_runs_from_then) {
    start();
    add({"later"}, now().wall + std::chrono::days{10});
    add({"now"});
    run_for(std::chrono::days{11}, delivered);
    EXPECT_THAT(times["now"], ElementsAre(0s));
    EXPECT_THAT(times["later"], ElementsAre(std::chrono::days{10}));
}

TEST_F(rules, failures_follow_the_delays_and_end_in_quarantine) {
    start({.attempts = 5, .delays = {10s, 30s}});
    add({"a"});
    run_for(1h, failed);
    EXPECT_THAT(times["a"], ElementsAre(0s, 10s, 40s, 70s, 100s));
    EXPECT_EQ(seen("a").state, message_state::quarantined);
    EXPECT_EQ(seen("a").reason, "ran out of attempts (5): why");
}

TEST_F(rules, an_outage_uses_up_no_attempts) {
    start({.attempts = 1});
    add({"before"});
    run_for(1s, delivered);
    add({"a", "b", "c"});
    run_for(3h, unavailable);
    for (const char* id : {"a", "b", "c"}) {
        EXPECT_GT(seen(id).tries, 30);
        EXPECT_EQ(seen(id).attempts, 0);
    }
    run_for(6min, delivered);
    EXPECT_EQ(stored->status("q", now().wall).delivered, 4);
}

TEST_F(rules, a_message_that_alone_looks_like_an_outage_runs_out_and_blocks_no_other) {
    start({.attempts = 2, .delays = {10s}});
    add({"poison"});
    for (const std::string id : {"a", "b", "c"}) {
        add({id});
        const duration accepted = clock.now().time_since_epoch();
        run_for(9s, [](const std::string& which) { return delivery{which == "poison" ? unavailable : delivered}; });
        EXPECT_THAT(times[id], ElementsAre(accepted));
    }
    EXPECT_EQ(seen("poison").state, message_state::quarantined);
    EXPECT_EQ(seen("poison").tries, 3);
}

TEST_F(rules, an_outage_is_probed_ever_more_slowly_and_by_one_message) {
    start({.concurrency = 4, .delays = {1h}});
    for (int i = 0; i < 100; ++i) add({std::to_string(i)});
    run_for(13s, unavailable);
    started.clear();
    run_for(1min, unavailable);
    EXPECT_EQ(started.size(), 6U);
}

TEST_F(rules, delivery_resumes_gently) {
    start({.concurrency = 8, .delays = {1h}});
    for (int i = 0; i < 100; ++i) add({std::to_string(i)});
    run_for(1s, unavailable);
    clock.advance(10s);
    std::vector<std::size_t> waves;
    for (int wave = 0; wave < 5; ++wave) {
        obey();
        waves.push_back(out.size());
        while (!out.empty()) finish(std::string{out.front()}, {});
    }
    EXPECT_THAT(waves, ElementsAre(1, 2, 4, 8, 8));
}

TEST_F(rules, retry_after_holds_the_message_in_full_and_the_queue_for_a_minute_at_most) {
    start();
    add({"a", "b"});
    obey();
    finish("a", {.result = unavailable, .retry_after = 1h});
    run_for(2h, delivered);
    EXPECT_THAT(times["a"], ElementsAre(0s, 1h));
    EXPECT_THAT(times["b"], ElementsAre(1min));
}

TEST_F(rules, a_local_refusal_is_no_try_and_keeps_the_order) {
    start();
    add({"a", "b"});
    obey();
    finish("a", {.result = postponed, .retry_after = 7s});
    run_for(1min, delivered);
    EXPECT_THAT(started, ElementsAre("a", "a", "b"));
    EXPECT_THAT(times["a"], ElementsAre(0s, 7s));
    EXPECT_EQ(seen("a").tries, 1);
}

TEST_F(rules, a_refused_credential_pauses_the_queue_at_no_cost_until_it_works) {
    start({.attempts = 1});
    add({"a", "b", "c"});
    run_for(1min, unauthorized);
    started.clear();
    run_for(1h, unauthorized);
    EXPECT_EQ(started.size(), 360U);
    EXPECT_EQ(machine->own_pause(), "until its credential works: why");

    run_for(21s, delivered);
    EXPECT_FALSE(machine->own_pause());
    EXPECT_EQ(stored->status("q", now().wall).delivered, 3);
}

TEST_F(rules, a_message_that_alone_is_not_authorized_is_quarantined_and_pauses_nothing) {
    start();
    add({"bad", "good"});
    run_for(1s, [&](const std::string& id) {
        EXPECT_FALSE(machine->own_pause());
        return delivery{id == "bad" ? unauthorized : delivered, "401"};
    });
    EXPECT_EQ(seen("bad").reason, "rejected: 401");
    EXPECT_EQ(seen("good").state, message_state::delivered);
}

TEST_F(rules, the_backlog_of_one_refused_webhook_does_not_hold_up_another) {
    start();
    for (int i = 0; i < 50; ++i) add({std::to_string(i)});
    const addition other{"q", "good", {.subject = "another", .key = "good"}, {1000, 1'000'000}};
    stored->write({}, {&other, 1}, now().wall);
    run_for(1s, [](const std::string& id) { return delivery{id == "good" ? delivered : unauthorized, "401"}; });
    EXPECT_EQ(seen("good").state, message_state::delivered);
}

TEST_F(rules, a_pause_ends_once_the_refused_message_is_dropped) {
    start();
    add({"a"});
    run_for(1min, unauthorized);
    ASSERT_TRUE(machine->own_pause());
    stored->drop("q", "a");
    clock.advance(21s);
    obey();
    EXPECT_FALSE(machine->own_pause());
}

TEST_F(rules, messages_that_fail_alike_with_none_delivered_use_up_no_attempts) {
    start({.attempts = 1});
    add({"a", "b"});
    run_for(1h, failed);
    // Nor does a restart make the first of them look alone.
    start({.attempts = 1});
    run_for(1h, failed);
    EXPECT_EQ(seen("a").attempts + seen("b").attempts, 0);
    run_for(6min, delivered);
    EXPECT_EQ(stored->status("q", now().wall).delivered, 2);
}

TEST_F(rules, messages_that_fail_alike_run_out_while_others_are_delivered) {
    start({.attempts = 3, .delays = {10s}});
    add({"bad 1", "bad 2"});
    for (const std::string id : {"a", "b", "c"}) {
        add({id});
        run_for(9s, [](const std::string& which) { return delivery{which.starts_with("bad") ? failed : delivered}; });
    }
    for (const char* id : {"bad 1", "bad 2"}) {
        EXPECT_EQ(seen(id).state, message_state::quarantined);
        EXPECT_EQ(seen(id).tries, 3);
    }
}

TEST_F(rules, a_4xx_is_an_outage_for_an_hour_and_the_next_one_starts_afresh) {
    start();
    const auto not_found = [](const std::string&) { return delivery{.result = failed, .status = 404}; };
    for (const std::string round : {"1", "2"}) {
        add({"a" + round, "b" + round});
        run_for(59min, not_found);
        EXPECT_EQ(seen("a" + round).attempts + seen("b" + round).attempts, 0);
        run_for(1h, not_found);
        EXPECT_EQ(stored->status("q", now().wall).waiting, 0);
    }
}

TEST_F(rules, messages_that_fail_each_in_its_own_way_run_out) {
    start();
    add({"404", "500"});
    run_for(1h, [](const std::string& id) { return delivery{.result = failed, .status = std::stoi(id)}; });
    EXPECT_EQ(stored->status("q", now().wall).quarantined, 2);
}

TEST_F(rules, every_try_that_may_have_taken_effect_counts) {
    start({.attempts = 3});
    add({"a", "b"});
    run_for(1h, unconfirmed);
    EXPECT_THAT(started, ElementsAre("a", "b", "a", "b", "a", "b"));
    EXPECT_EQ(seen("a").reason, "ran out of attempts (3): why");
}

TEST_F(rules, a_rejected_message_is_quarantined_at_once) {
    start();
    add({"a", "b"});
    run_for(1s, [](const std::string& id) { return delivery{id == "a" ? rejected : delivered, "400", "bad field"}; });
    EXPECT_EQ(seen("a").reason, "rejected: 400");
    EXPECT_EQ(seen("a").answer, "bad field");
    EXPECT_EQ(seen("b").state, message_state::delivered);
}

TEST_F(rules, a_message_that_outlives_its_retention_is_quarantined_on_time) {
    start({.delays = {1h}, .retention = 90min});
    add({"a"});
    run_for(90min, unavailable);
    EXPECT_EQ(seen("a").state, message_state::quarantined);
    EXPECT_EQ(seen("a").reason, expiry_reason);
}

TEST_F(rules, the_last_resort_is_tried_once_and_holds_up_no_other_message) {
    start({}, true);
    add({"a", "b", "c"});
    obey();
    finish("a", {rejected, "400"});
    obey();
    finish("b", {rejected, "400"});
    obey();
    EXPECT_THAT(started, ElementsAre("a", "b", "last a", "c"));
    finish("a", {.answer = "filed"});
    obey();
    finish("b", {unavailable, "503"});
    obey();
    EXPECT_EQ(seen("a").state, message_state::delivered);
    EXPECT_EQ(seen("a").answer, "filed");
    EXPECT_EQ(seen("b").reason, "rejected: 400; the last resort failed too: 503");
}

TEST_F(rules, a_claimed_message_that_is_dropped_is_not_started) {
    start();
    add({"a", "b", "c"});
    obey();
    stored->drop("q", "b");
    machine->lose("b");
    run_for(1s, delivered);
    EXPECT_THAT(started, ElementsAre("a", "c"));
}

TEST_F(rules, deliveries_stop_running_ahead_while_none_can_be_recorded) {
    start({.batch = 3});
    for (int i = 0; i < 20; ++i) add({std::to_string(i)});
    int made = 0;
    for (int turn = 0; turn < 100; ++turn) {
        const orders given = machine->next(now());
        if (given.claim) machine->claimed(stored->take("q", *given.claim, now().wall));
        for (const dispatch& each : given.deliveries) {
            ++made;
            machine->finished(each.content->id, {}, now());
        }
    }
    EXPECT_EQ(made, 6);
}

TEST_F(rules, stopping_gives_back_every_claim) {
    start();
    add({"a", "b"});
    obey();
    machine->stop();
    machine->abandon();
    obey();
    EXPECT_TRUE(machine->idle());
    EXPECT_EQ(stored->take("q", {.count = 9}, now().wall).messages.size(), 2U);
}

TEST_F(rules, whatever_the_dependency_does_every_message_ends_and_none_twice) {
    constexpr std::array results{delivered, delivered, unavailable, unavailable, failed, rejected, postponed};
    random_source random{7};
    start({.concurrency = 4, .batch = 5, .rate = {50, 1s}, .attempts = 3, .delays = {1s, 5s}}, true);
    std::map<std::string, int> successes;
    for (int i = 0; i < 150; ++i) {
        add({std::to_string(i)});
        run_for(i < 149 ? random.between(0ms, 300ms) : duration{1h}, [&](const std::string& id) {
            EXPECT_LE(machine->in_flight(), 8);
            const delivery_result result = results[random.below(results.size())];
            successes[id] += result == delivered ? 1 : 0;
            return delivery{result};
        });
    }
    EXPECT_THAT(stored->list("q", message_state::waiting, 10, 0), IsEmpty());
    for (const auto& [id, count] : successes) EXPECT_EQ(count, seen(id).state == message_state::delivered ? 1 : 0);
    EXPECT_EQ(successes.size(), 150U);
}

TEST(queue_options, faults_are_named) {
    EXPECT_FALSE(validate(seawall::queue_options{}));
    EXPECT_EQ(validate(seawall::queue_options{.concurrency = 0})->option, "concurrency");
    EXPECT_THAT(validate(seawall::queue_options{.delays = {}})->message(), HasSubstr("at least one"));
    EXPECT_EQ(validate(seawall::queue_options{.max_message = 1ULL << 30})->option, "max_message");
}

}  // namespace
}  // namespace seawall::queue
