// A queue's row. Counting a million messages for each new one would be too slow, so totals are kept as they change.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "queue/sqlite/database.hpp"

namespace seawall::queue {

struct queue_totals {
    std::int64_t number = 0;  // 0 until the queue is first written to
    std::optional<std::string> paused{};
    std::int64_t waiting = 0;
    std::int64_t quarantined = 0;
    std::int64_t bytes = 0;
    std::int64_t delivered = 0;
    std::int64_t rescued = 0;
    std::int64_t kept = 0;
    std::int64_t kept_bytes = 0;

    void count(message_state state, std::int64_t size, std::int64_t sign) {
        const bool done = state == message_state::delivered;
        (done ? kept : state == message_state::waiting ? waiting : quarantined) += sign;
        (done ? kept_bytes : bytes) += sign * size;
    }
};

queue_totals read_totals(database& file, std::string_view queue);

// A transaction, with the totals of the queues that it touches.
class change {
public:
    explicit change(database& file) : file_{file}, open_{file} {}

    queue_totals& of(std::string_view queue);
    void commit();

private:
    database& file_;
    transaction open_;
    std::map<std::string, queue_totals, std::less<>> totals_;
};

}  // namespace seawall::queue
