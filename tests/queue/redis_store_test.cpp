// What only a shared store has to do.
#include <gmock/gmock.h>

#include "core/support.hpp"
#include "queue/redis/store.hpp"
#include "queue/writing.hpp"
#include "store/redis_server.hpp"

namespace seawall::queue {
namespace {

using store::command;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

class shared_store : public writing {
protected:
    shared_store() { stored = join(); }

    std::unique_ptr<message_store> join(duration lease = 1h, bool accept_loss = false) const {
        return open_redis_store(server.where(), {.accept_loss = accept_loss, .timeout = 30s, .lease = lease});
    }

    store::redis_server server;
};

TEST_F(shared_store, two_sidecars_never_hold_the_same_message) {
    add_all({"a", "b", "c"});
    EXPECT_THAT(take(2), ElementsAre("a", "b"));
    EXPECT_THAT(take_from(*join(), {.count = 9}), ElementsAre("c"));
}

TEST_F(shared_store, an_ordered_queue_is_delivered_by_one_sidecar_at_a_time) {
    add_all({"a", "b", "c"});
    const auto other = join();
    take(2);
    settle("a", fate::delivered);
    EXPECT_THAT(take_from(*other, {.count = 9, .alone = true}), IsEmpty());
    settle("b", fate::released);
    EXPECT_THAT(take_from(*other, {.count = 9, .alone = true}), ElementsAre("b", "c"));
}

TEST_F(shared_store, the_claims_of_a_silent_sidecar_are_taken_over_and_it_is_told) {
    add_all({"a", "b"});
    take(1);
    const auto heir = join(20ms);
    std::vector<std::string> taken;
    EXPECT_TRUE(net::eventually([&] { return !(taken = take_from(*heir, {.count = 9, .alone = true})).empty(); }));
    EXPECT_THAT(taken, ElementsAre("a", "b"));
    EXPECT_THAT(stored->upkeep("q", {.held = {"a"}}, now).lost, ElementsAre("a"));
    settle("a", fate::released);
    EXPECT_THAT(take(), IsEmpty());
}

TEST_F(shared_store, upkeep_renews_a_claim) {
    add_all({"a"});
    take();
    const std::string entry = server.run(command{"HGET", "seawall:queue:{q}:message:a", "entry"}).text;
    const std::string owner =
        server.run(command{"XPENDING", "seawall:queue:{q}:ready", "sidecars"}).items[3].items[0].items[0].text;
    server.run(command{"XCLAIM", "seawall:queue:{q}:ready", "sidecars", owner, 0, entry, "IDLE", 7'200'000});
    stored->upkeep("q", {.held = {"a"}}, now);
    EXPECT_THAT(take_from(*join(), {.count = 9}), IsEmpty());
}

TEST_F(shared_store, a_server_that_can_lose_writes_is_refused_unless_the_risk_is_accepted) {
    for (const auto& [setting, risky, safe] : {std::tuple{"appendfsync", "everysec", "always"},
                                               {"maxmemory-policy", "allkeys-lru", "volatile-lru"},
                                               {"no-appendfsync-on-rewrite", "yes", "no"},
                                               {"appendonly", "no", "no"}}) {
        server.run(command{"CONFIG", "SET", setting, risky});
        EXPECT_THAT([&] { join(); }, ThrowsMessage<store_error>(HasSubstr(std::string{setting} + " is \"" + risky)));
        EXPECT_NO_THROW(join(1h, true));
        server.run(command{"CONFIG", "SET", setting, safe});
    }
    server.run(command{"ACL", "SETUSER", "default", "-config"});
    EXPECT_THAT([&] { join(); }, ThrowsMessage<store_error>(HasSubstr("CONFIG GET does not show")));
}

TEST_F(shared_store, a_crash_of_the_server_refuses_new_messages_and_loses_none) {
    add_all({"a", "b"});
    server.kill();
    EXPECT_THROW(add_all({"c"}), store_error);
    EXPECT_NO_THROW(join());
    server.start();
    EXPECT_THAT(take(), ElementsAre("a", "b"));
}

TEST_F(shared_store, a_server_that_is_out_of_memory_refuses_new_messages_and_goes_on_delivering) {
    add_all({"a"});
    server.run(command{"CONFIG", "SET", "maxmemory", 1});
    EXPECT_THAT([&] { add_all({"b"}); }, ThrowsMessage<store_error>(HasSubstr("OOM")));
    EXPECT_THAT(take(), ElementsAre("a"));
    settle("a", fate::delivered);
    EXPECT_EQ(std::pair(status().waiting, status().delivered), std::pair(0L, 1L));
}

TEST_F(shared_store, a_queue_from_a_newer_release_is_refused_untouched) {
    add_all({"a"});
    server.run(command{"HSET", "seawall:queue:{q}", "layout", 2});
    const auto refused = ThrowsMessage<store_error>(HasSubstr("from a newer Seawall: its layout is version 2"));
    EXPECT_THAT([&] { add_all({"b"}); }, refused);
    EXPECT_THAT([&] { take(); }, refused);
    EXPECT_THAT([&] { stored->drop("q", "a"); }, refused);
    EXPECT_EQ(server.run(command{"XLEN", "seawall:queue:{q}:ready"}).number, 1);
}

TEST_F(shared_store, purging_leaves_no_key_behind) {
    add_all({"a"});
    take();
    settle("a", fate::delivered);
    stored->upkeep("q", {.purge_before = now}, now);
    stored->leave("q");
    EXPECT_EQ(server.run(command{"DBSIZE"}).number, 3) << "its totals, its stream, and the list of queues";
    EXPECT_EQ(server.run(command{"XLEN", "seawall:queue:{q}:ready"}).number, 0);
}

TEST_F(shared_store, services_are_kept_apart) {
    const auto of = [&](const char* service) {
        return open_redis_store(server.where(), {.timeout = 30s, .service = service});
    };
    add_all({"nameless"});
    stored = of("shop");
    add_all({"a"});
    const auto other = of("billing");
    EXPECT_THAT(take_from(*other, {.count = 9}), IsEmpty());
    EXPECT_THAT(other->queues(now), IsEmpty());
    EXPECT_THAT(take_from(*of("shop"), {.count = 9}), ElementsAre("a"));
    EXPECT_THAT(take_from(*join(), {.count = 9}), ElementsAre("nameless"));
}

TEST_F(shared_store, a_queue_is_served_until_its_sidecar_leaves) {
    add_all({"a"});
    stored->upkeep("q", {}, now);
    const std::string sidecar = server.run(command{"ZRANGE", "seawall:queue:{q}:servers", 0, 0}).items.at(0).text;
    server.run(command{"PERSIST", "seawall:queue:{q}:servers"});
    server.run(command{"ZINCRBY", "seawall:queue:{q}:servers", 3'600'000, sidecar});
    EXPECT_TRUE(join()->queues(now).at(0).served);
    stored->leave("q");
    EXPECT_FALSE(join()->queues(now).at(0).served);
}

TEST_F(shared_store, the_eviction_of_any_key_stops_no_other_message) {
    for (const std::string key : {"", ":ready", ":later", ":waiting", ":slots", ":message:gone"}) {
        SCOPED_TRACE(key);
        server.run(command{"FLUSHALL"});
        add_all({"gone", "held", "next"});
        put("later", {.key = "later", .not_before = now + 1h});
        take(2);
        server.run(command{"DEL", "seawall:queue:{q}" + key});
        add_all({"new"});
        stored->upkeep("q", {.held = {"held"}}, now);
        for (const char* id : {"gone", "held"}) settle(id, fate::delivered);
        EXPECT_THAT(take(), testing::UnorderedElementsAre("next", "new"));
        now += 1h;
        EXPECT_THAT(take(), ElementsAre("later"));
        EXPECT_TRUE(add("again", {.key = "gone"}));
    }
}

TEST_F(shared_store, a_stream_that_an_earlier_release_left_without_its_group_is_delivered) {
    add_all({"a"});
    server.run(command{"XGROUP", "DESTROY", "seawall:queue:{q}:ready", "sidecars"});
    EXPECT_THAT(take(), ElementsAre("a"));
}

TEST_F(shared_store, the_first_service_to_name_a_queue_of_version_1_adopts_it) {
    const store::redis_server old{
        {"--appendonly", "no", "--dir", SEAWALL_OLD_LAYOUTS, "--dbfilename", "version-1.rdb"}};
    const auto of = [&](const char* service) {
        return open_redis_store(old.where(), {.accept_loss = true, .timeout = 30s, .service = service});
    };
    const auto other = of("billing");
    EXPECT_EQ(other->queues(now).at(0).name, "q@v1");
    EXPECT_EQ(other->list("q@v1", message_state::waiting, 9, 0).size(), 1U);
    stored = of("shop");
    expect_the_kept_example();
    EXPECT_EQ(stored->queues(now).at(0).name, "q");
    EXPECT_THAT(other->queues(now), IsEmpty());
    EXPECT_FALSE(other->find("q", "waits", true));
}

// The dump was written by the release that introduced its version. It must never be made again.
TEST_F(shared_store, a_queue_of_version_1_opens) {
    const store::redis_server old{
        {"--appendonly", "no", "--dir", SEAWALL_OLD_LAYOUTS, "--dbfilename", "version-1.rdb"}};
    stored = open_redis_store(old.where(), {.accept_loss = true, .timeout = 30s});
    expect_the_kept_example();
}

}  // namespace
}  // namespace seawall::queue
