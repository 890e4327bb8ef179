// The queue as a C++ program meets it.
#include <atomic>
#include <future>
#include <mutex>
#include <set>

#include <gmock/gmock.h>

#include <seawall/queue.hpp>

#include "core/support.hpp"
#include "queue/disk.hpp"
#include "store/redis_server.hpp"

namespace seawall::queue {
namespace {

using net::eventually;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

// Texts from several threads.
class journal {
public:
    void add(std::string line) {
        const std::scoped_lock lock{mutex_};
        lines_.push_back(std::move(line));
    }
    std::vector<std::string> lines() const {
        const std::scoped_lock lock{mutex_};
        return lines_;
    }
    bool reaches(std::size_t count) const {
        return eventually([&] { return lines().size() >= count; });
    }

private:
    mutable std::mutex mutex_;
    std::vector<std::string> lines_;
};

class library : public testing::Test {
protected:
    // The handler notes each payload, and answers as `answer` does.
    queue_environment handled_by(std::function<delivery(const message&, attempt&)> answer = {}) {
        const auto handler = [this, answer = std::move(answer)](const message& each, attempt& current) {
            handled.add(each.payload);
            return answer ? answer(each, current) : delivery{};
        };
        return {.deliver = through(guards, handler),
                .on_event = [this](const event& each) { events.add(describe(each)); }};
    }

    static bool comes_to(const durable_queue& work, const std::string& id, message_state state) {
        return eventually([&] { return work.show(id)->state == state; });
    }

    disk drive;
    store::scratch_folder folder;
    queue_store state = queue_store::in_folder(folder.path());
    pipeline guards{"bank", {.timeout = {.attempt = 1min, .total = 1min}, .breaker = {.enabled = off}}};
    journal handled;
    journal events;
};

TEST_F(library, what_was_accepted_is_replayed_in_order_by_the_next_owner) {
    std::string last;
    {
        durable_queue writer{state, "orders"};
        for (const char* payload : {"1", "2", "3"}) last = writer.accept({.payload = payload}).id;
    }
    const durable_queue reader{state, "orders", {}, handled_by([](auto&...) { return delivery{.answer = "thanks"}; })};
    ASSERT_TRUE(comes_to(reader, last, message_state::delivered));
    EXPECT_THAT(handled.lines(), ElementsAre("1", "2", "3"));

    std::promise<lookup> answer;
    reader.look_up(last, [&](lookup found) { answer.set_value(std::move(found)); });
    EXPECT_EQ(answer.get_future().get().found->answer, "thanks");
}

TEST_F(library, the_receipt_comes_after_the_sync_and_accepting_does_not_block) {
    durable_queue work{state, "orders"};
    ASSERT_TRUE(work.accept({}));
    drive.stalled = true;
    std::atomic<int> unsynced_at_receipt = -1;
    work.accept({}, [&](const receipt&) { unsynced_at_receipt = drive.unsynced_writes.load(); });
    EXPECT_TRUE(eventually([&] { return drive.syncing.load(); }));
    EXPECT_EQ(unsynced_at_receipt, -1);
    drive.stalled = false;
    EXPECT_TRUE(eventually([&] { return unsynced_at_receipt == 0; }));
}

TEST_F(library, messages_that_come_during_a_sync_share_the_next_one) {
    durable_queue work{state, "orders"};
    ASSERT_TRUE(work.accept({}));
    const int before = drive.syncs;
    drive.stalled = true;
    std::atomic<int> stored = 0;
    for (int i = 0; i < 200; ++i) work.accept({}, [&](const receipt& given) { stored += given ? 1 : 0; });
    drive.stalled = false;
    EXPECT_TRUE(eventually([&] { return stored == 200; }));
    EXPECT_LE(drive.syncs - before, 2);
}

TEST_F(library, a_full_disk_refuses_and_loses_nothing) {
    durable_queue work{state, "orders", {}, handled_by()};
    work.pause();
    std::vector<std::string> accepted;
    for (int i = 0; i < 20; ++i) {
        drive.full = i >= 10;
        const receipt given = work.accept({.payload = std::to_string(i)});
        EXPECT_EQ(given.result, i < 10 ? acceptance::stored : acceptance::queue_unavailable);
        if (given) accepted.push_back(std::to_string(i));
    }
    EXPECT_FALSE(work.status().available);
    EXPECT_THROW(work.resume(), store_error);

    drive.full = false;
    work.resume();
    ASSERT_TRUE(work.accept({.payload = accepted.emplace_back("after")}));
    ASSERT_TRUE(handled.reaches(accepted.size()));
    EXPECT_EQ(handled.lines(), accepted);
    ASSERT_TRUE(events.reaches(4));
    EXPECT_THAT(events.lines(), ElementsAre("orders: paused (by an operator)", HasSubstr("disk is full"),
                                            "orders: resumed", "orders: its store works again"));
}

TEST_F(library, a_delivery_that_cannot_be_recorded_yet_is_not_repeated) {
    durable_queue work{state, "orders", {}, handled_by([&](auto&...) {
                           drive.full = true;
                           return delivery{};
                       })};
    const std::string id = work.accept({.payload = "once"}).id;
    ASSERT_TRUE(eventually([&] { return !work.status().available; }));
    drive.full = false;
    EXPECT_TRUE(comes_to(work, id, message_state::delivered));
    EXPECT_TRUE(eventually([&] { return work.status().available; }));
    EXPECT_THAT(handled.lines(), ElementsAre("once"));
}

TEST_F(library, the_queue_is_the_only_layer_that_retries_and_the_key_stays) {
    journal keys;
    durable_queue work{
        state, "orders", {.attempts = 1, .delays = {1ms}}, handled_by([&](const message& each, attempt& current) {
            keys.add(each.key + '#' + std::to_string(current.number()));
            if (each.tries < 3) throw std::system_error{std::make_error_code(std::errc::connection_refused)};
            return delivery{};
        })};
    const std::string id = work.accept({}).id;
    ASSERT_TRUE(comes_to(work, id, message_state::delivered));
    EXPECT_EQ(keys.lines(), std::vector(4, work.show(id)->key + "#1"));
    EXPECT_EQ(work.show(id)->key.size(), 36U);
}

TEST_F(library, an_open_breaker_holds_delivery_back) {
    guards.reconfigure({.breaker = {.open_for = 20ms}});
    guards.breaker().force_open(guards.clock().now());
    durable_queue work{state, "orders", {}, handled_by()};
    const std::string id = work.accept({}).id;
    ASSERT_TRUE(eventually([&] { return guards.status().counters.of(reason::breaker_open) > 0; }));
    guards.breaker().release(guards.clock().now());
    ASSERT_TRUE(comes_to(work, id, message_state::delivered));
    EXPECT_EQ(work.show(id)->tries, 1);
}

TEST_F(library, an_operator_can_retry_or_drop_what_was_quarantined) {
    std::atomic<delivery_result> result = delivery_result::rejected;
    durable_queue work{state, "orders", {}, handled_by([&](auto&...) { return delivery{result, "no such user"}; })};
    std::vector<std::string> ids(4);
    for (std::string& id : ids) id = work.accept({}).id;
    ASSERT_TRUE(events.reaches(4));
    EXPECT_EQ(events.lines()[0], "orders: quarantined " + ids[0] + " (rejected: no such user)");
    EXPECT_EQ(work.list(message_state::quarantined).size(), 4U);

    result = delivery_result::delivered;
    EXPECT_TRUE(work.drop(ids[0]));
    EXPECT_FALSE(work.retry(ids[0]));
    EXPECT_TRUE(work.retry(ids[1]));
    EXPECT_EQ(work.retry_all(), 2);
    EXPECT_TRUE(eventually([&] { return work.status().delivered == 3; }));
}

TEST_F(library, retention_and_purging_run_by_themselves) {
    manual_clock clock;
    queue_environment around = handled_by();
    around.clock = &clock;
    durable_queue work{state, "orders", {}, std::move(around)};
    const std::string done = work.accept({}).id;
    ASSERT_TRUE(comes_to(work, done, message_state::delivered));
    work.pause();
    const std::string stuck = work.accept({}).id;
    clock.advance(std::chrono::days{7});
    EXPECT_TRUE(eventually([&] {
        clock.advance(1s);
        return !work.show(done) && events.lines().size() == 2;
    }));
    EXPECT_THAT(events.lines(), Contains("orders: quarantined " + stuck + " (outlived its retention)"));
}

TEST_F(library, stopping_cancels_a_handler_that_is_late_and_keeps_its_message) {
    durable_queue work{state, "orders", {}, handled_by([](const message&, attempt& current) {
                           eventually([&] { return current.stop_requested(); });
                           return delivery{delivery_result::failed};
                       })};
    const std::string id = work.accept({}).id;
    ASSERT_TRUE(handled.reaches(1));
    EXPECT_FALSE(work.stop(1ms));
    EXPECT_EQ(work.show(id)->tries, 0);
    EXPECT_TRUE(work.accept({}));
}

TEST_F(library, what_is_too_large_is_refused_and_bad_options_throw) {
    durable_queue work{state, "orders", {.max_message = 10}};
    EXPECT_TRUE(work.accept({.payload = std::string(10, 'x')}));
    EXPECT_EQ(work.accept({.payload = std::string(11, 'x')}).result, acceptance::too_large);
    EXPECT_EQ(work.accept({.context = std::string(new_message::max_envelope, 'x')}).result, acceptance::too_large);
    EXPECT_THROW(work.reconfigure({.batch = 0}), invalid_options);
    EXPECT_THROW(queue_store::in_redis("http://cache"), store_error);
}

TEST_F(library, racing_duplicates_are_delivered_once) {
    durable_queue work{state, "orders", {.concurrency = 4}, handled_by()};
    race(8, [&](int) {
        for (int i = 0; i < 40; ++i) EXPECT_TRUE(work.accept({.payload = std::to_string(i), .key = std::to_string(i)}));
    });
    EXPECT_TRUE(eventually([&] { return work.status().delivered == 40 && work.status().waiting == 0; }));
    EXPECT_EQ(handled.lines().size(), 40U);
}

TEST_F(library, two_owners_of_a_redis_queue_deliver_everything_across_its_crash) {
    store::redis_server server;
    const redis_store_options patient{.timeout = 30s, .lease = 2s};
    durable_queue first{queue_store::in_redis(server.url(), patient), "orders", {.concurrency = 2}, handled_by()};
    durable_queue second{queue_store::in_redis(server.url(), patient), "orders", {.concurrency = 2}, handled_by()};
    for (int i = 0; i < 100; ++i) {
        durable_queue& door = i % 2 == 0 ? first : second;
        if (i == 50) {
            server.kill();
            EXPECT_EQ(door.accept({}).result, acceptance::queue_unavailable);
            server.start();
        }
        ASSERT_TRUE(eventually([&] { return static_cast<bool>(door.accept({.payload = std::to_string(i)})); }));
    }
    EXPECT_TRUE(eventually([&] { return first.status().delivered == 100; }));
    const std::vector<std::string> all = handled.lines();
    EXPECT_EQ(std::set(all.begin(), all.end()).size(), 100U);
}

}  // namespace
}  // namespace seawall::queue
