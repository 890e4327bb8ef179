// One message's rows. What may be secret is in rows of its own, which go when it is delivered.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "queue/message_store.hpp"
#include "queue/sqlite/order.hpp"
#include "queue/sqlite/totals.hpp"

namespace seawall::queue {

// Where a message is, and what it weighs.
struct place {
    std::int64_t number = 0;
    message_state state{};
    std::int64_t size = 0;
};

// From the first three columns.
place place_in(const rows& found);

class message_rows {
public:
    explicit message_rows(database& file) : db_{file} {}

    std::optional<place> locate(const queue_totals& totals, std::string_view id);
    message read(std::int64_t number, bool with_content);
    whole_message read_whole(std::int64_t number);

    // Both give the message's number.
    std::int64_t insert(queue_totals& totals, const addition& added, const digests& sums, timestamp now);
    std::int64_t insert(queue_totals& totals, const whole_message& moved);

    // Says how many bytes that freed.
    std::int64_t erase_content(std::int64_t number);
    void erase(queue_totals& totals, const place& found);

    // Whether anything has been erased since the last `wipe` that could rewrite all.
    bool needs_wiping() const { return erased_; }
    // Deleting a row zeroes it, but not the copy that SQLite may have left in a page when it moved rows about.
    // So what is left is written afresh, unless it is more than `most_rewritten` bytes.
    void wipe(std::int64_t most_rewritten);

private:
    std::int64_t insert_content(std::string_view subject, std::string_view context, std::string_view payload);

    database& db_;
    sqlite_order order_{db_};
    bool erased_ = true;  // perhaps by a process that crashed
};

}  // namespace seawall::queue
