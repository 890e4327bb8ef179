#include "queue/state_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <string_view>
#include <system_error>
#include <thread>

#include <fmt/core.h>

#include <seawall/queue.hpp>

#include "queue/sqlite/lane_schema.hpp"

namespace seawall::queue {
namespace {

namespace fs = std::filesystem;
using open_folder = std::unique_ptr<DIR, int (*)(DIR*)>;

constexpr std::int64_t application_id = 0x5357'5155;  // "SWQU"
// Files of every earlier version must go on opening. docs/stored-layouts.md describes each.
constexpr std::int64_t file_version = 2;
constexpr std::string_view file_name = "queues.db";

constexpr std::string_view schema_1 = R"(
CREATE TABLE queues (
    number INTEGER PRIMARY KEY, name BLOB NOT NULL UNIQUE, paused BLOB,
    waiting INTEGER NOT NULL DEFAULT 0, quarantined INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0,
    delivered INTEGER NOT NULL DEFAULT 0, rescued INTEGER NOT NULL DEFAULT 0,
    kept INTEGER NOT NULL DEFAULT 0, kept_bytes INTEGER NOT NULL DEFAULT 0);
CREATE TABLE messages (
    number INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, queue INTEGER NOT NULL, state INTEGER NOT NULL DEFAULT 0,
    accepted INTEGER NOT NULL, since INTEGER NOT NULL, due INTEGER NOT NULL, size INTEGER NOT NULL,
    tries INTEGER NOT NULL DEFAULT 0, attempts INTEGER NOT NULL DEFAULT 0, mark INTEGER,
    slot BLOB, fingerprint BLOB, key BLOB NOT NULL, subject BLOB NOT NULL, reason BLOB, answer BLOB);
CREATE TABLE contents (number INTEGER PRIMARY KEY, context BLOB NOT NULL, payload BLOB NOT NULL);
CREATE INDEX by_due ON messages (queue, state, due);
CREATE INDEX by_age ON messages (queue, since) WHERE state = 0;
CREATE UNIQUE INDEX by_slot ON messages (queue, slot) WHERE slot IS NOT NULL;
)";

// A query may hold a token. Cutting one from a row that stays can leave a copy in its page, so it gets a row of its
// own. Version 1 also stored the pause after a 401, which now ends by itself.
constexpr std::string_view from_1_to_2 = R"(
ALTER TABLE queues ADD COLUMN owner BLOB;
CREATE TABLE queries (number INTEGER PRIMARY KEY, query BLOB NOT NULL);
INSERT INTO queries SELECT number, substr(subject, instr(subject, x'3f') + 1) FROM messages
    WHERE state != 1 AND instr(subject, x'3f') > 0;
UPDATE messages SET subject = substr(subject, 1, instr(subject, x'3f')) WHERE instr(subject, x'3f') > 0;
ALTER TABLE messages ADD COLUMN order_key BLOB;
ALTER TABLE messages ADD COLUMN commutes INTEGER;
ALTER TABLE messages ADD COLUMN turn INTEGER;
CREATE INDEX by_turn ON messages (queue, commutes, order_key, turn) WHERE state = 0 AND order_key IS NOT NULL;
UPDATE queues SET paused = NULL WHERE CAST(paused AS TEXT) != 'by an operator';
PRAGMA user_version = 2;
)";

[[noreturn]] void fail_on(const fs::path& path, std::string_view action) {
    throw store_error{fmt::format("cannot {} {}: {}", action, path.string(), std::generic_category().message(errno))};
}

fs::path log_of(const fs::path& file) {
    return file.string() + "-wal";
}

// A new name survives a power cut only once its folder has been synced.
void sync_folder(const fs::path& folder) {
    const open_folder opened{opendir(folder.c_str()), closedir};
    if (!opened || fsync(dirfd(opened.get())) != 0) fail_on(folder, "sync");
}

// A process that was killed between a write and its sync left messages that look stored. Their duplicates would be
// acknowledged with no further write, and so with no sync.
void sync_log(const fs::path& file) {
    const fs::path log = log_of(file);
    if (!fs::exists(log)) return;
    const std::unique_ptr<FILE, int (*)(FILE*)> opened{std::fopen(log.c_str(), "re"), std::fclose};
    if (!opened || fsync(fileno(opened.get())) != 0) fail_on(log, "sync");
    sync_folder(file.parent_path());
}

void make_folder(const fs::path& folder) {
    if (fs::exists(folder)) return;
    make_folder(folder.parent_path());
    if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) fail_on(folder, "make the folder");
    sync_folder(folder.parent_path());
}

// The kernel frees the lock however the process ends.
open_folder lock_folder(const fs::path& folder, duration patience) {
    make_folder(folder);
    open_folder opened{opendir(folder.c_str()), closedir};
    if (!opened) fail_on(folder, "open the folder");
    for (constexpr std::chrono::milliseconds pause{20}; flock(dirfd(opened.get()), LOCK_EX | LOCK_NB) != 0;
         patience -= pause) {
        if (errno != EWOULDBLOCK) fail_on(folder, "lock");
        if (patience <= duration::zero()) {
            throw folder_in_use{folder.string() + " is in use by another process; give each its own `state_dir`"};
        }
        std::this_thread::sleep_for(pause);
    }
    return opened;
}

std::optional<folder_sharing> join_if_shared(const fs::path& folder, std::optional<int> shared) {
    struct stat held{};
    struct stat named{};
    if (!shared || fstat(*shared, &held) != 0 || stat(folder.c_str(), &named) != 0) return std::nullopt;
    if (held.st_ino != named.st_ino || held.st_dev != named.st_dev) return std::nullopt;
    return folder_sharing{folder};
}

// Copies of a descriptor hold its lock together, so the folder is never free for a third process.
open_folder share_lock(const fs::path& folder, int shared) {
    open_folder opened{fdopendir(fcntl(shared, F_DUPFD_CLOEXEC, 0)), closedir};
    if (!opened) fail_on(folder, "open the folder");
    return opened;
}

// Made under another name, so that a file which is there but empty is always a damaged one.
void create_file(const fs::path& file) {
    if (fs::exists(log_of(file))) {
        throw store_error{fmt::format("{} is missing, but its log {} is there", file.string(), log_of(file).string())};
    }
    const fs::path draft = file.string() + ".new";
    fs::remove(draft);
    // SQLite gives the log the same permissions.
    const int made = open(draft.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (made < 0) fail_on(draft, "create");
    close(made);
    database{draft}.run_script(
        fmt::format("PRAGMA journal_mode = OFF; BEGIN; PRAGMA application_id = {}; {} {} COMMIT;", application_id,
                    schema_1, from_1_to_2));
    fs::rename(draft, file);
    sync_folder(file.parent_path());
}

void inspect(database& opened, const fs::path& file) {
    const auto value_of = [&](const char* pragma) {
        rows found = opened.query(pragma);
        found.next();
        return found;
    };
    if (value_of("PRAGMA application_id").number(0) != application_id) {
        throw store_error{file.string() + " is damaged, or is not a Seawall queue file"};
    }
    if (const std::int64_t version = value_of("PRAGMA user_version").number(0); version > file_version) {
        throw store_error{fmt::format("{} is from a newer Seawall: its layout is version {}, and this release reads {}",
                                      file.string(), version, file_version)};
    }
    if (const std::string finding = value_of("PRAGMA quick_check(1)").bytes(0); finding != "ok") {
        throw store_error{fmt::format("{} is damaged: {}", file.string(), finding.substr(finding.rfind('\n') + 1))};
    }
}

std::int64_t number_from(database& opened, const char* sql) {
    rows found = opened.query(sql);
    found.next();
    return found.number(0);
}

void migrate(database& opened) {
    if (number_from(opened, "PRAGMA user_version") == file_version) return;
    transaction all{opened};
    opened.run_script(std::string{from_1_to_2});
    all.commit();

    // Version 1 left what it had deleted in free pages. A rewrite drops them, but is made in memory, and needs as much
    // room again on the disk. Without it, those pages last until they are used again.
    constexpr std::int64_t largest_rewrite = std::int64_t{64} << 20;
    const std::int64_t in_use = number_from(opened,
                                            "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, "
                                            "pragma_freelist_count, pragma_page_size");
    if (in_use <= largest_rewrite) sqlite3_exec(opened.handle(), "VACUUM", nullptr, nullptr, nullptr);
}

constexpr std::string_view file_settings =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"
    "PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 2000; PRAGMA journal_size_limit = 16777216";

// The other process has checked it, and would have to wait while this one did.
database open_shared_file(const fs::path& file, const folder_sharing& sharing) {
    sharing.wait_for_turn();
    database opened{file};
    if (number_from(opened, "PRAGMA user_version") != file_version)
        throw store_error{file.string() + " has another layout than this release writes, so it needs a restart"};
    opened.run_script(std::string{file_settings});
    add_lanes_to(opened);
    sharing.end_turn();
    return opened;
}

database open_file(const fs::path& file) {
    if (!fs::exists(file)) create_file(file);
    // SQLite would take it for new, and delete its log.
    if (fs::is_empty(file)) throw store_error{file.string() + " is damaged: it is empty"};
    sync_log(file);

    database opened{file};
    const auto spare_log = [&](bool spare) {
        opened.check(sqlite3_db_config(opened.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, int{spare}, nullptr));
    };
    // Closing folds the log into the file, which must not happen to one that is refused.
    spare_log(fs::exists(log_of(file)));
    opened.run_script("PRAGMA locking_mode = EXCLUSIVE");
    inspect(opened, file);
    spare_log(false);

    // A copy from a backup may have come with wider permissions.
    for (const fs::path& each : {file, log_of(file)}) {
        if (fs::exists(each)) fs::permissions(each, fs::perms::owner_read | fs::perms::owner_write);
    }
    opened.run_script(std::string{file_settings});
    migrate(opened);
    add_lanes_to(opened);
    return opened;
}

}  // namespace

state_folder::state_folder(const fs::path& folder, duration patience, std::optional<int> shared) try
    : path_{fs::absolute(folder)},
      sharing_{join_if_shared(path_, shared)},
      lock_{sharing_ && shared ? share_lock(path_, *shared) : lock_folder(path_, patience)},
      file_{sharing_ ? open_shared_file(path_ / file_name, *sharing_) : open_file(path_ / file_name)} {
} catch (const fs::filesystem_error& error) {
    throw store_error{fmt::format("cannot use {}: {}", folder.string(), error.code().message())};
}

int state_folder::share() {
    if (!sharing_) {
        require_room(std::size_t{1} << 20);
        folder_sharing joined{path_};
        // SQLite gives up an exclusive lock only outside WAL mode, and only at the next read.
        file_.run_script(
            "PRAGMA journal_mode = DELETE; PRAGMA locking_mode = NORMAL; SELECT count(*) FROM queues;"
            "PRAGMA journal_mode = WAL; SELECT count(*) FROM queues");
        sharing_ = std::move(joined);
    }
    return dirfd(lock_.get());
}

bool state_folder::exists(const fs::path& folder) {
    std::error_code unreadable;
    return fs::exists(folder / file_name, unreadable);
}

bool state_folder::empty_log() {
    return sqlite3_wal_checkpoint_v2(file_.handle(), nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr) ==
           SQLITE_OK;
}

// Recording a delivery takes space before it frees any, so a queue that had filled its disk could never drain.
void state_folder::require_room(std::size_t bytes) {
    constexpr std::uintmax_t largest_reserve = std::uintmax_t{32} << 20;
    const fs::space_info disk = fs::space(path_);
    const std::uintmax_t needed = bytes + std::min(largest_reserve, disk.capacity / 4);
    if (disk.available >= needed || disk.capacity == 0) return;
    rows unused = file_.query("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size");
    if (unused.next() && disk.available + unused.number(0) >= needed) return;
    throw store_error{path_.string() + " is on a disk that is nearly full"};
}

}  // namespace seawall::queue
