// A queue with many destinations, on the manual clock. The test is the driver, over each real store.
#include <functional>
#include <map>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/support.hpp"
#include "queue/lane_dispatcher.hpp"
#include "queue/redis/store.hpp"
#include "queue/sqlite/store.hpp"
#include "queue/writing.hpp"
#include "store/redis_server.hpp"

namespace seawall::queue {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class lanes : public writing, public testing::WithParamInterface<std::string> {
protected:
    lanes() {
        if (GetParam() == "redis") server.emplace(std::vector<std::string>{"--appendonly", "no"});
        room = {100'000, 1 << 30};
        stored = open();
        start();
    }
    ~lanes() override { stored.reset(); }

    std::unique_ptr<message_store> open(duration lease = 1h) {
        return server ? open_redis_store(server->where(), {.accept_loss = true, .timeout = 30s, .lease = lease})
                      : open_sqlite_store(folder.path());
    }
    void start(const queue_options& options = {}, int slots = lane_dispatcher::usual_slots) {
        machine.emplace("q", options, false, slots);
    }
    void restart() {
        stored.reset();
        stored = open();
        start();
    }
    moment at() const { return {instant{now.time_since_epoch()}, now}; }

    // A message's id is its lane and a number.
    void offer(const std::string& name, int count = 1, const new_message& like = {}) {
        for (int i = 0; i < count; ++i) {
            addition& one =
                offered.emplace_back(addition{"q", fmt::format("{}-{:04}", name, made[name]++), like, room});
            one.content.lane = name;
            one.content.fresh_key = true;
        }
    }
    void obey() {
        for (const receipt& each : stored->write({}, offered, now)) ASSERT_TRUE(each);
        for (const addition& each : std::exchange(offered, {})) machine->expect_in(each.content.lane, now);
        for (;;) {
            const orders given = machine->next(at());
            wake = given.ask_again;
            if (given.settlements.empty() && !given.claim && given.deliveries.empty()) return;
            stored->write(given.settlements, {}, now);
            for (const settlement& each : given.settlements) machine->settled(each);
            if (given.claim) claim_with(*given.claim);
            for (const dispatch& each : given.deliveries) send(*each.content);
        }
    }
    void claim_with(const claim_request& wanted) {
        claim taken = stored->take("q", wanted, now);
        for (const claimed_message& each : taken.messages) ++read[each.content.lane];
        machine->claimed(std::move(taken));
    }
    void send(const message& content) {
        ++tried[content.lane];
        const std::optional<delivery> how = answer(content);
        if (!how) return hanging.push_back(content.id);
        if (how->result == delivery_result::delivered) arrived.push_back(content.id);
        machine->finished(content.id, *how, at());
    }
    void run_for(duration span) {
        const timestamp end = later_by(now, span);
        for (obey(); now < end; obey()) {
            now = wake == never ? end : std::min(end, later_by(timestamp{}, wake.time_since_epoch()));
        }
    }
    // Lanes whose names begin with "bad" end so, or hang.
    void bad_lanes_give(const std::optional<delivery>& how) {
        answer = [how](const message& each) { return each.lane.starts_with("bad") ? how : delivery{}; };
    }

    static delivery status_of(delivery_result result) { return {.result = result, .reason = "no"}; }

    store::scratch_folder folder;
    std::optional<store::redis_server> server;
    std::optional<lane_dispatcher> machine;
    std::function<std::optional<delivery>(const message&)> answer = [](const message&) { return delivery{}; };
    std::vector<addition> offered;
    std::map<std::string, int> made, read, tried;
    std::vector<std::string> arrived, hanging;
    instant wake = never;
};

INSTANTIATE_TEST_SUITE_P(, lanes, testing::Values("sqlite", "redis"), [](const auto& run) { return run.param; });

TEST_P(lanes, a_dead_destination_backs_off_alone_and_its_backlog_is_left_unread) {
    for (const auto result : {delivery_result::unavailable, delivery_result::failed, delivery_result::unauthorized}) {
        const std::string dead = fmt::format("bad{}", static_cast<int>(result));
        bad_lanes_give(status_of(result));
        offer(dead, 200);
        run_for(30s);
        arrived.clear();
        offer("good", 5);
        obey();
        EXPECT_EQ(arrived.size(), 5U);
        EXPECT_LE(tried[dead], 12);
        EXPECT_EQ(read[dead], tried[dead]);
    }
    EXPECT_EQ(machine->lanes()->failing, 3);
    EXPECT_FALSE(machine->own_pause());
}

TEST_P(lanes, a_dead_destinations_message_uses_no_attempts_while_others_go_through) {
    bad_lanes_give(status_of(delivery_result::failed));
    offer("bad");
    for (int i = 0; i < 10; ++i) {
        offer("good");
        run_for(5min);
    }
    const message waiting = stored->find("q", "bad-0000", false).value();
    EXPECT_GT(waiting.tries, 10);
    EXPECT_EQ(std::tie(waiting.state, waiting.attempts), std::tuple(message_state::waiting, 0));
}

TEST_P(lanes, a_message_that_fails_while_its_own_destination_takes_others_is_quarantined) {
    answer = [](const message& each) { return each.id == "a-0000" ? status_of(delivery_result::failed) : delivery{}; };
    for (int i = 0; i < 25; ++i) {
        offer("a");
        run_for(1min);
    }
    EXPECT_THAT(listed(message_state::quarantined), ElementsAre("a-0000"));
    EXPECT_EQ(arrived.size(), 24U);
}

TEST_P(lanes, a_destination_that_recovers_drains_at_the_next_probe) {
    bad_lanes_give(status_of(delivery_result::unavailable));
    offer("bad", 20);
    run_for(2min);
    bad_lanes_give(delivery{});
    run_for(10s);
    EXPECT_EQ(arrived.size(), 20U);
    EXPECT_EQ(machine->lanes()->failing, 0);
}

TEST_P(lanes, a_dead_path_does_not_shut_out_the_rest_of_its_host) {
    answer = [](const message& each) {
        return each.subject == "gone" ? status_of(delivery_result::failed) : delivery{};
    };
    offer("host", 40, {.subject = "gone"});
    run_for(1s);
    offer("host");
    run_for(5s);
    EXPECT_THAT(arrived, ElementsAre("host-0040"));
}

TEST_P(lanes, retry_after_holds_only_its_destination) {
    bad_lanes_give(delivery{.result = delivery_result::unavailable, .retry_after = 30s});
    offer("bad", 3);
    obey();
    offer("good");
    run_for(29s);
    EXPECT_EQ(tried["bad"], 1);
    EXPECT_THAT(arrived, ElementsAre("good-0000"));
    run_for(1s);
    EXPECT_EQ(tried["bad"], 2);
}

TEST_P(lanes, a_thousand_that_hang_at_once_take_one_slot_each) {
    start({.concurrency = 8});
    bad_lanes_give(std::nullopt);
    for (int i = 0; i < 1000; ++i) offer(fmt::format("bad{}", i), 2);
    offer("good", 3);
    run_for(500ms);
    EXPECT_EQ(arrived.size(), 3U);
    EXPECT_EQ(hanging.size(), 1000U);
}

TEST_P(lanes, those_known_to_hang_share_a_quarter_of_the_slots) {
    start({}, 16);
    bad_lanes_give(std::nullopt);
    for (int i = 0; i < 20; ++i) offer(fmt::format("bad{}", i), 9);
    for (int round = 0; round < 3; ++round) {
        run_for(2s);
        EXPECT_LE(machine->in_flight(), 16);
        for (const std::string& id : std::exchange(hanging, {}))
            machine->finished(id, status_of(delivery_result::unavailable), at());
    }
    offer("good");
    obey();
    EXPECT_THAT(arrived, ElementsAre("good-0000"));
    EXPECT_EQ(hanging.size(), 4U);
}

TEST_P(lanes, large_messages_that_hang_do_not_hold_up_small_ones) {
    bad_lanes_give(std::nullopt);
    for (int i = 0; i < 5; ++i) offer(fmt::format("bad{}", i), 1, {.payload = std::string(claim_bytes, 'x')});
    obey();
    offer("good");
    obey();
    EXPECT_EQ(hanging.size(), 4U);
    EXPECT_THAT(arrived, ElementsAre("good-0000"));
}

TEST_P(lanes, writes_keep_their_order_within_a_destination) {
    start({.concurrency = 4});
    bad_lanes_give(status_of(delivery_result::unavailable));
    offer("bad", 3, {.order = {"bad/item"}});
    offer("good", 2, {.order = {"good/item"}});
    run_for(1s);
    bad_lanes_give(delivery{});
    run_for(10s);
    EXPECT_THAT(arrived, ElementsAre("good-0000", "good-0001", "bad-0000", "bad-0001", "bad-0002"));
}

TEST_P(lanes, one_destination_cannot_fill_the_queue) {
    room.messages = 10;
    const auto accepts = [&](const std::string& name) {
        const std::string id = fmt::format("{}{}", name, made[name]++);
        return static_cast<bool>(add(id, {.key = id, .lane = name}));
    };
    for (int i = 0; i < 5; ++i) EXPECT_TRUE(accepts("dead"));
    EXPECT_FALSE(accepts("dead"));
    EXPECT_TRUE(accepts("other"));
    ASSERT_TRUE(stored->drop("q", "dead0"));
    settle("other0", fate::delivered);
    EXPECT_TRUE(accepts("dead"));
    EXPECT_FALSE(accepts("dead"));
}

TEST_P(lanes, a_restart_finds_every_lane) {
    for (int i = 0; i < 1100; ++i) offer(fmt::format("host{}", i));
    stored->write({}, std::exchange(offered, {}), now);
    restart();
    obey();
    EXPECT_EQ(arrived.size(), 1100U);
    EXPECT_EQ(status().waiting, 0);
}

TEST_P(lanes, an_operators_retry_and_pause_reach_the_lanes) {
    bad_lanes_give(status_of(delivery_result::rejected));
    offer("bad");
    obey();
    bad_lanes_give(delivery{});
    stored->set_paused("q", "why");
    machine->set_paused(true);
    ASSERT_EQ(stored->retry("q", listed(message_state::quarantined), now), 1U);
    machine->revived();
    run_for(1s);
    EXPECT_THAT(arrived, IsEmpty());
    stored->set_paused("q", std::nullopt);
    machine->set_paused(false);
    obey();
    EXPECT_THAT(arrived, ElementsAre("bad-0000"));
}

TEST_P(lanes, messages_are_not_stranded_when_a_queue_gains_or_loses_lanes) {
    add_all({"plain"});
    obey();
    EXPECT_THAT(arrived, ElementsAre("plain"));
    put("laned", {.key = "k", .lane = "a"});
    EXPECT_THAT(take(), ElementsAre("laned"));
}

TEST_P(lanes, a_move_keeps_the_lane) {
    put("a", {.key = "k", .lane = "host"});
    stored->copy_in("other", stored->copy_out("q", message_state::waiting, 9), now);
    const claim taken = stored->take("other", {.by_lane = true, .lanes = {{.lane = "host", .count = 9}}}, now);
    ASSERT_EQ(taken.messages.size(), 1U);
    EXPECT_EQ(taken.messages[0].content.lane, "host");
}

class shared_lanes : public lanes {};
INSTANTIATE_TEST_SUITE_P(, shared_lanes, testing::Values("redis"), [](const auto& run) { return run.param; });

TEST_P(shared_lanes, one_sidecar_at_a_time_sends_to_a_destination_and_a_dead_ones_claims_are_taken_over) {
    bad_lanes_give(std::nullopt);
    offer("bad", 2);
    obey();
    const claim_request wanted{.alone = true, .by_lane = true, .lanes = {{.lane = "bad", .count = 9}}};
    EXPECT_THAT(take_from(*open(), wanted), IsEmpty());
    EXPECT_THAT(take_from(*open(0s), {.count = 9, .by_lane = true}), ElementsAre("bad-0000"));
}

}  // namespace
}  // namespace seawall::queue
