#include "queue/sqlite/store.hpp"

#include <algorithm>
#include <chrono>
#include <thread>
#include <unordered_set>

#include "queue/sqlite/lanes.hpp"
#include "queue/sqlite/messages.hpp"
#include "queue/state_folder.hpp"
#include "queue/tokens.hpp"

namespace seawall::queue {
namespace {

static_assert(message_state::waiting == message_state{0} && message_state::delivered == message_state{1} &&
                  message_state::quarantined == message_state{2},
              "these numbers are in users' files");

// How often, at most, what was erased is wiped from the log.
constexpr std::chrono::seconds wipe_period{2};
// A rewrite holds up new messages, and is made in memory.
constexpr std::int64_t rewritten_while_running = std::int64_t{1} << 20;
constexpr std::int64_t rewritten_at_close = std::int64_t{32} << 20;

class sqlite_store final : public message_store {
public:
    sqlite_store(const std::filesystem::path& folder, duration patience, std::optional<int> shared)
        : folder_{folder, patience, shared} {
        // The other process must notice this one before a write can be queued here.
        if (folder_.sharing() != nullptr) std::this_thread::sleep_for(order_lease);
    }
    // Its turn lasts until the file is closed.
    ~sqlite_store() override {
        sqlite_store::lock();
        wipe(rewritten_at_close);
    }

    std::optional<int> share() override {
        const bool was_alone = folder_.sharing() == nullptr;
        const int folder_lock = folder_.share();
        if (was_alone) {
            for (rows next = db_.query("SELECT number FROM queues"); next.next();)
                folder_.sharing()->try_to_deliver(next.number(0));
        }
        return folder_lock;
    }
    void lock() override {
        if (const folder_sharing* sharing = folder_.sharing()) sharing->wait_for_turn();
    }
    void unlock() override {
        if (const folder_sharing* sharing = folder_.sharing()) sharing->end_turn();
    }

    std::vector<receipt> write(std::span<const settlement> settled, std::span<const addition> added,
                               timestamp now) override {
        std::size_t bytes = 0;
        for (const addition& each : added) bytes += stored_size(each.content);
        const bool was_refusing = refused_bytes_.has_value();
        // Until the commit shows otherwise.
        if (!added.empty() || !was_refusing) refused_bytes_ = bytes;
        if (!added.empty()) folder_.require_room(bytes);

        std::vector<receipt> receipts;
        receipts.reserve(added.size());
        change all{db_};
        for (const settlement& each : settled) settle(all.of(each.queue), each);
        for (const addition& each : added) receipts.push_back(add(all.of(each.queue), each, now));
        all.commit();
        if (std::ranges::count(receipts, acceptance::stored, &receipt::result) > 0 || !was_refusing)
            refused_bytes_.reset();
        for (const settlement& each : settled) claimed_.erase(each.id);
        return receipts;
    }

    claim take(std::string_view queue, const claim_request& wanted, timestamp now) override {
        const queue_totals totals = read_totals(db_, queue);
        if (!may_deliver(totals) || totals.paused)
            return {.look_again = wanted.by_lane ? now + lane_poll_period : timestamp::max()};
        if (wanted.by_lane) return lanes_.take(totals.number, wanted, now);
        claim taken;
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
            taken.messages.push_back({.content = messages_.read(next.number(0), true),
                                      .since = next.time(3),
                                      .others_delivered = !next.is_null(4) && next.number(4) < totals.delivered});
            bytes += stored_size(taken.messages.back().content);
        }
        for (const claimed_message& each : taken.messages) claimed_.insert(each.content.id);
        return taken;
    }

    upkeep_report upkeep(std::string_view queue, const upkeep_request& request, timestamp now) override {
        change all{db_};
        queue_totals& totals = all.of(queue);
        upkeep_report report;
        if (request.expire_before && may_deliver(totals)) report.expired = expire(totals, *request.expire_before, now);
        report.more = purge(totals, request) == max_batch || report.expired.size() == max_batch;
        all.commit();
        wipe_if_due(now);
        return report;
    }

    void leave(std::string_view queue) override {
        if (const folder_sharing* sharing = folder_.sharing()) sharing->stop_delivering(read_totals(db_, queue).number);
    }

    // Only a write shows that a disk takes writes again, so it makes one like the last that failed.
    void probe(std::string_view /*queue*/) override {
        constexpr std::size_t largest_trial = std::size_t{1} << 20;
        folder_.require_room(refused_bytes_.value_or(0));
        if (!refused_bytes_) return;
        transaction trial{db_};
        db_.run("INSERT INTO contents VALUES (0, x'', zeroblob(?))", std::min(*refused_bytes_, largest_trial));
        db_.run("DELETE FROM contents WHERE number = 0");
        trial.commit();
        refused_bytes_.reset();
    }

    bool must_wait(std::string_view queue, const ordering& order) override {
        return order_.next(read_totals(db_, queue).number, order).must_wait;
    }
    void hurry(std::string_view queue, std::string_view key, timestamp now) override {
        order_.hurry(read_totals(db_, queue).number, key, now);
    }
    ordered_messages ordered(std::string_view queue) override {
        // The other process may add one at any moment, so each write has to ask.
        if (is_shared() && folder_.sharing()->has_company()) return ordered_messages::exclusive;
        return order_.waiting(read_totals(db_, queue).number);
    }
    bool is_shared() const override { return folder_.sharing() != nullptr; }

    queue_status status(std::string_view queue, timestamp now) override {
        const queue_totals totals = read_totals(db_, queue);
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
        const auto found = messages_.locate(read_totals(db_, queue), id);
        if (!found) return std::nullopt;
        return messages_.read(found->number, with_content);
    }

    std::vector<message> list(std::string_view queue, message_state state, std::size_t limit,
                              std::size_t skip) override {
        rows next = oldest_first(queue, state, limit, skip);
        std::vector<message> found;
        while (next.next()) std::string{}.swap(found.emplace_back(messages_.read(next.number(0), false)).answer);
        return found;
    }

    std::size_t retry(std::string_view queue, std::span<const std::string> ids, timestamp now) override {
        change all{db_};
        queue_totals& totals = all.of(queue);
        const auto count = std::ranges::count_if(ids, [&](const std::string& id) { return revive(totals, id, now); });
        all.commit();
        return count;
    }

    bool drop(std::string_view queue, std::string_view id) override {
        change all{db_};
        const bool found = erase(all.of(queue), id);
        all.commit();
        return found;
    }

    void set_paused(std::string_view queue, const std::optional<std::string>& why) override {
        change all{db_};
        all.of(queue).paused = why;
        all.commit();
    }

    std::vector<stored_queue> queues(timestamp now) override {
        // A store that is only being emptied has no upkeep.
        wipe_if_due(now);
        std::vector<stored_queue> found;
        for (rows next = db_.query("SELECT name, owner FROM queues WHERE waiting + quarantined > 0 ORDER BY name");
             next.next();) {
            found.push_back({.name = next.bytes(0), .status = status(next.bytes(0), now), .owner = next.bytes(1)});
        }
        return found;
    }

    void set_owner(std::string_view queue, std::string_view owner) override {
        change all{db_};
        db_.run("UPDATE queues SET owner = ? WHERE number = ?", owner, all.of(queue).number);
        all.commit();
    }

    std::vector<whole_message> copy_out(std::string_view queue, message_state state, std::size_t count) override {
        std::vector<whole_message> found;
        std::size_t bytes = 0;
        for (rows next = oldest_first(queue, state, count, 0); bytes < claim_bytes && next.next();) {
            bytes += stored_size(found.emplace_back(messages_.read_whole(next.number(0))).content);
        }
        return found;
    }

    void copy_in(std::string_view queue, std::span<const whole_message> moved, timestamp) override {
        change all{db_};
        for (const whole_message& each : moved) {
            const std::string& id = each.content.id;
            // An id is unique in the file, so a move within it ends here.
            if (const auto home = queue_of(id)) {
                if (*home == queue) continue;
                erase(all.of(*home), id);
            }
            messages_.insert(all.of(queue), each);
            if (each.content.lane.empty()) lanes_.expect_strays(all.of(queue).number);
        }
        all.commit();
    }

    void drop_all(std::string_view queue, std::span<const std::string> ids) override {
        change all{db_};
        for (const std::string& id : ids) erase(all.of(queue), id);
        all.commit();
    }

private:
    bool may_deliver(const queue_totals& totals) const {
        return !is_shared() || (totals.number != 0 && folder_.sharing()->try_to_deliver(totals.number));
    }

    rows oldest_first(std::string_view queue, message_state state, std::size_t limit, std::size_t skip) {
        if (state == message_state::waiting) {
            return db_.query(
                "SELECT number FROM messages INDEXED BY by_age WHERE queue = ? AND state = 0 "
                "ORDER BY since, number LIMIT ? OFFSET ?",
                read_totals(db_, queue).number, limit, skip);
        }
        return db_.query(
            "SELECT number FROM messages WHERE queue = ? AND state = ? ORDER BY due, number LIMIT ? OFFSET ?",
            read_totals(db_, queue).number, state, limit, skip);
    }

    std::optional<std::string> queue_of(std::string_view id) {
        rows row = db_.query("SELECT name FROM messages JOIN queues ON queue = queues.number WHERE id = ?", id);
        return row.next() ? std::optional{row.bytes(0)} : std::nullopt;
    }

    void wipe_if_due(timestamp now) {
        // Callers read the clock on different threads, so a time just before the last is no step back.
        if (std::chrono::abs(now - wiped_at_) < wipe_period) return;
        if (wiped_at_ != timestamp{}) wipe(rewritten_while_running);
        wiped_at_ = now;
    }

    void wipe(std::int64_t most_rewritten) {
        log_needs_wiping_ |= messages_.needs_wiping();
        try {
            if (messages_.needs_wiping()) messages_.wipe(most_rewritten);
        } catch (const store_error&) {
            // The disk is full or failing, which new messages will show. The next round tries again.
        }
        if (log_needs_wiping_) log_needs_wiping_ = !folder_.empty_log();
    }

    receipt add(queue_totals& totals, const addition& added, timestamp now) {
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
        const bounds in_lane = content.lane.empty() ? bounds{} : lanes_.held_by(totals.number, content.lane);
        if (!has_room(added.room, {totals.waiting + totals.quarantined, totals.bytes}, in_lane, size))
            return {acceptance::queue_full};
        if (content.lane.empty()) lanes_.expect_strays(totals.number);
        messages_.insert(totals, added, sums, now);
        return {acceptance::stored, added.id};
    }

    void settle(queue_totals& totals, const settlement& how) {
        if (how.what == settlement::fate::released) return;
        const auto found = messages_.locate(totals, how.id);
        if (!found || found->state != message_state::waiting) return;

        place after = *found;
        if (how.what == settlement::fate::quarantined) after.state = message_state::quarantined;
        if (how.what == settlement::fate::rescued) ++totals.rescued;
        if (how.what == settlement::fate::delivered) ++totals.delivered;
        if (how.what == settlement::fate::delivered || how.what == settlement::fate::rescued) {
            after.state = message_state::delivered;
            after.size += std::ssize(how.answer) - messages_.erase_content(found->number);
        }
        db_.run(
            "UPDATE messages SET state = ?, size = ?, due = ?, tries = ?, attempts = ?, mark = ?, reason = ?, "
            "answer = ? WHERE number = ?",
            after.state, after.size, how.due, how.tries, how.attempts, totals.delivered, how.reason, how.answer,
            found->number);
        totals.count(found->state, found->size, -1);
        totals.count(after.state, after.size, +1);
        if (after.state != message_state::waiting) order_.left(totals.number, order_.order_of(found->number));
    }

    bool erase(queue_totals& totals, std::string_view id) {
        const auto found = messages_.locate(totals, id);
        if (found) messages_.erase(totals, *found);
        return found.has_value();
    }

    bool revive(queue_totals& totals, std::string_view id, timestamp now) {
        const auto found = messages_.locate(totals, id);
        if (!found || found->state == message_state::delivered) return false;
        if (found->state == message_state::waiting) {
            db_.run(
                "UPDATE messages SET due = iif(due = ?3, due, min(due, ?1)), since = min(since, ?1) WHERE number = ?2",
                now, found->number, sqlite_order::parked);
            return true;
        }
        const auto [turn, must_wait] = order_.next(totals.number, order_.order_of(found->number));
        db_.run(
            "UPDATE messages SET state = 0, due = ?, since = ?, turn = ?, tries = 0, attempts = 0, mark = NULL "
            "WHERE number = ?",
            must_wait ? sqlite_order::parked : now, now, turn, found->number);
        lanes_.expect_strays(totals.number);
        --totals.quarantined;
        ++totals.waiting;
        return true;
    }

    std::vector<std::string> expire(queue_totals& totals, timestamp before, timestamp now) {
        std::vector<std::string> expired;
        for (rows next = db_.query("SELECT id FROM messages INDEXED BY by_age WHERE queue = ? AND state = 0 AND "
                                   "since <= ? ORDER BY since",
                                   totals.number, before);
             expired.size() < max_batch && next.next();) {
            if (std::string id = next.bytes(0); !claimed_.contains(id)) expired.push_back(std::move(id));
        }
        for (const std::string& id : expired) {
            db_.run("UPDATE messages SET state = 2, due = ?, reason = ? WHERE id = ?", now, expiry_reason, id);
            if (const auto found = messages_.locate(totals, id))
                order_.left(totals.number, order_.order_of(found->number));
        }
        totals.waiting -= std::ssize(expired);
        totals.quarantined += std::ssize(expired);
        return expired;
    }

    std::size_t purge(queue_totals& totals, const upkeep_request& request) {
        const auto next_to_go = [&]() -> std::optional<place> {
            rows oldest = db_.query(
                "SELECT number, state, size, due FROM messages WHERE queue = ? AND state = 1 ORDER BY due LIMIT 1",
                totals.number);
            const bool crowded =
                totals.kept > request.delivered_room.messages || totals.kept_bytes > request.delivered_room.bytes;
            if (!oldest.next() || (!crowded && oldest.time(3) > request.purge_before)) return std::nullopt;
            return place_in(oldest);
        };
        std::size_t purged = 0;
        for (; purged < max_batch; ++purged) {
            const auto found = next_to_go();
            if (!found) break;
            messages_.erase(totals, *found);
        }
        return purged;
    }

    state_folder folder_;
    database& db_ = folder_.file();
    message_rows messages_{db_};
    sqlite_order order_{db_};
    std::optional<std::size_t> refused_bytes_;  // of the last write, if it failed
    bool log_needs_wiping_ = false;
    timestamp wiped_at_{};
    // No other process delivers from the same queue, so claims need no write, and end with the process.
    std::unordered_set<std::string> claimed_;
    sqlite_lanes lanes_{db_, messages_, claimed_};
};

}  // namespace

std::unique_ptr<message_store> open_sqlite_store(const std::filesystem::path& folder, duration patience,
                                                 std::optional<int> shared) {
    return std::make_unique<sqlite_store>(folder, patience, shared);
}

}  // namespace seawall::queue
