#include "queue/sqlite/database.hpp"

#include <utility>

#include <fmt/core.h>

#include <seawall/queue.hpp>

namespace seawall::queue {

rows::rows(rows&& other) noexcept : owner_{other.owner_}, statement_{std::exchange(other.statement_, nullptr)} {}

rows::~rows() {
    sqlite3_reset(statement_);
}

bool rows::next() {
    const int code = sqlite3_step(statement_);
    if (code != SQLITE_ROW && code != SQLITE_DONE) owner_.check(code);
    return code == SQLITE_ROW;
}

std::string rows::bytes(int column) const {
    const auto* start = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {start, start + sqlite3_column_bytes(statement_, column)};
}

void rows::bind(int place, std::string_view value) {
    // A null pointer would bind NULL.
    owner_.check(
        sqlite3_bind_blob64(statement_, place, value.empty() ? "" : value.data(), value.size(), SQLITE_STATIC));
}

void rows::bind_number(int place, std::int64_t value) {
    owner_.check(sqlite3_bind_int64(statement_, place, value));
}

database::database(std::filesystem::path file) : file_{std::move(file)} {
    sqlite3* opened = nullptr;
    const int code = sqlite3_open_v2(file_.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    connection_.reset(opened);
    check(code);
}

void database::run_script(const std::string& sql) {
    check(sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr));
}

void database::check(int code) const {
    if (code == SQLITE_OK) return;
    const bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
    throw store_error{fmt::format("{}{}: {}", file_.string(), damaged ? " is damaged" : "", sqlite3_errmsg(handle()))};
}

sqlite3_stmt* database::prepared(const char* sql) {
    if (const auto known = statements_.find(sql); known != statements_.end()) return known->second.get();
    sqlite3_stmt* made = nullptr;
    check(sqlite3_prepare_v3(handle(), sql, -1, SQLITE_PREPARE_PERSISTENT, &made, nullptr));
    statements_.emplace(sql, statement{made, sqlite3_finalize});
    return made;
}

transaction::~transaction() {
    // After some failures SQLite has rolled back by itself.
    if (!sqlite3_get_autocommit(owner_.handle())) sqlite3_exec(owner_.handle(), "ROLLBACK", nullptr, nullptr, nullptr);
}

}  // namespace seawall::queue
