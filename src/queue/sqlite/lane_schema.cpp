#include "queue/sqlite/lane_schema.hpp"

namespace seawall::queue {

void add_lanes_to(database& file) {
    if (file.query("SELECT 1 FROM sqlite_schema WHERE name = 'lanes'").next()) return;
    transaction all{file};
    file.run_script(R"(
ALTER TABLE messages ADD COLUMN lane BLOB;
CREATE INDEX by_lane ON messages (queue, lane, due) WHERE state = 0 AND lane IS NOT NULL;
CREATE TABLE lanes (
    queue INTEGER NOT NULL, name BLOB NOT NULL, held INTEGER NOT NULL, bytes INTEGER NOT NULL,
    PRIMARY KEY (queue, name)) WITHOUT ROWID;
)");
    all.commit();
}

// Triggers keep the totals right whichever release changes a message. A file with no lanes is spared their cost.
void keep_lane_totals(database& file) {
    file.run(R"(CREATE TRIGGER IF NOT EXISTS lane_added AFTER INSERT ON messages WHEN new.lane IS NOT NULL BEGIN
    INSERT INTO lanes VALUES (new.queue, new.lane, 1, new.size)
        ON CONFLICT DO UPDATE SET held = held + 1, bytes = bytes + new.size;
END)");
    file.run(R"(CREATE TRIGGER IF NOT EXISTS lane_delivered AFTER UPDATE OF state ON messages
WHEN old.lane IS NOT NULL AND old.state != 1 AND new.state = 1 BEGIN
    DELETE FROM lanes WHERE queue = old.queue AND name = old.lane AND held = 1;
    UPDATE lanes SET held = held - 1, bytes = bytes - old.size WHERE queue = old.queue AND name = old.lane;
END)");
    file.run(R"(CREATE TRIGGER IF NOT EXISTS lane_dropped AFTER DELETE ON messages
WHEN old.lane IS NOT NULL AND old.state != 1 BEGIN
    DELETE FROM lanes WHERE queue = old.queue AND name = old.lane AND held = 1;
    UPDATE lanes SET held = held - 1, bytes = bytes - old.size WHERE queue = old.queue AND name = old.lane;
END)");
}

}  // namespace seawall::queue
