#include "queue/sqlite/lanes.hpp"

#include <algorithm>
#include <utility>

namespace seawall::queue {

bounds sqlite_lanes::held_by(std::int64_t queue, std::string_view lane) {
    rows row = db_.query("SELECT held, bytes FROM lanes WHERE queue = ? AND name = ?", queue, lane);
    return row.next() ? bounds{row.number(0), row.number(1)} : bounds{};
}

claim sqlite_lanes::take(std::int64_t queue, const claim_request& wanted, timestamp now) {
    hurry(queue, wanted, now);
    taking so_far;
    so_far.taken.lanes.reserve(wanted.lanes.size());
    for (const lane_claim& each : wanted.lanes)
        so_far.taken.lanes.push_back({each.lane, take_from(queue, each, now, so_far)});
    if (wanted.count > 0) take_strays(queue, wanted.count, now, so_far);
    if (wanted.survey) survey(queue, *wanted.survey, so_far.taken);
    for (const claimed_message& each : so_far.taken.messages) claimed_.insert(each.content.id);
    return std::move(so_far.taken);
}

void sqlite_lanes::hurry(std::int64_t queue, const claim_request& wanted, timestamp now) {
    if (std::ranges::none_of(wanted.lanes, [](const lane_claim& each) { return each.hurry_until.has_value(); })) return;
    try {
        transaction all{db_};
        for (const lane_claim& each : wanted.lanes) {
            if (!each.hurry_until) continue;
            db_.run(
                "UPDATE messages SET due = ?3 WHERE tries > 0 AND number IN (SELECT number FROM messages "
                "INDEXED BY by_lane WHERE queue = ?1 AND lane = ?2 AND state = 0 AND due > ?3 AND due <= ?4 LIMIT ?5)",
                queue, each.lane, now, *each.hurry_until, max_batch);
        }
        all.commit();
    } catch (const store_error&) {
        // They then go in their own time. A disk that fails is reported by the next write.
    }
}

// Says when to look in the lane again.
timestamp sqlite_lanes::take_from(std::int64_t queue, const lane_claim& wanted, timestamp now, taking& into) {
    rows next = wanted.newest ? db_.query(
                                    "SELECT number, id, due, since, size FROM messages INDEXED BY by_lane WHERE "
                                    "queue = ? AND lane = ? AND state = 0 AND due <= ? ORDER BY due DESC, number DESC",
                                    queue, wanted.lane, now)
                              : db_.query(
                                    "SELECT number, id, due, since, size FROM messages INDEXED BY by_lane WHERE "
                                    "queue = ? AND lane = ? AND state = 0 AND due < ? ORDER BY due, number",
                                    queue, wanted.lane, sqlite_order::parked);
    std::size_t count = 0;
    while (next.next()) {
        if (claimed_.contains(next.bytes(1))) continue;
        if (next.time(2) > now || count == wanted.count || into.bytes >= claim_bytes) return next.time(2);
        if (std::cmp_greater(next.number(4), small_message)) {
            if (count > 0) return now;
            if (wanted.small_only) return now + lane_poll_period;
        }
        take_row(next, into);
        ++count;
    }
    if (!wanted.newest) return timestamp::max();
    return take_from(queue, {.lane = wanted.lane}, now, into);
}

// They were accepted before the queue had lanes, or moved here from one that has none.
void sqlite_lanes::take_strays(std::int64_t queue, std::size_t count, timestamp now, taking& into) {
    if (without_strays_.contains(queue)) return;
    rows next = db_.query(
        "SELECT number, id, due, since FROM messages WHERE queue = ? AND state = 0 AND lane IS NULL "
        "ORDER BY due, number",
        queue);
    bool found = false;
    while (count > 0 && into.bytes < claim_bytes) {
        if (!next.next()) {
            if (!found) without_strays_.insert(queue);
            return;
        }
        found = true;
        if (next.time(2) > now) return;
        if (claimed_.contains(next.bytes(1))) continue;
        take_row(next, into);
        --count;
    }
}

void sqlite_lanes::take_row(const rows& found, taking& into) {
    into.taken.messages.push_back({.content = messages_.read(found.number(0), true), .since = found.time(3)});
    into.bytes += stored_size(into.taken.messages.back().content);
}

void sqlite_lanes::survey(std::int64_t queue, const std::string& after, claim& into) {
    rows next = db_.query(
        "SELECT name, (SELECT min(due) FROM messages INDEXED BY by_lane WHERE queue = ?1 AND lane = name AND "
        "state = 0) FROM lanes WHERE queue = ?1 AND name > ?2 ORDER BY name LIMIT ?3",
        queue, after, max_batch);
    std::string last;
    std::size_t count = 0;
    for (; next.next(); ++count) {
        last = next.bytes(0);
        if (!next.is_null(1) && next.time(1) != sqlite_order::parked) into.lanes.push_back({last, next.time(1)});
    }
    into.survey = count == max_batch ? last : "";
}

}  // namespace seawall::queue
