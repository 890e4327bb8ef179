// The folder that holds the queues' file: one sidecar at a time, private to its owner, and checked before it is used.
#pragma once

#include <dirent.h>

#include <filesystem>
#include <memory>
#include <optional>

#include <seawall/queue.hpp>

#include "queue/folder_sharing.hpp"
#include "queue/sqlite/database.hpp"

namespace seawall::queue {

class folder_in_use : public store_error {
public:
    using store_error::store_error;
};

class state_folder {
public:
    // Makes the folder and the file if need be. Throws store_error, having changed no file that was there.
    // It waits for `patience` for another process to leave.
    // `shared` is what `share` gave in the process that this one takes over from. It counts if it is this folder's.
    state_folder(const std::filesystem::path& folder, duration patience, std::optional<int> shared = {});

    static bool exists(const std::filesystem::path& folder);

    database& file() { return file_; }

    // Lets another process open the file too. The descriptor holds the folder's lock. Throws store_error.
    int share();
    // Null until then.
    const folder_sharing* sharing() const { return sharing_ ? &*sharing_ : nullptr; }

    // Throws store_error if new messages of this size would use up the disk's last space.
    void require_room(std::size_t bytes);

    // Folds the log into the file and empties it, since it holds earlier copies of pages. False if the disk refused.
    bool empty_log();

private:
    std::filesystem::path path_;
    std::optional<folder_sharing> sharing_;
    std::unique_ptr<DIR, int (*)(DIR*)> lock_;
    database file_;
};

}  // namespace seawall::queue
