// SQLite's C interface, with ownership, cached statements, and failures thrown as store_error.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include <sqlite3.h>

#include <seawall/message.hpp>

namespace seawall::queue {

class database;

// A statement that is running.
class rows {
public:
    rows(const database& owner, sqlite3_stmt* statement) : owner_{owner}, statement_{statement} {}
    rows(rows&& other) noexcept;
    ~rows();

    bool next();
    std::int64_t number(int column) const { return sqlite3_column_int64(statement_, column); }
    timestamp time(int column) const { return timestamp{timestamp::duration{number(column)}}; }
    std::string bytes(int column) const;
    bool is_null(int column) const { return sqlite3_column_type(statement_, column) == SQLITE_NULL; }

private:
    friend database;
    void bind(int place, std::integral auto value) { bind_number(place, static_cast<std::int64_t>(value)); }
    void bind(int place, timestamp value) { bind_number(place, value.time_since_epoch().count()); }
    void bind(int place, message_state value) { bind_number(place, static_cast<std::int64_t>(value)); }
    void bind(int place, std::string_view value);
    void bind_number(int place, std::int64_t value);

    const database& owner_;
    sqlite3_stmt* statement_;
};

class database {
public:
    // The file must exist.
    explicit database(std::filesystem::path file);

    // `sql` must be a literal, since statements are cached by its address. Texts are bound as blobs and not copied,
    // so they must outlive the rows.
    template <class... Values>
    rows query(const char* sql, const Values&... values) {
        rows running{*this, prepared(sql)};
        [[maybe_unused]] int place = 0;
        (running.bind(++place, values), ...);
        return running;
    }

    template <class... Values>
    void run(const char* sql, const Values&... values) {
        query(sql, values...).next();
    }

    void run_script(const std::string& sql);
    sqlite3* handle() const { return connection_.get(); }
    void check(int code) const;

private:
    using statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;
    sqlite3_stmt* prepared(const char* sql);

    std::filesystem::path file_;
    std::unique_ptr<sqlite3, decltype(&sqlite3_close)> connection_{nullptr, sqlite3_close};
    std::unordered_map<const char*, statement> statements_;
};

// Rolled back unless committed.
class transaction {
public:
    explicit transaction(database& owner) : owner_{owner} { owner_.run("BEGIN"); }
    transaction(const transaction&) = delete;
    transaction& operator=(const transaction&) = delete;
    ~transaction();

    void commit() { owner_.run("COMMIT"); }

private:
    database& owner_;
};

}  // namespace seawall::queue
