// The lanes of a queue in SQLite: an index that reaches one lane's messages without reading another's, and each
// lane's totals. `queue` is a row number.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_set>

#include "queue/sqlite/messages.hpp"

namespace seawall::queue {

class sqlite_lanes {
public:
    sqlite_lanes(database& file, message_rows& messages, std::unordered_set<std::string>& claimed)
        : db_{file}, messages_{messages}, claimed_{claimed} {}

    bounds held_by(std::int64_t queue, std::string_view lane);
    claim take(std::int64_t queue, const claim_request& wanted, timestamp now);
    // A message with no lane may have begun to wait.
    void expect_strays(std::int64_t queue) { without_strays_.erase(queue); }

private:
    struct taking {
        claim taken{};
        std::size_t bytes = 0;
    };

    void hurry(std::int64_t queue, const claim_request& wanted, timestamp now);
    timestamp take_from(std::int64_t queue, const lane_claim& wanted, timestamp now, taking& into);
    void take_strays(std::int64_t queue, std::size_t count, timestamp now, taking& into);
    void take_row(const rows& found, taking& into);
    void survey(std::int64_t queue, const std::string& after, claim& into);

    database& db_;
    message_rows& messages_;
    std::unordered_set<std::string>& claimed_;
    std::unordered_set<std::int64_t> without_strays_;  // looking for them reads every waiting message
};

}  // namespace seawall::queue
