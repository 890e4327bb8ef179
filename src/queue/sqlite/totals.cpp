#include "queue/sqlite/totals.hpp"

#include <algorithm>

#include "core/assert.hpp"

namespace seawall::queue {

queue_totals read_totals(database& file, std::string_view queue) {
    rows row = file.query(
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

queue_totals& change::of(std::string_view queue) {
    if (const auto known = totals_.find(queue); known != totals_.end()) return known->second;
    queue_totals totals = read_totals(file_, queue);
    if (totals.number == 0) {
        file_.run("INSERT INTO queues (name) VALUES (?)", queue);
        totals = read_totals(file_, queue);
    }
    return totals_.emplace(queue, std::move(totals)).first->second;
}

// SQLite writes no page for a row that has not changed, so an idle queue costs no sync.
void change::commit() {
    for (const auto& [queue, totals] : totals_) {
        SEAWALL_ASSERT(std::min({totals.waiting, totals.quarantined, totals.bytes, totals.kept, totals.kept_bytes}) >=
                       0);
        SEAWALL_ASSERT(totals.bytes == 0 || totals.waiting + totals.quarantined > 0);
        file_.run(
            "UPDATE queues SET paused = iif(?, ?, NULL), waiting = ?, quarantined = ?, bytes = ?, delivered = ?, "
            "rescued = ?, kept = ?, kept_bytes = ? WHERE number = ?",
            totals.paused.has_value(), totals.paused.value_or(""), totals.waiting, totals.quarantined, totals.bytes,
            totals.delivered, totals.rescued, totals.kept, totals.kept_bytes, totals.number);
    }
    open_.commit();
}

}  // namespace seawall::queue
