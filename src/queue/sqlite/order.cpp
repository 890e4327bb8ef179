#include "queue/sqlite/order.hpp"

#include <algorithm>
#include <limits>

namespace seawall::queue {

sqlite_order::position sqlite_order::next(std::int64_t queue, const ordering& order) {
    if (order.key.empty()) return {};
    const auto exclusive = turn_at(end::last, queue, order.key, false);
    const auto commuting = turn_at(end::last, queue, order.key, true);
    return {std::max(exclusive, commuting).value_or(0) + 1, exclusive || (commuting && !order.commutes)};
}

void sqlite_order::left(std::int64_t queue, const ordering& order) {
    if (order.key.empty()) return;
    const auto exclusive = turn_at(end::first, queue, order.key, false);
    if (!exclusive && order.commutes) return;
    const std::int64_t barrier = exclusive.value_or(std::numeric_limits<std::int64_t>::max());
    if (barrier <= turn_at(end::first, queue, order.key, true).value_or(barrier))
        return wake(queue, order.key, false, barrier);
    if (!order.commutes) wake(queue, order.key, true, barrier);
}

void sqlite_order::hurry(std::int64_t queue, std::string_view key, timestamp now) {
    const auto first = turn_at(end::first, queue, key, false);
    if (!first) return;
    db_.run(
        "UPDATE messages INDEXED BY by_turn SET due = ?1 "
        "WHERE queue = ?2 AND state = 0 AND commutes = 0 AND order_key = ?3 AND turn = ?4 AND due > ?1 AND due != ?5",
        now, queue, key, *first, parked);
}

ordering sqlite_order::order_of(std::int64_t message) {
    rows row = db_.query("SELECT order_key, commutes FROM messages WHERE number = ?", message);
    return row.next() ? ordering{row.bytes(0), row.number(1) != 0} : ordering{};
}

ordered_messages sqlite_order::waiting(std::int64_t queue) {
    rows row = db_.query(
        "SELECT commutes FROM messages INDEXED BY by_turn WHERE queue = ? AND state = 0 AND order_key IS NOT NULL "
        "ORDER BY commutes LIMIT 1",
        queue);
    if (!row.next()) return ordered_messages::none;
    return row.number(0) != 0 ? ordered_messages::commuting : ordered_messages::exclusive;
}

// One step in the index, however many messages have the key.
std::optional<std::int64_t> sqlite_order::turn_at(end which, std::int64_t queue, std::string_view key, bool commutes) {
    rows row = db_.query(
        "WITH turns AS NOT MATERIALIZED (SELECT turn FROM messages INDEXED BY by_turn "
        "WHERE queue = ? AND state = 0 AND commutes = ? AND order_key = ?) "
        "SELECT iif(?, (SELECT min(turn) FROM turns), (SELECT max(turn) FROM turns))",
        queue, commutes, key, which == end::first);
    return row.next() && !row.is_null(0) ? std::optional{row.number(0)} : std::nullopt;
}

void sqlite_order::wake(std::int64_t queue, std::string_view key, bool commutes, std::int64_t up_to_turn) {
    db_.run(
        "UPDATE messages INDEXED BY by_turn SET due = since "
        "WHERE queue = ? AND state = 0 AND commutes = ? AND order_key = ? AND turn <= ? AND due = ?",
        queue, commutes, key, up_to_turn, parked);
}

}  // namespace seawall::queue
