// What every store must do, run on SQLite and on a real Redis.
#include <gmock/gmock.h>

#include "core/support.hpp"
#include "queue/move.hpp"
#include "queue/redis/store.hpp"
#include "queue/sqlite/store.hpp"
#include "queue/writing.hpp"
#include "store/redis_server.hpp"

namespace seawall::queue {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class any_store : public writing, public testing::WithParamInterface<std::string> {
protected:
    any_store() {
        if (GetParam() == "redis") server.emplace();
        reopen();
    }
    ~any_store() override { stored.reset(); }

    void reopen() {
        stored.reset();
        stored = server ? open_redis_store(server->where(), {.timeout = 30s, .lease = 1h})
                        : open_sqlite_store(folder.path());
    }

    store::scratch_folder folder;
    std::optional<store::redis_server> server;
};

INSTANTIATE_TEST_SUITE_P(, any_store, testing::Values("sqlite", "redis"), [](const auto& run) { return run.param; });

TEST_P(any_store, gives_back_any_bytes_after_reopening) {
    const std::string bytes{"\0\xff\r\n'\"%s", 8};
    put("a", {.subject = "s" + bytes, .payload = "p" + bytes, .context = "c" + bytes, .key = "k" + bytes});
    put("empty", {.key = "k"});
    reopen();
    const message found = stored->find("q", "a", true).value();
    EXPECT_EQ(std::tie(found.subject, found.payload, found.context, found.key),
              std::tuple("s" + bytes, "p" + bytes, "c" + bytes, "k" + bytes));
    EXPECT_EQ(found.accepted, now);
    EXPECT_EQ(stored->find("q", "a", false)->payload, "");
    EXPECT_FALSE(stored->find("other", "a", true));
    EXPECT_THAT(take(), ElementsAre("a", "empty"));
}

TEST_P(any_store, a_queue_that_was_never_written_to_is_empty) {
    EXPECT_THAT(take(), IsEmpty());
    EXPECT_THAT(stored->list("q", message_state::waiting, 10, 0), IsEmpty());
    EXPECT_FALSE(stored->drop("q", "a"));
    EXPECT_FALSE(stored->upkeep("q", {.expire_before = now}, now).more);
    EXPECT_EQ(status().waiting, 0);
}

TEST_P(any_store, a_claim_is_handed_out_once_and_a_released_one_keeps_its_place) {
    add_all({"a", "b", "c", "d"});
    EXPECT_THAT(take(2), ElementsAre("a", "b"));
    EXPECT_THAT(take(1), ElementsAre("c"));
    settle("b", fate::released);
    EXPECT_THAT(take(), ElementsAre("b", "d"));
    EXPECT_THAT(take(), IsEmpty());
}

TEST_P(any_store, a_claim_is_bounded_in_bytes) {
    room.bytes = 1 << 30;
    for (const char* id : {"a", "b", "c"}) put(id, {.payload = std::string(claim_bytes / 2, 'x'), .key = id});
    EXPECT_THAT(take(), ElementsAre("a", "b"));
    EXPECT_THAT(take(), ElementsAre("c"));
}

TEST_P(any_store, a_message_is_not_claimed_before_it_is_due) {
    put("later", {.key = "1", .not_before = now + 5s});
    add_all({"again"});
    take();
    settle("again", fate::rescheduled, {.due = now + 2s, .tries = 3, .attempts = 2, .reason = "why"});
    const claim none = stored->take("q", {.count = 9}, now);
    EXPECT_THAT(none.messages, IsEmpty());
    EXPECT_LE(none.look_again, now + 2s);
    now += 5s;
    const claim both = stored->take("q", {.count = 9}, now);
    ASSERT_EQ(both.messages.size(), 2U);
    const message& first = both.messages[0].content;
    EXPECT_EQ(std::tie(first.id, first.tries, first.attempts, first.reason), std::tuple("again", 3, 2, "why"));
    EXPECT_EQ(both.messages[1].since, now);
}

TEST_P(any_store, a_duplicate_is_stored_once_even_after_delivery_and_only_for_its_caller) {
    const new_message original{.subject = "s", .payload = "p", .context = "1", .key = "k", .caller = "ann"};
    new_message again = original;
    again.context = "2";
    const std::vector<addition> together{{"q", "a", original, room}, {"q", "b", again, room}};
    EXPECT_EQ(stored->write({}, together, now)[1].id, "a");
    settle("a", fate::delivered);
    EXPECT_EQ(add("c", again).result, acceptance::duplicate);
    EXPECT_EQ(add("d", {.subject = "s", .payload = "P", .key = "k", .caller = "ann"}).result, acceptance::key_reused);
    EXPECT_EQ(add("e", {.subject = "sp", .key = "k", .caller = "ann"}).result, acceptance::key_reused);
    EXPECT_EQ(add("f", {.subject = "s", .payload = "p", .key = "k", .caller = "bob"}).result, acceptance::stored);
    EXPECT_EQ(add("g", {.subject = "s", .payload = "p", .key = "nk", .caller = "an"}).result, acceptance::stored);
}

TEST_P(any_store, a_full_queue_refuses_until_a_delivery_or_a_drop_makes_room) {
    room = {.messages = 2, .bytes = 100};
    add_all({"a", "b"});
    EXPECT_EQ(add("c", {.key = "c"}).result, acceptance::queue_full);
    EXPECT_EQ(add("c", {.key = "a"}).result, acceptance::duplicate);
    settle("a", fate::quarantined);
    EXPECT_EQ(add("c", {.key = "c"}).result, acceptance::queue_full);
    settle("b", fate::delivered);
    EXPECT_EQ(add("c", {.payload = std::string(99, 'x'), .key = "c"}).result, acceptance::queue_full);
    EXPECT_TRUE(stored->drop("q", "a"));
    EXPECT_TRUE(add("c", {.payload = std::string(99, 'x'), .key = "c"}));
    EXPECT_EQ(status().bytes, 100);
}

TEST_P(any_store, delivery_erases_the_content_and_is_recorded_once) {
    put("a", {.payload = "p", .context = "secret", .key = "k"});
    settle("a", fate::delivered, {.answer = "thanks"});
    settle("a", fate::delivered, {.answer = "again"});
    settle("a", fate::rescheduled);
    const message found = stored->find("q", "a", true).value();
    EXPECT_EQ(found.state, message_state::delivered);
    EXPECT_EQ(found.payload + found.context + found.answer, "thanks");
    EXPECT_EQ(status().delivered, 1);
    EXPECT_EQ(status().bytes, 0);
    EXPECT_THAT(take(), IsEmpty());
}

TEST_P(any_store, says_whether_the_dependency_took_another_since_the_last_try) {
    const auto try_again = [&] {
        const bool others = stored->take("q", {.count = 1}, now).messages.at(0).others_delivered;
        settle("a", fate::rescheduled, {.due = now});
        return others;
    };
    add_all({"before", "a"});
    for (const char* id : {"rescued", "after"}) put(id, {.key = id, .not_before = now + 1h});
    settle("before", fate::delivered);
    EXPECT_FALSE(try_again());
    settle("rescued", fate::rescued);
    EXPECT_FALSE(try_again());
    settle("after", fate::delivered);
    EXPECT_TRUE(try_again());
    EXPECT_FALSE(try_again());
    EXPECT_EQ(status().delivered, 3);
}

TEST_P(any_store, a_pause_outlasts_the_process) {
    add_all({"a"});
    take();
    settle("a", fate::released);
    stored->set_paused("q", "401");
    reopen();
    EXPECT_EQ(status().paused, "401");
    EXPECT_THAT(take(), IsEmpty());
    stored->set_paused("q", std::nullopt);
    EXPECT_THAT(take(), ElementsAre("a"));
}

TEST_P(any_store, expiry_spares_what_is_claimed_or_young) {
    add_all({"claimed", "old"});
    take(1);
    now += 1min;
    add_all({"young"});
    EXPECT_EQ(status().oldest, 1min);
    const upkeep_report report = stored->upkeep("q", {.held = {"claimed"}, .expire_before = now - 1s}, now);
    EXPECT_THAT(report.expired, ElementsAre("old"));
    EXPECT_THAT(report.lost, IsEmpty());
    EXPECT_EQ(stored->find("q", "old", true)->reason, expiry_reason);
    EXPECT_EQ(status().quarantined, 1);
    EXPECT_THAT(take(), ElementsAre("young"));
}

TEST_P(any_store, delivered_messages_are_purged_by_age_and_by_count_but_quarantined_ones_never) {
    add_all({"kept", "a", "b", "c"});
    settle("kept", fate::quarantined, {.due = now});
    for (const char* id : {"a", "b", "c"}) settle(id, fate::delivered, {.due = now += 1s});
    stored->upkeep("q", {.purge_before = now - 2s, .delivered_room = room}, now);
    EXPECT_THAT(listed(message_state::delivered), ElementsAre("b", "c"));
    stored->upkeep("q", {.delivered_room = {1, 1000}}, now);
    EXPECT_THAT(listed(message_state::delivered), ElementsAre("c"));
    stored->upkeep("q", {.delivered_room = {9, 0}}, now);
    EXPECT_THAT(listed(message_state::delivered), IsEmpty());
    EXPECT_THAT(listed(message_state::quarantined), ElementsAre("kept"));
    EXPECT_EQ(add("a2", {.key = "a"}).result, acceptance::stored);
}

TEST_P(any_store, retry_gives_a_fresh_start_or_brings_a_message_forward) {
    add_all({"bad", "done"});
    put("later", {.key = "later", .not_before = now + 1h});
    settle("bad", fate::quarantined, {.tries = 6, .attempts = 6});
    settle("done", fate::delivered);
    now += 1min;
    EXPECT_EQ(stored->retry("q", std::vector<std::string>{"bad", "done", "later", "unknown"}, now), 2U);
    const claim taken = stored->take("q", {.count = 9}, now);
    ASSERT_EQ(taken.messages.size(), 2U);
    EXPECT_EQ(taken.messages[0].content.attempts, 0);
    EXPECT_EQ(taken.messages[0].since, now);
    EXPECT_EQ(std::pair(status().waiting, status().quarantined), std::pair(2L, 0L));
}

TEST_P(any_store, a_message_that_is_dropped_in_flight_stays_dropped) {
    add_all({"a"});
    take();
    EXPECT_TRUE(stored->drop("q", "a"));
    settle("a", fate::rescheduled);
    EXPECT_FALSE(stored->find("q", "a", false));
    EXPECT_EQ(std::pair(status().waiting, status().bytes), std::pair(0L, 0L));
    EXPECT_THAT(take(), IsEmpty());
}

TEST_P(any_store, delivery_erases_the_query_and_still_knows_a_duplicate) {
    const new_message sent{.subject = "POST /pay?token=a?b", .key = "k"};
    put("a", sent);
    EXPECT_EQ(stored->list("q", message_state::waiting, 1, 0).at(0).subject, sent.subject);
    EXPECT_EQ(stored->take("q", {.count = 1}, now).messages.at(0).content.subject, sent.subject);
    settle("a", fate::delivered);
    EXPECT_EQ(stored->find("q", "a", true)->subject, "POST /pay?");
    EXPECT_EQ(add("b", sent).id, "a");
}

TEST_P(any_store, names_the_queues_that_hold_undelivered_messages) {
    add_all({"a", "b"});
    settle("a", fate::delivered);
    settle("b", fate::quarantined);
    reopen();
    const std::vector<stored_queue> found = stored->queues(now);
    ASSERT_EQ(found.size(), 1U);
    EXPECT_EQ(std::tie(found[0].name, found[0].status.quarantined, found[0].served), std::tuple("q", 1, false));
    stored->drop("q", "b");
    EXPECT_THAT(stored->queues(now), IsEmpty());
}

TEST_P(any_store, a_move_keeps_ids_order_keys_states_and_due_times) {
    room.bytes = 1 << 30;
    const new_message first{.subject = "s?q", .payload = std::string(claim_bytes, 'x'), .context = "c", .key = "k"};
    put("z", first);
    now += 1s;
    add_all({"bad", "y"});
    const timestamp far = std::chrono::sys_days{std::chrono::year{2200} / 1 / 1};
    put("later", {.key = "later", .not_before = far});
    settle("bad", fate::quarantined, {.tries = 2, .reason = "why"});
    // As after a move that was cut short.
    stored->copy_in("new", stored->copy_out("q", message_state::quarantined, 1), now);

    store_thread thread{std::move(stored)};
    EXPECT_THROW(move_messages({thread, "q"}, {thread, "q"}), store_error);
    EXPECT_GE(move_messages({thread, "q"}, {thread, "new"}), 3);
    thread.ask([&](message_store& moved) {
        EXPECT_EQ(moved.status("q", now).bytes, 0);
        EXPECT_EQ(moved.queues(now).size(), 1U);
        EXPECT_EQ(std::pair(moved.status("new", now).waiting, moved.status("new", now).quarantined), std::pair(3L, 1L));
        EXPECT_EQ(moved.find("new", "bad", false)->reason, "why");
        EXPECT_EQ(moved.find("new", "later", false)->due, far);
        const addition twin{"new", "twin", first, room};
        EXPECT_EQ(moved.write({}, {&twin, 1}, now).at(0).id, "z");
        const message found = moved.take("new", {.count = 9}, now).messages.at(0).content;
        EXPECT_EQ(found.id + found.subject + found.context, "zs?qc");
        EXPECT_TRUE(found.payload == first.payload);
    });
}

TEST_P(any_store, lists_come_in_pages) {
    add_all({"a", "b", "c"});
    const std::vector<message> page = stored->list("q", message_state::waiting, 1, 1);
    ASSERT_EQ(page.size(), 1U);
    EXPECT_EQ(page[0].id, "b");
}

}  // namespace
}  // namespace seawall::queue
