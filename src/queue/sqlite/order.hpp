// Keeps the messages that share an order key in turn, in SQLite. One that must wait is parked: due at the end of time.
#pragma once

#include <cstdint>
#include <optional>

#include "queue/message_store.hpp"
#include "queue/sqlite/database.hpp"

namespace seawall::queue {

// `queue` and `message` are row numbers.
class sqlite_order {
public:
    static constexpr timestamp parked{timestamp::duration{std::int64_t{1} << 62}};

    struct position {
        std::int64_t turn = 0;
        bool must_wait = false;
    };

    explicit sqlite_order(database& file) : db_{file} {}

    // Where a message would go that began to wait now.
    position next(std::int64_t queue, const ordering& order);
    // The message is no longer waiting: wakes those whose turn it now is.
    void left(std::int64_t queue, const ordering& order);
    void hurry(std::int64_t queue, std::string_view key, timestamp now);
    ordering order_of(std::int64_t message);
    ordered_messages waiting(std::int64_t queue);

private:
    enum class end : std::uint8_t { first, last };

    std::optional<std::int64_t> turn_at(end which, std::int64_t queue, std::string_view key, bool commutes);
    void wake(std::int64_t queue, std::string_view key, bool commutes, std::int64_t up_to_turn);

    database& db_;
};

}  // namespace seawall::queue
