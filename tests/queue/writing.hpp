// Short ways to use a store's queue "q". A message's id is its name in the test.
#pragma once

#include <gtest/gtest.h>

#include "queue/message_store.hpp"

namespace seawall::queue {

class writing : public testing::Test {
protected:
    using fate = settlement::fate;

    receipt add(std::string id, new_message content) {
        const addition one{"q", std::move(id), std::move(content), room};
        return stored->write({}, {&one, 1}, now).front();
    }
    void put(std::string id, new_message content) {
        ASSERT_EQ(add(std::move(id), std::move(content)).result, acceptance::stored);
    }
    void add_all(std::initializer_list<std::string> ids) {
        for (const std::string& id : ids) put(id, {.key = id});
    }
    void settle(std::string id, fate what, settlement rest = {}) {
        rest.queue = "q";
        rest.id = std::move(id);
        rest.what = what;
        stored->write({&rest, 1}, {}, now);
    }

    std::vector<std::string> take_from(message_store& source, const claim_request& wanted) {
        std::vector<std::string> ids;
        for (const claimed_message& each : source.take("q", wanted, now).messages) ids.push_back(each.content.id);
        return ids;
    }
    std::vector<std::string> take(std::size_t count = 100) { return take_from(*stored, {.count = count}); }
    std::vector<std::string> listed(message_state state) {
        std::vector<std::string> ids;
        for (const message& each : stored->list("q", state, 100, 0)) ids.push_back(each.id);
        return ids;
    }
    queue_status status() { return stored->status("q", now); }

    // Each file in layouts/ holds one message in each state, in a paused queue.
    void expect_the_kept_example() {
        EXPECT_EQ(status().paused, "by an operator");
        EXPECT_EQ(stored->find("q", "done", false)->answer, "thanks");
        EXPECT_EQ(stored->find("q", "bad", true)->reason, "rejected");
        EXPECT_EQ(add("twin", {.subject = "s", .payload = "p", .key = "k", .caller = "ann"}).id, "waits");
        stored->set_paused("q", std::nullopt);
        const message found = stored->take("q", {.count = 9}, now).messages.at(0).content;
        EXPECT_EQ(found.id + found.key + found.subject + found.payload + found.context, "waitskspc");
        EXPECT_EQ(found.accepted, now);
    }

    std::unique_ptr<message_store> stored;
    timestamp now{std::chrono::sys_days{std::chrono::year{2027} / 1 / 1}};
    bounds room{1000, 1'000'000};
};

}  // namespace seawall::queue
