// The file: who may open it, what is refused, and how large it grows.
#include <map>
#include <random>
#include <set>

#include <gmock/gmock.h>

#include "queue/sqlite/database.hpp"
#include "queue/sqlite/store.hpp"
#include "queue/writing.hpp"
#include "store/scratch_folder.hpp"

namespace seawall::queue {
namespace {

namespace fs = std::filesystem;

class state_file : public writing {
protected:
    state_file() { stored = open_sqlite_store(folder); }
    ~state_file() override { stored.reset(); }

    std::map<fs::path, std::string> files() const {
        std::map<fs::path, std::string> all;
        for (const auto& each : fs::directory_iterator{folder}) all[each.path()] = store::contents_of(each.path());
        return all;
    }

    void expect_refused_untouched(const std::string& words) const {
        const auto before = files();
        EXPECT_THAT([&] { open_sqlite_store(folder); }, testing::ThrowsMessage<store_error>(testing::HasSubstr(words)));
        EXPECT_TRUE(files() == before);
    }

    store::scratch_folder scratch;
    fs::path folder = scratch.path() / "deep" / "state";
    fs::path file = folder / "queues.db";
};

TEST_F(state_file, is_private_to_its_owner) {
    add_all({"a"});
    EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
    EXPECT_EQ(files().size(), 2U);
    for (const auto& [path, bytes] : files()) {
        EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write) << path;
    }
}

TEST_F(state_file, has_one_user_at_a_time) {
    expect_refused_untouched("in use by another process");
    stored.reset();
    EXPECT_NO_THROW(open_sqlite_store(folder));
}

TEST_F(state_file, from_a_newer_release_is_refused_untouched) {
    stored.reset();
    database{file}.run_script("PRAGMA user_version = 99");
    expect_refused_untouched("from a newer Seawall: its layout is version 99");
}

TEST_F(state_file, from_a_newer_release_that_crashed_keeps_its_log) {
    stored.reset();
    {
        database newer{file};
        sqlite3_db_config(newer.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
        newer.run_script("PRAGMA locking_mode = EXCLUSIVE; PRAGMA user_version = 99");
    }
    ASSERT_EQ(files().size(), 2U);
    expect_refused_untouched("from a newer Seawall");
    fs::remove(file);
    expect_refused_untouched("is missing, but its log");
}

TEST_F(state_file, that_is_damaged_is_refused_untouched) {
    for (int i = 0; i < 50; ++i) put(std::to_string(i), {.payload = std::string(900, 'x'), .key = std::to_string(i)});
    stored.reset();
    const std::string sound = store::contents_of(file);
    for (const std::string& damaged : {std::string{}, std::string(5000, 'x'), sound.substr(0, sound.size() / 2),
                                       std::string{sound}.replace(sound.size() - 8192, 4096, 4096, '\xff')}) {
        std::ofstream{file, std::ios::binary} << damaged;
        expect_refused_untouched("queues.db is damaged");
    }
}

TEST_F(state_file, of_another_program_is_refused_untouched) {
    stored.reset();
    fs::resize_file(file, 0);
    database{file}.run_script("CREATE TABLE accounts (id)");
    expect_refused_untouched("not a Seawall queue file");
}

TEST_F(state_file, reuses_the_space_of_finished_messages) {
    const auto size_after_wave = [&](int wave) {
        std::vector<addition> added;
        std::vector<settlement> settled;
        for (int i = 0; i < 500; ++i) {
            const std::string id = std::to_string(wave * 1000 + i);
            added.push_back({"q", id, {.payload = std::string(1500, 'x'), .key = id}, room});
            settled.push_back({.queue = "q", .id = id, .what = fate::delivered, .answer = std::string(500, 'y')});
        }
        stored->write({}, added, now);
        stored->write(settled, {}, now);
        stored->upkeep("q", {.purge_before = now, .delivered_room = room}, now);
        stored.reset();
        stored = open_sqlite_store(folder);
        return fs::file_size(file);
    };
    const std::uintmax_t first = size_after_wave(1);
    for (int wave = 2; wave < 7; ++wave) EXPECT_LE(size_after_wave(wave), first + first / 10);
}

TEST_F(state_file, is_not_rewritten_because_two_threads_read_the_clock_out_of_order) {
    add_all({"a"});
    stored->upkeep("q", {.delivered_room = room}, now);
    const auto before = files();
    stored->queues(now - std::chrono::milliseconds{1});
    EXPECT_TRUE(files() == before);
}

// With a backlog that is small enough to be rewritten while the store is open, and with one that is not.
class wiped_file : public state_file, public testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(, wiped_file, testing::Bool());

TEST_P(wiped_file, keeps_no_trace_of_what_was_delivered) {
    const bool closes = GetParam();
    room = {100'000, 1 << 30};
    if (closes) put("large", {.payload = std::string(std::size_t{2} << 20, 'x'), .key = "large"});
    std::mt19937 chance{1};
    const auto secret = [](const std::string& id) { return "<secret " + id + '>'; };
    std::vector<std::string> waiting;
    std::set<std::string> delivered;
    for (int round = 0; round < 80; ++round) {
        std::vector<addition> added;
        for (int i = 0; i < 40; ++i) {
            const std::string& id = waiting.emplace_back(std::to_string(round * 40 + i));
            const std::string filling(chance() % (i == 0 ? 9000 : 600), 'x');
            added.push_back({"q",
                             id,
                             {.subject = "POST /?" + secret(id),
                              .payload = secret(id) + filling + secret(id),
                              .context = secret(id),
                              .key = id},
                             room});
        }
        std::ranges::shuffle(waiting, chance);
        std::vector<settlement> settled;
        for (int i = 0; i < 30; ++i, waiting.pop_back()) {
            settled.push_back({.queue = "q", .id = waiting.back(), .what = fate::delivered, .answer = "thanks"});
            delivered.insert(waiting.back());
        }
        stored->write({}, added, now);
        stored->write(settled, {}, now);
    }
    for (int i = 0; i < 2; ++i) stored->upkeep("q", {.delivered_room = room}, now += std::chrono::seconds{2});
    if (closes) stored.reset();

    std::set<std::string> readable;
    for (const auto& [path, bytes] : files()) {
        for (std::size_t at = bytes.find("<secret "); at != std::string::npos; at = bytes.find("<secret ", at)) {
            at += 8;
            readable.insert(bytes.substr(at, bytes.find('>', at) - at));
        }
    }
    EXPECT_EQ(std::ranges::count_if(readable, [&](const std::string& id) { return delivered.contains(id); }), 0);
    EXPECT_TRUE(std::ranges::all_of(waiting, [&](const std::string& id) { return readable.contains(id); }));
}

TEST_F(state_file, of_version_1_loses_what_it_kept_of_delivered_messages_and_nothing_else) {
    stored.reset();
    fs::copy_file(SEAWALL_OLD_LAYOUTS "/version-1.db", file, fs::copy_options::overwrite_existing);
    database{file}.run_script(
        "PRAGMA secure_delete = FAST;"
        "UPDATE messages SET subject = CAST(iif(state = 1, 'GET /?stale', 'GET /?needed') AS BLOB);"
        "INSERT INTO contents VALUES (99, x'', zeroblob(20000) || 'stale' || zeroblob(20000));");
    database{file}.run_script("PRAGMA secure_delete = FAST; DELETE FROM contents WHERE number = 99");
    stored = open_sqlite_store(folder);
    EXPECT_EQ(stored->find("q", "waits", true)->subject, "GET /?needed");
    EXPECT_EQ(stored->find("q", "bad", true)->subject, "GET /?needed");
    EXPECT_EQ(stored->find("q", "done", true)->subject, "GET /?");
    stored.reset();
    EXPECT_EQ(store::contents_of(file).find("stale"), std::string::npos);
}

TEST_F(state_file, of_version_1_leaves_no_row_behind_for_an_empty_query) {
    stored.reset();
    fs::copy_file(SEAWALL_OLD_LAYOUTS "/version-1.db", file, fs::copy_options::overwrite_existing);
    database{file}.run_script("UPDATE messages SET subject = CAST('POST /pay?' AS BLOB)");
    stored = open_sqlite_store(folder);
    for (const char* id : {"waits", "bad", "done"}) EXPECT_TRUE(stored->drop("q", id));
    for (const char* id : {"a", "b", "c"}) put(id, {.subject = "POST /pay?x=1", .key = id});
}

// The file was written by the release that introduced its version. It must never be made again.
TEST_F(state_file, of_version_1_opens) {
    stored.reset();
    fs::copy_file(SEAWALL_OLD_LAYOUTS "/version-1.db", file, fs::copy_options::overwrite_existing);
    stored = open_sqlite_store(folder);
    expect_the_kept_example();
}

}  // namespace
}  // namespace seawall::queue
