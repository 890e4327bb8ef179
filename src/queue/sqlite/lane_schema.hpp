// The column, index, table and triggers that lanes add to a SQLite file.
#pragma once

#include "queue/sqlite/database.hpp"

namespace seawall::queue {

// Adds what lanes need to a file that lacks it. Releases that know nothing of lanes can go on using the file.
void add_lanes_to(database& file);
// Before a message with a lane is inserted, in the same transaction.
void keep_lane_totals(database& file);

}  // namespace seawall::queue
