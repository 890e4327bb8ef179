#include <map>

#include <gmock/gmock.h>

#include <seawall/registry.hpp>

#include "core/support.hpp"

namespace seawall {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct file_limits : testing::Test {
    using headers = std::map<std::string, std::string, std::less<>>;

    registry load(const std::string& text, const registry_options& options = {}) {
        return registry{policy_text{text}, options, {.clock = &clock}};
    }

    static int status_of(const inbound& guard, const headers& sent = {}, inbound_request request = {}) {
        request.header = [&](std::string_view name) {
            const auto found = sent.find(name);
            return found == sent.end() ? std::string_view{} : found->second;
        };
        return guard.admit(request).http_status();
    }

    // What it throws, as a std::runtime_error.
    static std::string complaint(const std::function<void()>& action) {
        try {
            action();
        } catch (const std::runtime_error& refused) {
            return refused.what();
        }
        return {};
    }

    manual_clock clock;
};

TEST_F(file_limits, text_and_paths_are_not_confused) {
    registry all{policy_text{"dependencies: {db: {}}", "from-consul"}};
    all.reload(policy_text{"dependencies: {db: {retry: {attempts: 7}}}"});
    EXPECT_EQ(all.get("db").options().retry.attempts, 7);
    EXPECT_THAT(complaint([&] { all.reload(); }), HasSubstr("from-consul came from text"));
    EXPECT_THAT(complaint([&] { all.reload(policy_text{"limts: {}", "next"}); }), HasSubstr("next:1:1"));
    EXPECT_THAT(complaint([] { const registry wrong{"store: redis://:secret@127.0.0.1"}; }),
                testing::AllOf(HasSubstr("policy_text"), testing::Not(HasSubstr("secret"))));
}

TEST_F(file_limits, a_guard_counts_by_header_cost_and_condition) {
    const registry all = load(
        "limits: {user: {rate: 3/1m, key: header:X-User, when: {header: X-Plan, contains: Trial},"
        " unless: {header: X-Rank, above: 5}}}");
    const inbound guard = all.inbound("door");
    const headers ann{{"X-User", "ann"}, {"X-Plan", "free-TRIAL"}};
    EXPECT_EQ(status_of(guard, ann, {.cost = 3}), 200);
    EXPECT_EQ(status_of(guard, ann), 429);
    EXPECT_EQ(status_of(guard, {{"X-User", "bob"}, {"X-Plan", "trial"}}), 200);
    EXPECT_EQ(status_of(guard, {{"X-User", "ann"}}), 200);
    EXPECT_EQ(status_of(guard, {{"X-User", "ann"}, {"X-Plan", "trial"}, {"X-Rank", "6"}}), 200);
    EXPECT_TRUE(guard.admit({}));
    EXPECT_EQ(all.limit_status("user").admitted, 2);
    clock.advance(20s);
    EXPECT_EQ(status_of(guard, ann), 200);
}

TEST_F(file_limits, every_spelling_of_a_client_or_host_has_one_quota) {
    const registry all = load(
        "trusted_proxies: [10.0.0.0/8]\n"
        "limits: {ip: {rate: 1/1h, key: ip}, host: {rate: 1/1h, key: header:Host}}");
    const inbound by_ip = all.inbound("by-ip", {"ip"});
    const auto from = [&](std::string_view caller, const std::string& forwarded = "") {
        return status_of(by_ip, {{"X-Forwarded-For", forwarded}}, {.caller = caller});
    };
    EXPECT_THAT((std::vector{from("192.0.2.1"), from("192.0.2.1:555"), from("::ffff:192.0.2.1"),
                             from("10.0.0.1", "192.0.2.9, 192.0.2.1, 10.0.0.2"), from("192.0.2.1", "192.0.2.2"),
                             from("10.0.0.1", "192.0.2.2")}),
                ElementsAre(200, 429, 429, 429, 429, 200));
    EXPECT_THAT((std::vector{from("2001:db8::1"), from("[2001:db8::2]:80"), from("2001:db8:0:1::1")}),
                ElementsAre(200, 429, 200));
    EXPECT_FALSE(all.acquire("ip", "2001:db8::3"));

    const inbound both = all.inbound("both", {"ip", "host"});
    EXPECT_EQ(status_of(both, {{"Host", "Shop.Example.:8080"}}, {.caller = "192.0.2.7"}), 200);
    EXPECT_FALSE(all.acquire("host", "shop.example"));
    EXPECT_EQ(from("192.0.2.7"), 429);
}

TEST_F(file_limits, guards_follow_reloads_and_keep_what_was_spent) {
    registry all = load("limits: {a: {rate: 1/1h}}");
    const inbound every = all.inbound("every", {.timeout = 1s});
    const inbound one = all.inbound("one", {"a"});
    EXPECT_EQ(status_of(every), 200);
    EXPECT_EQ(status_of(one), 429);
    all.reload(policy_text{"limits: {a: {rate: 3/1h}, b: {rate: 1/1h}}"});
    EXPECT_EQ(every.admit({}).deadline(), clock.now() + 1s);
    EXPECT_THAT((std::vector{status_of(all.inbound("every")), status_of(one), status_of(one)}),
                ElementsAre(429, 200, 429));
    EXPECT_THROW((void)all.inbound("one", {"b"}), std::invalid_argument);
    EXPECT_THROW((void)all.inbound("two", {"c"}), std::out_of_range);
    EXPECT_THROW((void)all.inbound("two", {.limits = {{"own", {.rate = {1, 1s}}}}}), invalid_options);
}

TEST_F(file_limits, a_reload_that_a_limit_in_use_cannot_follow_changes_nothing) {
    registry all = load("limits: {a: {rate: 1/1h}, b: {rate: 1/1h}}");
    const inbound guard = all.inbound("door", {"a"});
    EXPECT_TRUE(all.acquire("b"));
    const auto reloading = [&](const std::string& limits) {
        return complaint([&] { all.reload(policy_text{"dependencies: {db: {}}\nlimits: " + limits}); });
    };
    EXPECT_THAT(reloading("{b: {rate: 9/1h}}"), HasSubstr("no limit named `a`, which this program uses"));
    EXPECT_THAT(reloading("{a: {rate: 9/1h}}"), HasSubstr("no limit named `b`"));
    EXPECT_THAT(reloading("{a: {rate: 9/1h, key: query:u}, b: {rate: 9/1h}}"), HasSubstr("limits.a.key"));
    EXPECT_THAT(reloading("{a: {rate: 9/1h}, b: {rate: 9/1h}}\nstore: redis://127.0.0.1"), HasSubstr("redis_store()"));
    EXPECT_TRUE(all.names().empty());
    EXPECT_FALSE(all.acquire("b"));
}

TEST_F(file_limits, what_only_the_sidecar_can_do_is_refused_once_it_is_used) {
    const std::string rest =
        "}}\ndependencies: {db: {endpoints: 'http://127.0.0.1:1'}}\nqueues: {later: {to: db}}\n"
        "identity: {jwt: {secret: 0123456789abcdef0123456789abcdef}}";
    for (const std::string key : {"applies_to: anonymous", "overflow: later", "respond: {body: busy}", "challenge: /c",
                                  "alert: true", "when: {query: a, equals: b}", "unless: {claim: a, equals: b}"}) {
        const registry all = load(std::string{"limits: {a: {rate: 1/1h, "}.append(key).append(rest));
        const auto names_it = HasSubstr(std::string{"limits.a."}.append(key, 0, key.find(':')));
        EXPECT_THAT(complaint([&] { (void)all.inbound("door"); }), names_it);
        EXPECT_THAT(complaint([&] { (void)all.acquire("a"); }), names_it);
    }
    const registry all = load("limits: {a: {rate: 1/1h, key: claim:sub" + rest);
    EXPECT_THAT(complaint([&] { (void)all.inbound("door"); }), HasSubstr("pass this value to `acquire`"));
    EXPECT_TRUE(all.acquire("a", "ann"));
    EXPECT_FALSE(all.acquire("a", "ann"));
    EXPECT_TRUE(all.acquire("a", "bob"));
}

TEST_F(file_limits, a_store_that_the_program_lacks_stops_only_its_limits) {
    const std::string text = "store: redis://127.0.0.1\nlimits: {a: {rate: 1/1h}}\ndependencies: {db: {}}";
    registry all = load(text);
    all.reload(policy_text{text});
    EXPECT_TRUE(all.get("db").try_call([] {}));
    EXPECT_THAT(complaint([&] { (void)all.inbound("door"); }), HasSubstr("seawall::redis"));
    EXPECT_THAT(complaint([&] { (void)all.acquire("a"); }), HasSubstr("seawall::redis"));
    EXPECT_TRUE(load(text, {.ignore_store = true}).acquire("a"));
}

TEST_F(file_limits, acquire_waits_in_the_queue_and_a_global_limit_has_one_bucket) {
    const registry all = load("limits: {a: {rate: 1/1s, queue: 1}}");
    const instant began = clock.now();
    EXPECT_TRUE(all.acquire("a", "ann"));
    EXPECT_EQ(all.acquire("a", "bob", 1, {.deadline = began + 10ms}).retry_after, 1s);
    EXPECT_TRUE(all.acquire("a", "bob"));
    EXPECT_EQ(clock.now() - began, 1s);
}

TEST_F(file_limits, an_observed_limit_counts_as_the_real_one_would_and_holds_nobody) {
    registry all = load("limits: {a: {rate: 1/1s, queue: 1, observe: true}}");
    const inbound guard = all.inbound("door");
    const instant began = clock.now();
    EXPECT_THAT((std::vector{status_of(guard), status_of(guard), status_of(guard)}), ElementsAre(200, 200, 200));
    EXPECT_TRUE(all.acquire("a"));
    EXPECT_EQ(clock.now(), began);
    clock.advance(1s);
    const limiter_status seen = all.limit_status("a");
    EXPECT_THAT((std::vector{seen.admitted, seen.would_delay, seen.would_refuse, seen.refused}),
                ElementsAre(2, 1, 2, 0));
    all.reload(policy_text{"limits: {a: {rate: 1/1s}}"});
    EXPECT_EQ(status_of(guard), 429);
}

TEST_F(file_limits, charges_race_with_reloads) {
    const policy_text text{"limits: {a: {rate: 100/1h, key: ip}}"};
    registry all = load(text.yaml);
    race(4, [&](int thread) {
        for (int round = 0; round < 50; ++round) {
            if (thread == 0) all.reload(text);
            (void)all.inbound("door").admit({.caller = "192.0.2.1"});
            (void)all.acquire("a", "192.0.2.1");
        }
    });
    EXPECT_EQ(all.limit_status("a").admitted, 100);
}

}  // namespace
}  // namespace seawall
