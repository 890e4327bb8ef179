#include "queue/sqlite/messages.hpp"

#include <algorithm>

#include "queue/sqlite/lane_schema.hpp"

namespace seawall::queue {
namespace {

// Up to and with its `?`.
std::string_view without_query(std::string_view subject) {
    const std::size_t mark = subject.find('?');
    return mark == std::string_view::npos ? subject : subject.substr(0, mark + 1);
}

}  // namespace

place place_in(const rows& found) {
    return {found.number(0), static_cast<message_state>(found.number(1)), found.number(2)};
}

std::optional<place> message_rows::locate(const queue_totals& totals, std::string_view id) {
    rows row = db_.query("SELECT number, state, size FROM messages WHERE id = ? AND queue = ?", id, totals.number);
    return row.next() ? std::optional{place_in(row)} : std::nullopt;
}

message message_rows::read(std::int64_t number, bool with_content) {
    rows row = db_.query(
        "SELECT id, key, subject, state, accepted, due, tries, attempts, reason, answer, query, order_key, commutes, "
        "since, lane "
        "FROM messages LEFT JOIN queries USING (number) WHERE number = ?",
        number);
    row.next();
    message found{.id = row.bytes(0),
                  .key = row.bytes(1),
                  .subject = row.bytes(2) + row.bytes(10),
                  .state = static_cast<message_state>(row.number(3)),
                  .accepted = row.time(4),
                  .due = row.time(row.time(5) == sqlite_order::parked ? 13 : 5),
                  .tries = static_cast<int>(row.number(6)),
                  .attempts = static_cast<int>(row.number(7)),
                  .reason = row.bytes(8),
                  .answer = row.bytes(9),
                  .order = {row.bytes(11), row.number(12) != 0},
                  .lane = row.bytes(14)};
    if (!with_content) return found;
    if (rows content = db_.query("SELECT context, payload FROM contents WHERE number = ?", number); content.next()) {
        found.context = content.bytes(0);
        found.payload = content.bytes(1);
    }
    return found;
}

whole_message message_rows::read_whole(std::int64_t number) {
    rows row = db_.query("SELECT since, slot, fingerprint FROM messages WHERE number = ?", number);
    row.next();
    return {read(number, true), row.time(0), {row.bytes(1), row.bytes(2)}};
}

std::int64_t message_rows::insert(queue_totals& totals, const addition& added, const digests& sums, timestamp now) {
    const new_message& content = added.content;
    const auto size = static_cast<std::int64_t>(stored_size(content));
    const timestamp since = std::max(now, content.not_before.value_or(now));
    const auto [turn, must_wait] = order_.next(totals.number, content.order);
    if (!content.lane.empty()) keep_lane_totals(db_);
    db_.run(
        "INSERT INTO messages (id, queue, accepted, since, due, size, slot, fingerprint, key, subject, order_key, "
        "commutes, turn, lane) VALUES (?, ?, ?, ?, ?, ?, nullif(?, x''), nullif(?, x''), ?, ?, nullif(?, x''), ?, ?, "
        "nullif(?, x''))",
        added.id, totals.number, now, since, must_wait ? sqlite_order::parked : since, size, sums.slot,
        sums.fingerprint, content.key, without_query(content.subject), content.order.key, content.order.commutes, turn,
        content.lane);
    totals.count(message_state::waiting, size, +1);
    return insert_content(content.subject, content.context, content.payload);
}

// If another message has its slot, both are kept.
std::int64_t message_rows::insert(queue_totals& totals, const whole_message& moved) {
    const message& content = moved.content;
    const auto size = static_cast<std::int64_t>(stored_size(content));
    const auto [turn, must_wait] = order_.next(totals.number, content.order);
    const timestamp due = must_wait && content.state == message_state::waiting ? sqlite_order::parked : content.due;
    if (!content.lane.empty()) keep_lane_totals(db_);
    db_.run(
        "INSERT INTO messages (id, queue, slot, state, accepted, since, due, size, tries, attempts, fingerprint, key, "
        "subject, reason, answer, order_key, commutes, turn, lane) "
        "VALUES (?1, ?2, iif(EXISTS (SELECT 1 FROM messages WHERE queue = ?2 AND slot = ?3), NULL, nullif(?3, x'')), "
        "?, ?, ?, ?, ?, ?, ?, nullif(?, x''), ?, ?, ?, ?, nullif(?, x''), ?, ?, nullif(?, x''))",
        content.id, totals.number, moved.sums.slot, content.state, content.accepted, moved.since, due, size,
        content.tries, content.attempts, moved.sums.fingerprint, content.key, without_query(content.subject),
        content.reason, content.answer, content.order.key, content.order.commutes, turn, content.lane);
    totals.count(content.state, size, +1);
    return insert_content(content.subject, content.context, content.payload);
}

std::int64_t message_rows::insert_content(std::string_view subject, std::string_view context,
                                          std::string_view payload) {
    const std::int64_t number = sqlite3_last_insert_rowid(db_.handle());
    db_.run("INSERT INTO contents VALUES (?, ?, ?)", number, context, payload);
    if (const std::string_view query = subject.substr(without_query(subject).size()); !query.empty()) {
        db_.run("INSERT INTO queries VALUES (?, ?)", number, query);
    }
    return number;
}

std::int64_t message_rows::erase_content(std::int64_t number) {
    std::int64_t freed = 0;
    std::int64_t query = 0;
    if (rows row = db_.query("SELECT length(context) + length(payload), length(query) "
                             "FROM contents LEFT JOIN queries USING (number) WHERE number = ?",
                             number);
        row.next()) {
        freed = row.number(0);
        query = row.number(1);
    }
    db_.run("DELETE FROM contents WHERE number = ?", number);
    db_.run("DELETE FROM queries WHERE number = ?", number);
    erased_ = true;
    return freed + query;
}

void message_rows::erase(queue_totals& totals, const place& found) {
    if (found.state != message_state::delivered) erase_content(found.number);
    const ordering order = found.state == message_state::waiting ? order_.order_of(found.number) : ordering{};
    db_.run("DELETE FROM messages WHERE number = ?", found.number);
    order_.left(totals.number, order);
    totals.count(found.state, found.size, -1);
    erased_ = true;
}

// Emptying a table zeroes all its pages. Under a larger backlog, each page is zeroed when its last row goes.
void message_rows::wipe(std::int64_t most_rewritten) {
    bool small = false;
    if (rows held = db_.query("SELECT total(bytes) FROM queues"); held.next()) small = held.number(0) <= most_rewritten;
    if (small) {
        transaction all{db_};
        db_.run_script(
            "CREATE TEMP TABLE kept_contents AS SELECT * FROM contents; DELETE FROM contents;"
            "INSERT INTO contents SELECT * FROM kept_contents; DROP TABLE kept_contents;"
            "CREATE TEMP TABLE kept_queries AS SELECT * FROM queries; DELETE FROM queries;"
            "INSERT INTO queries SELECT * FROM kept_queries; DROP TABLE kept_queries");
        all.commit();
        erased_ = false;
    }
}

}  // namespace seawall::queue
