#include "queue/sqlite_store.hpp"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "queue/state_folder.hpp"
#include "queue/tokens.hpp"

namespace seawall::queue {
namespace {

static_assert(message_state::waiting == message_state{0} && message_state::delivered == message_state{1} &&
                  message_state::quarantined == message_state{2},
              "these numbers are in users' files");

// A queue's row. Counting a million messages for each new one would be too slow, so totals are kept as they change.
struct ledger {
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

// Where a message is, and what it weighs.
struct place {
    std::int64_t number = 0;
    message_state state{};
    std::int64_t size = 0;
};

place place_in(const rows& found) {
    return {found.number(0), static_cast<message_state>(found.number(1)), found.number(2)};
}

class sqlite_store final : public message_store {
public:
    explicit sqlite_store(const std::filesystem::path& folder) : folder_{folder} {}

    std::vector<receipt> write(std::span<const settlement> settled, std::span<const addition> added,
                               timestamp now) override {
        std::size_t bytes = 0;
        for (const addition& each : added) bytes += stored_size(each.content);
        if (!added.empty()) folder_.require_room(bytes);

        std::vector<receipt> receipts;
        receipts.reserve(added.size());
        change all{*this};
        for (const settlement& each : settled) settle(all.of(each.queue), each);
        for (const addition& each : added) receipts.push_back(add(all.of(each.queue), each, now));
        all.commit();
        for (const settlement& each : settled) claimed_.erase(each.id);
        return receipts;
    }

    claim take(std::string_view queue, const claim_request& wanted, timestamp now) override {
        const ledger totals = read_ledger(queue);
        claim taken;
        if (totals.paused) return taken;
        std::size_t bytes = 0;
        rows next = db_.query(
            "SELECT number, id, due, since, mark FROM messages WHERE queue = ? AND state = 0 ORDER BY due, number",
            totals.number);
        while (taken.messages.size() < wanted.count && bytes < claim_bytes && next.next()) {
            if (claimed_.contains(next.bytes(1))) continue;
            if (next.time(2) > now) {
                taken.look_again = next.time(2);
                break;
            }
            taken.messages.push_back({.content = read(next.number(0), true),
                                      .since = next.time(3),
                                      .others_delivered = !next.is_null(4) && next.number(4) < totals.delivered});
            bytes += stored_size(taken.messages.back().content);
        }
        for (const claimed_message& each : taken.messages) claimed_.insert(each.content.id);
        return taken;
    }

    upkeep_report upkeep(std::string_view queue, const upkeep_request& chores, timestamp now) override {
        change all{*this};
        ledger& totals = all.of(queue);
        upkeep_report report;
        if (chores.expire_before) report.expired = expire(totals, *chores.expire_before, now);
        report.more = purge(totals, chores) == chore_size || report.expired.size() == chore_size;
        all.commit();
        return report;
    }

    queue_status status(std::string_view queue, timestamp now) override {
        const ledger totals = read_ledger(queue);
        rows oldest = db_.query(
            "SELECT since FROM messages INDEXED BY by_age WHERE queue = ? AND state = 0 ORDER BY since LIMIT 1",
            totals.number);
        return {.paused = totals.paused,
                .waiting = totals.waiting,
                .quarantined = totals.quarantined,
                .delivered = totals.delivered + totals.rescued,
                .bytes = totals.bytes,
                .oldest = now - (oldest.next() ? std::min(now, oldest.time(0)) : now)};
    }

    std::optional<message> find(std::string_view queue, std::string_view id, bool with_content) override {
        const auto found = locate(read_ledger(queue), id);
        if (!found) return std::nullopt;
        return read(found->number, with_content);
    }

    std::vector<message> list(std::string_view queue, message_state state, std::size_t limit,
                              std::size_t skip) override {
        rows next = state == message_state::waiting
                        ? db_.query(
                              "SELECT number FROM messages INDEXED BY by_age WHERE queue = ? AND state = 0 "
                              "ORDER BY since, number LIMIT ? OFFSET ?",
                              read_ledger(queue).number, limit, skip)
                        : db_.query(
                              "SELECT number FROM messages WHERE queue = ? AND state = ? "
                              "ORDER BY due, number LIMIT ? OFFSET ?",
                              read_ledger(queue).number, state, limit, skip);
        std::vector<message> found;
        while (next.next()) std::string{}.swap(found.emplace_back(read(next.number(0), false)).answer);
        return found;
    }

    std::size_t retry(std::string_view queue, std::span<const std::string> ids, timestamp now) override {
        change all{*this};
        ledger& totals = all.of(queue);
        const auto count = std::ranges::count_if(ids, [&](const std::string& id) { return revive(totals, id, now); });
        all.commit();
        return count;
    }

    bool drop(std::string_view queue, std::string_view id) override {
        change all{*this};
        const auto found = locate(all.of(queue), id);
        if (found) erase(all.of(queue), *found);
        all.commit();
        return found.has_value();
    }

    void set_paused(std::string_view queue, const std::optional<std::string>& why) override {
        change all{*this};
        all.of(queue).paused = why;
        all.commit();
    }

private:
    // A transaction, with the ledgers of the queues that it touches.
    class change {
    public:
        explicit change(sqlite_store& store) : store_{store}, open_{store.db_} {}

        ledger& of(std::string_view queue) {
            const auto [entry, is_new] = ledgers_.try_emplace(queue);
            if (is_new) entry->second = store_.read_or_make_ledger(queue);
            return entry->second;
        }

        void commit() {
            for (const auto& [queue, totals] : ledgers_) store_.write_ledger(totals);
            open_.commit();
        }

    private:
        sqlite_store& store_;
        transaction open_;
        std::map<std::string_view, ledger> ledgers_;
    };

    ledger read_ledger(std::string_view queue) {
        rows row = db_.query(
            "SELECT number, paused, waiting, quarantined, bytes, delivered, rescued, kept, kept_bytes "
            "FROM queues WHERE name = ?",
            queue);
        if (!row.next()) return {};
        return {row.number(0), row.is_null(1) ? std::nullopt : std::optional{row.bytes(1)},
                row.number(2), row.number(3),
                row.number(4), row.number(5),
                row.number(6), row.number(7),
                row.number(8)};
    }

    ledger read_or_make_ledger(std::string_view queue) {
        if (ledger known = read_ledger(queue); known.number != 0) return known;
        db_.run("INSERT INTO queues (name) VALUES (?)", queue);
        return read_ledger(queue);
    }

    // SQLite writes no page for a row that has not changed, so an idle queue costs no sync.
    void write_ledger(const ledger& totals) {
        db_.run(
            "UPDATE queues SET paused = iif(?, ?, NULL), waiting = ?, quarantined = ?, bytes = ?, delivered = ?, "
            "rescued = ?, kept = ?, kept_bytes = ? WHERE number = ?",
            totals.paused.has_value(), totals.paused.value_or(""), totals.waiting, totals.quarantined, totals.bytes,
            totals.delivered, totals.rescued, totals.kept, totals.kept_bytes, totals.number);
    }

    std::optional<place> locate(const ledger& totals, std::string_view id) {
        rows row = db_.query("SELECT number, state, size FROM messages WHERE id = ? AND queue = ?", id, totals.number);
        return row.next() ? std::optional{place_in(row)} : std::nullopt;
    }

    message read(std::int64_t number, bool with_content) {
        rows row = db_.query(
            "SELECT id, key, subject, state, accepted, due, tries, attempts, reason, answer FROM messages "
            "WHERE number = ?",
            number);
        row.next();
        message found{.id = row.bytes(0),
                      .key = row.bytes(1),
                      .subject = row.bytes(2),
                      .state = static_cast<message_state>(row.number(3)),
                      .accepted = row.time(4),
                      .due = row.time(5),
                      .tries = static_cast<int>(row.number(6)),
                      .attempts = static_cast<int>(row.number(7)),
                      .reason = row.bytes(8),
                      .answer = row.bytes(9)};
        if (!with_content) return found;
        if (rows content = db_.query("SELECT context, payload FROM contents WHERE number = ?", number);
            content.next()) {
            found.context = content.bytes(0);
            found.payload = content.bytes(1);
        }
        return found;
    }

    receipt add(ledger& totals, const addition& added, timestamp now) {
        const new_message& content = added.content;
        const digests sums = digests_of(content);
        if (!sums.slot.empty()) {
            rows twin = db_.query("SELECT id, fingerprint FROM messages WHERE queue = ? AND slot = ?", totals.number,
                                  sums.slot);
            if (twin.next()) {
                if (twin.bytes(1) != sums.fingerprint) return {acceptance::key_reused};
                return {acceptance::duplicate, twin.bytes(0)};
            }
        }
        const auto size = static_cast<std::int64_t>(stored_size(content));
        if (totals.waiting + totals.quarantined >= added.room.messages || totals.bytes + size > added.room.bytes) {
            return {acceptance::queue_full};
        }
        db_.run(
            "INSERT INTO messages (id, queue, accepted, since, due, size, slot, fingerprint, key, subject) "
            "VALUES (?1, ?2, ?3, ?4, ?4, ?5, nullif(?6, x''), nullif(?7, x''), ?8, ?9)",
            added.id, totals.number, now, std::max(now, content.not_before.value_or(now)), size, sums.slot,
            sums.fingerprint, content.key, content.subject);
        db_.run("INSERT INTO contents VALUES (?, ?, ?)", sqlite3_last_insert_rowid(db_.handle()), content.context,
                content.payload);
        totals.count(message_state::waiting, size, +1);
        return {acceptance::stored, added.id};
    }

    void settle(ledger& totals, const settlement& how) {
        if (how.pauses) totals.paused = how.reason;
        if (how.what == settlement::fate::released) return;
        const auto found = locate(totals, how.id);
        if (!found || found->state != message_state::waiting) return;

        place after = *found;
        if (how.what == settlement::fate::quarantined) after.state = message_state::quarantined;
        if (how.what == settlement::fate::rescued) ++totals.rescued;
        if (how.what == settlement::fate::delivered) ++totals.delivered;
        if (how.what == settlement::fate::delivered || how.what == settlement::fate::rescued) {
            after.state = message_state::delivered;
            after.size += std::ssize(how.answer) - erase_content(found->number);
        }
        db_.run(
            "UPDATE messages SET state = ?, size = ?, due = ?, tries = ?, attempts = ?, mark = ?, reason = ?, "
            "answer = ? WHERE number = ?",
            after.state, after.size, how.due, how.tries, how.attempts, totals.delivered, how.reason, how.answer,
            found->number);
        totals.count(found->state, found->size, -1);
        totals.count(after.state, after.size, +1);
    }

    // Says how many bytes that freed.
    std::int64_t erase_content(std::int64_t number) {
        std::int64_t freed = 0;
        if (rows row = db_.query("SELECT length(context) + length(payload) FROM contents WHERE number = ?", number);
            row.next()) {
            freed = row.number(0);
        }
        db_.run("DELETE FROM contents WHERE number = ?", number);
        return freed;
    }

    void erase(ledger& totals, const place& found) {
        if (found.state != message_state::delivered) erase_content(found.number);
        db_.run("DELETE FROM messages WHERE number = ?", found.number);
        totals.count(found.state, found.size, -1);
    }

    bool revive(ledger& totals, std::string_view id, timestamp now) {
        const auto found = locate(totals, id);
        if (!found || found->state == message_state::delivered) return false;
        if (found->state == message_state::waiting) {
            db_.run("UPDATE messages SET due = min(due, ?1), since = min(since, ?1) WHERE number = ?2", now,
                    found->number);
            return true;
        }
        db_.run(
            "UPDATE messages SET state = 0, due = ?1, since = ?1, tries = 0, attempts = 0, mark = NULL "
            "WHERE number = ?2",
            now, found->number);
        --totals.quarantined;
        ++totals.waiting;
        return true;
    }

    std::vector<std::string> expire(ledger& totals, timestamp before, timestamp now) {
        std::vector<std::string> expired;
        for (rows next = db_.query("SELECT id FROM messages INDEXED BY by_age WHERE queue = ? AND state = 0 AND "
                                   "since <= ? ORDER BY since",
                                   totals.number, before);
             expired.size() < chore_size && next.next();) {
            if (std::string id = next.bytes(0); !claimed_.contains(id)) expired.push_back(std::move(id));
        }
        for (const std::string& id : expired) {
            db_.run("UPDATE messages SET state = 2, due = ?, reason = ? WHERE id = ?", now, expiry_reason, id);
        }
        totals.waiting -= std::ssize(expired);
        totals.quarantined += std::ssize(expired);
        return expired;
    }

    std::size_t purge(ledger& totals, const upkeep_request& chores) {
        const auto next_to_go = [&]() -> std::optional<place> {
            rows oldest = db_.query(
                "SELECT number, state, size, due FROM messages WHERE queue = ? AND state = 1 ORDER BY due LIMIT 1",
                totals.number);
            const bool crowded =
                totals.kept > chores.delivered_room.messages || totals.kept_bytes > chores.delivered_room.bytes;
            if (!oldest.next() || (!crowded && oldest.time(3) > chores.purge_before)) return std::nullopt;
            return place_in(oldest);
        };
        std::size_t purged = 0;
        for (; purged < chore_size; ++purged) {
            const auto found = next_to_go();
            if (!found) break;
            erase(totals, *found);
        }
        return purged;
    }

    state_folder folder_;
    database& db_ = folder_.file();
    // No other process has the file, so claims need no write, and end with the process.
    std::unordered_set<std::string> claimed_;
};

}  // namespace

std::unique_ptr<message_store> open_sqlite_store(const std::filesystem::path& folder) {
    return std::make_unique<sqlite_store>(folder);
}

}  // namespace seawall::queue
