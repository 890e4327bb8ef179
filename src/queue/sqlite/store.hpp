// The queues of one machine, in one SQLite file.
#pragma once

#include <filesystem>
#include <memory>

#include "queue/message_store.hpp"

namespace seawall::queue {

// Throws folder_in_use if another process still has the folder after `patience`.
// `shared` is what `share` gave in the process that this one takes over from.
std::unique_ptr<message_store> open_sqlite_store(const std::filesystem::path& folder, duration patience = {},
                                                 std::optional<int> shared = {});

}  // namespace seawall::queue
