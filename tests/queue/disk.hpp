// Stands between SQLite and the real disk, for the files that are opened while it lives.
#pragma once

#include <atomic>
#include <thread>

#include <sqlite3.h>

namespace seawall::queue {

class disk {
public:
    disk() {
        self = this;
        stand_in_.zName = "test disk";
        stand_in_.xOpen = open;
        sqlite3_vfs_register(&stand_in_, 1);
    }
    disk(const disk&) = delete;
    ~disk() { sqlite3_vfs_unregister(&stand_in_); }

    std::atomic<bool> full = false;     // no file can grow
    std::atomic<bool> stalled = false;  // syncs wait
    std::atomic<bool> syncing = false;
    std::atomic<int> syncs = 0;  // of the log, as is the next
    std::atomic<int> unsynced_writes = 0;

private:
    // SQLite gives the log and the main file different methods.
    struct methods {
        sqlite3_io_methods ours{};
        const sqlite3_io_methods* real = nullptr;
    };

    static int open(sqlite3_vfs*, const char* name, sqlite3_file* file, int flags, int* granted) {
        const int code = self->real_->xOpen(self->real_, name, file, flags, granted);
        if (code != SQLITE_OK || !(flags & (SQLITE_OPEN_WAL | SQLITE_OPEN_MAIN_DB))) return code;
        methods& table = flags & SQLITE_OPEN_WAL ? self->log_ : self->main_;
        table = {*file->pMethods, file->pMethods};
        table.ours.xWrite = write;
        if (&table == &self->log_) table.ours.xSync = sync;
        file->pMethods = &table.ours;
        return code;
    }

    static int write(sqlite3_file* file, const void* bytes, int count, sqlite3_int64 offset) {
        const bool is_log = file->pMethods == &self->log_.ours;
        sqlite3_int64 size = 0;
        file->pMethods->xFileSize(file, &size);
        if (self->full && offset + count > size) return SQLITE_FULL;
        if (is_log) ++self->unsynced_writes;
        return (is_log ? self->log_ : self->main_).real->xWrite(file, bytes, count, offset);
    }

    static int sync(sqlite3_file* file, int flags) {
        self->syncing = true;
        while (self->stalled) std::this_thread::sleep_for(std::chrono::milliseconds{1});
        const int code = self->log_.real->xSync(file, flags);
        self->unsynced_writes = 0;
        ++self->syncs;
        self->syncing = false;
        return code;
    }

    static inline disk* self = nullptr;
    sqlite3_vfs* real_ = sqlite3_vfs_find(nullptr);
    sqlite3_vfs stand_in_ = *real_;
    methods main_;
    methods log_;
};

}  // namespace seawall::queue
