#include <gmock/gmock.h>

#include <seawall/registry.hpp>

#include "core/support.hpp"
#include "store/scratch_folder.hpp"

namespace seawall {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

struct registries : testing::Test {
    void write(std::string_view text) const { std::ofstream{file} << text; }

    registry load(std::string_view text, const registry_options& options = {}) {
        write(text);
        return registry{file, options, {.clock = &clock}};
    }

    static void fail(const pipeline& guards) {
        (void)guards.try_call([] { return std::make_error_code(std::errc::io_error); });
    }
    static bool is_open(const pipeline& guards) { return guards.status().breaker.state == breaker_state::open; }

    static constexpr std::string_view touchy = "dependencies: {db: {breaker: {failures: 1, open_for: 1h}}}";
    manual_clock clock;
    store::scratch_folder folder;
    std::filesystem::path file = folder.path() / "policy.yaml";
};

TEST_F(registries, each_key_has_a_breaker_of_its_own) {
    const registry all = load(touchy);
    fail(all.get("db", "shard-1"));
    EXPECT_TRUE(is_open(all.get("db", "shard-1")));
    EXPECT_FALSE(is_open(all.get("db", "shard-2")));
    EXPECT_FALSE(is_open(all.get("db")));
    EXPECT_THAT([&] { (void)all.get("bd"); }, ThrowsMessage<std::out_of_range>(HasSubstr("`bd`")));
}

TEST_F(registries, each_dependency_may_have_a_classifier_of_its_own) {
    write("dependencies: {db: {}, mail: {}}");
    const classifier nonzero = fails_if([](int code) { return code != 0; });
    const registry all{file, {.max_keys = 1, .classifiers = {{"db", nonzero}}}, {.classifier = [](int status) {
                           return classify_http(status);
                       }}};
    for (const pipeline& db : {all.get("db"), all.get("db", "shard-1"), all.get("db", "one too many")}) {
        EXPECT_FALSE(db.try_call([] { return 200; })) << db.name();
    }
    EXPECT_TRUE(all.get("mail").try_call([] { return 200; }));
    EXPECT_FALSE(all.get("mail").try_call([] { return 500; }));
    const registry_options misspelt{.classifiers = {{"bd", nonzero}}};
    EXPECT_THAT([&] { (void)load(touchy, misspelt); }, ThrowsMessage<invalid_options>(HasSubstr("`bd`")));
}

TEST_F(registries, idle_keys_go_unless_they_are_held_or_open) {
    const registry all = load(touchy, {.idle_for = 1min});
    const pipeline held = all.get("db", "held");
    fail(all.get("db", "open"));
    (void)all.get("db", "idle").try_call([] {});
    clock.advance(1min);
    (void)all.get("db", "new");
    EXPECT_EQ(all.key_count("db"), 3);
    EXPECT_EQ(&all.get("db", "held").breaker(), &held.breaker());
    EXPECT_TRUE(is_open(all.get("db", "open")));
    EXPECT_EQ(all.get("db", "idle").status().counters.calls, 0);
}

TEST_F(registries, keys_past_the_ceiling_share_a_pipeline_until_there_is_room) {
    const registry all = load(touchy, {.max_keys = 1, .idle_for = 1min});
    EXPECT_EQ(all.get("db", std::string(registry::max_key_size + 1, 'k')).name(), "db/*");
    EXPECT_EQ(all.get("db", "a").name(), "db/a");
    fail(all.get("db", "b"));
    EXPECT_TRUE(is_open(all.get("db", "c")));
    clock.advance(1min);
    EXPECT_EQ(all.get("db", "c").name(), "db/c");
}

TEST_F(registries, a_reload_reaches_every_pipeline_and_keeps_its_state) {
    registry all = load("dependencies: {db: {breaker: {failures: 1}}, old: {}}");
    const pipeline shard = all.get("db", "shard");
    fail(shard);
    write("dependencies: {db: {breaker: {failures: 1}, retry: {attempts: 7}}, new: {}}");
    all.reload();
    EXPECT_TRUE(is_open(shard));
    for (const pipeline& each : {shard, all.get("db"), all.get("db", "later")}) {
        EXPECT_EQ(each.options().retry.attempts, 7);
    }
    EXPECT_THAT(all.names(), testing::ElementsAre("db", "new"));
}

TEST_F(registries, a_refused_reload_changes_nothing) {
    registry all = load(touchy);
    write("dependencies: {db: {retyr: false}}");
    EXPECT_THAT([&] { all.reload(); }, ThrowsMessage<std::runtime_error>(HasSubstr("did you mean `retry`")));
    write("bulkheads: {all: {concurrent: 1}}\ndependencies: {new: {}, db: {bulkhead: {within: all}}}");
    EXPECT_THAT([&] { all.reload(); }, ThrowsMessage<std::runtime_error>(HasSubstr("db.bulkhead.within")));
    EXPECT_THAT(all.names(), testing::ElementsAre("db"));
    EXPECT_EQ(all.get("db").options().breaker.failures, 1);
}

TEST_F(registries, keys_share_the_bulkhead_that_they_are_within_across_reloads) {
    registry all = load("bulkheads: {all: {concurrent: 1, queue: 0}}\ndependencies: {db: {bulkhead: {within: all}}}");
    all.get("db", "a").call([&] {
        all.reload();
        EXPECT_EQ(all.get("db", "b").try_call([] {}).error().reason, reason::bulkhead_full);
    });
}

TEST_F(registries, look_ups_race_with_reloads) {
    registry all = load(touchy, {.max_keys = 8});
    race(4, [&](int thread) {
        for (int round = 0; round < 50; ++round) {
            if (thread == 0) all.reload();
            EXPECT_TRUE(all.get("db", std::to_string(round % 12)).try_call([] {}));
        }
    });
    EXPECT_EQ(all.key_count("db"), 8);
}

}  // namespace
}  // namespace seawall
