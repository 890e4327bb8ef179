// Messages that share an order key, on SQLite and on a real Redis, and what a process remembers of them.
#include <gmock/gmock.h>

#include "core/support.hpp"
#include "queue/order_watch.hpp"
#include "queue/redis/store.hpp"
#include "queue/sqlite/database.hpp"
#include "queue/sqlite/store.hpp"
#include "queue/writing.hpp"
#include "store/redis_server.hpp"

namespace seawall::queue {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class ordered_store : public writing, public testing::WithParamInterface<std::string> {
protected:
    ordered_store() {
        if (GetParam() == "redis") server.emplace();
        stored = server ? open_redis_store(server->where(), {.timeout = 30s, .lease = 1h})
                        : open_sqlite_store(folder.path());
    }
    ~ordered_store() override { stored.reset(); }

    store::scratch_folder folder;
    std::optional<store::redis_server> server;
};

INSTANTIATE_TEST_SUITE_P(, ordered_store, testing::Values("sqlite", "redis"),
                         [](const auto& run) { return run.param; });

TEST_P(ordered_store, a_message_waits_for_one_that_failed_and_even_an_operator_cannot_make_it_overtake) {
    for (const char* id : {"old", "new"}) put(id, {.key = id, .order = {"/a"}});
    put("other", {.key = "other", .order = {"/b"}});
    EXPECT_THAT(take(), ElementsAre("old", "other"));
    settle("old", fate::rescheduled, {.due = now + 10s});
    stored->retry("q", std::array{std::string{"new"}}, now);
    EXPECT_THAT(take(), IsEmpty());
    EXPECT_EQ(stored->find("q", "new", false)->due, now);
    EXPECT_EQ(stored->find("q", "new", false)->order.key, "/a");
    now += 10s;
    EXPECT_THAT(take(), ElementsAre("old"));
    settle("old", fate::delivered);
    EXPECT_THAT(take(), ElementsAre("new"));
}

TEST_P(ordered_store, one_that_expires_passes_its_turn_on) {
    put("old", {.key = "old", .order = {"/a"}});
    now += 1s;
    put("new", {.key = "new", .order = {"/a"}});
    EXPECT_THAT(stored->upkeep("q", {.expire_before = now - 1s}, now).expired, ElementsAre("old"));
    EXPECT_THAT(take(), ElementsAre("new"));
}

TEST_P(ordered_store, exactly_those_with_no_conflict_ahead_of_them_are_claimed) {
    struct modelled {
        std::string id;
        ordering order;
        bool claimed = false;
    };
    std::vector<modelled> waiting;
    std::vector<modelled> quarantined;
    const auto conflicts = [&](const ordering& order, std::size_t among_first) {
        return std::ranges::any_of(std::span{waiting}.first(among_first), [&](const modelled& ahead) {
            return ahead.order.key == order.key && !(ahead.order.commutes && order.commutes);
        });
    };
    random_source random{3};
    for (int turn = 0; turn < 400; ++turn) {
        const auto action = random.below(10);
        if (action < 4 || waiting.empty()) {
            const modelled fresh{std::to_string(turn), {random.below(2) == 0 ? "/a" : "/b", random.below(2) == 0}};
            ASSERT_EQ(stored->must_wait("q", fresh.order), conflicts(fresh.order, waiting.size()));
            put(fresh.id, {.key = fresh.id, .order = fresh.order});
            waiting.push_back(fresh);
        } else if (action == 4 && !quarantined.empty()) {
            stored->retry("q", std::array{quarantined.back().id}, now);
            waiting.push_back({quarantined.back().id, quarantined.back().order});
            quarantined.pop_back();
        } else {
            const auto chosen = waiting.begin() + static_cast<std::ptrdiff_t>(random.below(waiting.size()));
            if (!chosen->claimed) stored->drop("q", chosen->id);
            if (chosen->claimed) settle(chosen->id, action < 7 ? fate::quarantined : fate::delivered);
            if (chosen->claimed && action < 7) quarantined.push_back(*chosen);
            waiting.erase(chosen);
        }
        std::vector<std::string> free;
        auto strictest = ordered_messages::none;
        for (std::size_t index = 0; index < waiting.size(); ++index) {
            modelled& each = waiting[index];
            if (!conflicts(each.order, index) && !std::exchange(each.claimed, true)) free.push_back(each.id);
            strictest =
                std::max(strictest, each.order.commutes ? ordered_messages::commuting : ordered_messages::exclusive);
        }
        ASSERT_THAT(take(), testing::UnorderedElementsAreArray(free)) << turn;
        ASSERT_EQ(stored->ordered("q"), strictest);
    }
}

TEST_P(ordered_store, moved_messages_keep_their_order) {
    for (const char* id : {"old", "new"}) {
        put(id, {.key = id, .order = {"/a"}});
        now += 1s;
    }
    stored->copy_in("moved", stored->copy_out("q", message_state::waiting, 9), now);
    const auto taken = stored->take("moved", {.count = 9}, now).messages;
    ASSERT_EQ(taken.size(), 1U);
    EXPECT_EQ(taken.front().content.id, "old");
}

TEST_F(writing, no_key_that_redis_evicts_holds_up_a_message_for_good) {
    store::redis_server server;
    stored = open_redis_store(server.where(), {.timeout = 30s, .lease = 1h});
    for (const std::string part : {":message:old", ":order:0", ":later"}) {
        for (const char* id : {"old", "new"}) put(id, {.key = id + part, .order = {"/a"}});
        server.run(store::command{"DEL", "seawall:queue:{q}" + part});
        std::vector<std::string> delivered;
        for (int turn = 0; turn < 3; ++turn) {
            stored->upkeep("q", {}, now);
            for (const std::string& id : take()) {
                delivered.push_back(id);
                stored->drop("q", id);
            }
        }
        EXPECT_THAT(delivered, testing::Contains("new")) << part;
        EXPECT_EQ(stored->ordered("q"), ordered_messages::none);
    }
}

TEST(upgraded_file, loses_the_pause_that_a_401_stored) {
    const store::scratch_folder folder;
    const auto file = folder.path() / "queues.db";
    std::filesystem::copy_file(SEAWALL_OLD_LAYOUTS "/version-1.db", file);
    database{file}.run("UPDATE queues SET paused = ?", std::string_view{"message a was not authorized: 401"});
    EXPECT_FALSE(open_sqlite_store(folder.path())->status("q", {}).paused);
}

TEST(watched_order, trusts_a_shared_store_for_a_lease_and_gives_up_on_one_that_is_stuck) {
    const instant start{1h};
    order_watch watch;
    EXPECT_EQ(watch.hint(false, start), order_hint::unknown);
    watch.polled(ordered_messages::commuting, true, start);
    EXPECT_EQ(watch.hint(false, start), order_hint::perhaps);
    EXPECT_EQ(watch.hint(true, start + order_lease - 1ns), order_hint::no);
    watch.polling(watch.next_poll());
    EXPECT_EQ(watch.hint(true, start + order_lease), order_hint::unknown);
    EXPECT_EQ(watch.hint(true, start + 2s), order_hint::no);
    watch.added({"/a"});
    watch.polled(std::nullopt, true, start + 2s);
    EXPECT_EQ(watch.hint(true, start + 1h), order_hint::perhaps);
}

}  // namespace
}  // namespace seawall::queue
