// The folder that holds the queues' file: one process at a time, private to its owner, and checked before it is used.
#pragma once

#include <dirent.h>

#include <filesystem>
#include <memory>

#include "queue/sqlite.hpp"

namespace seawall::queue {

class state_folder {
public:
    // Makes the folder and the file if need be. Throws store_error, having changed no file that was there.
    explicit state_folder(const std::filesystem::path& folder);

    database& file() { return file_; }

    // Throws store_error if new messages of this size would use up the disk's last space.
    void require_room(std::size_t bytes);

private:
    std::filesystem::path path_;
    std::unique_ptr<DIR, int (*)(DIR*)> lock_;
    database file_;
};

}  // namespace seawall::queue
