#include <fstream>
#include <optional>
#include <sstream>
#include <stdexcept>

#include <gmock/gmock.h>

#include <seawall/evil.hpp>
#include <seawall/failover.hpp>
#include <seawall/inbound.hpp>
#include <seawall/registry.hpp>
#include <seawall/telemetry.hpp>

#include "store/scratch_folder.hpp"
#include "telemetry/receiver.hpp"

namespace seawall::telemetry {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

struct monitor_test : testing::Test {
    static int fail() { throw std::runtime_error{"down"}; }

    static bool shows(const monitor& watcher, const std::string& sample) {
        return net::eventually([&] { return watcher.metrics().find('\n' + sample + '\n') != std::string::npos; });
    }

    static void open_by_hand(monitor& watcher, const std::string& name) {
        watcher.guard(name).breaker().force_open(steady_time().now());
    }

    const std::string trace = "0af7651916cd43dd8448eb211c80319c";
    const std::string sampled = "00-" + trace + "-b7ad6b7169203331-01";
    store::scratch_folder folder;
    const std::string log = folder.path() / "log";
    receiver far_end;
};

TEST_F(monitor_test, times_the_calls_that_made_an_attempt) {
    manual_clock clock;
    monitor watcher;
    const pipeline bank =
        watcher.guard("bank", {.retry = {.delays = {1s}}, .breaker = {.failures = 1}}, {.clock = &clock});
    bank.call([&] { clock.advance(30ms); });
    EXPECT_FALSE(bank.try_call(idempotent, fail));
    EXPECT_EQ(bank.try_call(fail).error().reason, reason::breaker_open);

    const std::string name = "seawall_call_duration_seconds";
    EXPECT_TRUE(shows(watcher, name + R"(_bucket{dependency="bank",le="0.025"} 0)"));
    EXPECT_TRUE(shows(watcher, name + R"(_bucket{dependency="bank",le="1"} 1)"));
    EXPECT_TRUE(shows(watcher, name + R"(_bucket{dependency="bank",le="2.5"} 2)"));
    EXPECT_TRUE(shows(watcher, name + R"(_count{dependency="bank"} 2)"));
    EXPECT_TRUE(shows(watcher, name + R"(_sum{dependency="bank"} 2.03)"));
}

TEST_F(monitor_test, counts_a_fallback_for_the_dependency_that_failed) {
    monitor watcher;
    const pipeline bank = watcher.guard("bank", {.retry = {.enabled = off}});
    const pipeline spare = watcher.guard("spare", {.retry = {.enabled = off}});
    const auto zero = [](const failure&) { return 0; };
    EXPECT_EQ(bank.try_call([] { return 1; }).or_else(zero), 1);
    EXPECT_FALSE(bank.try_call(fail));
    EXPECT_TRUE(shows(watcher, R"(seawall_fallbacks_total{dependency="bank"} 0)"));

    EXPECT_EQ(bank.try_call(fail).or_else([&](const failure&) { return spare.try_call(fail); }).or_else(zero), 0);
    EXPECT_FALSE(failover({bank, spare}).try_call(idempotent, [](std::size_t) { return fail(); }));
    bank.breaker().force_open(steady_time().now());
    EXPECT_EQ(bank.try_call(fail).value_or(0), 0);
    EXPECT_TRUE(shows(watcher, R"(seawall_fallbacks_total{dependency="bank"} 3)"));
    EXPECT_TRUE(shows(watcher, R"(seawall_fallbacks_total{dependency="spare"} 1)"));
}

TEST_F(monitor_test, watches_an_inbound_guard) {
    monitor watcher;
    const inbound door{"orders", {.limits = {{.name = "all", .options = {.rate = {1, 1h}}}}}};
    watcher.watch(door);
    const blocking_permit first = door.admit({});
    EXPECT_FALSE(door.admit({}));
    EXPECT_TRUE(shows(watcher, R"(seawall_inbound_admitted_total{inbound="orders"} 1)"));
    EXPECT_TRUE(shows(watcher, R"(seawall_inbound_in_flight{inbound="orders"} 1)"));
    EXPECT_TRUE(shows(watcher, R"(seawall_inbound_refused_total{inbound="orders",reason="rate_limited"} 1)"));
    EXPECT_TRUE(shows(watcher, R"(seawall_limit_refused_total{inbound="orders",limit="all"} 1)"));
}

TEST_F(monitor_test, watches_a_registry_unasked_and_keys_add_no_series) {
    manual_clock clock;
    monitor watcher;
    {
        const std::string limits = "limits: {all: {rate: 1/h}}\n";
        registry all{policy_text{limits + "dependencies: {db: {breaker: {failures: 1, open_for: 1h}}}"},
                     {.max_keys = 3, .idle_for = 1min},
                     watcher.reporting({.clock = &clock})};
        all.get("db").call([] {});
        EXPECT_EQ(all.get("db", "shard-0").try_call(fail).value_or(0), 0);
        for (int shard = 1; shard < 10; ++shard) all.get("db", "shard-" + std::to_string(shard)).call([] {});
        EXPECT_TRUE(all.inbound("door").admit({}));
        EXPECT_TRUE(shows(watcher, R"(seawall_call_duration_seconds_count{dependency="db"} 1)"));
        EXPECT_TRUE(shows(watcher, R"(seawall_keyed_pipelines{dependency="db/*"} 4)"));
        EXPECT_TRUE(shows(watcher, R"(seawall_keyed_breakers_open{dependency="db/*"} 1)"));
        EXPECT_TRUE(shows(watcher, R"(seawall_inbound_admitted_total{inbound="door"} 1)"));
        EXPECT_TRUE(shows(watcher, R"(seawall_limit_admitted_total{limit="all"} 1)"));
        EXPECT_THAT(watcher.metrics(), Not(HasSubstr("shard")));

        // The counts of keys that are dropped stay.
        clock.advance(1min);
        all.get("db", "shard-10").call([] {});
        ASSERT_EQ(all.key_count("db"), 2);
        EXPECT_TRUE(shows(watcher, R"(seawall_calls_total{dependency="db/*"} 11)"));
        EXPECT_TRUE(shows(watcher, R"(seawall_call_duration_seconds_count{dependency="db/*"} 11)"));
        EXPECT_TRUE(shows(watcher, R"(seawall_fallbacks_total{dependency="db/*"} 1)"));

        all.reload(policy_text{limits + "dependencies: {mail: {}}"});
        EXPECT_TRUE(shows(watcher, R"(seawall_calls_total{dependency="mail"} 0)"));
        EXPECT_THAT(watcher.metrics(), Not(HasSubstr(R"(dependency="db)")));
    }
    EXPECT_THAT(watcher.metrics(), Not(HasSubstr("mail")));
}

TEST_F(monitor_test, logs_a_status_but_not_the_text_of_an_exception) {
    {
        monitor watcher{{.logs = {.events = log}}};
        EXPECT_FALSE(watcher.guard("bank").try_call([] { throw std::runtime_error{"password"}; }));
        EXPECT_FALSE(watcher.guard("shop").try_call([] { return classify_http(503); }));
    }
    std::stringstream written;
    written << std::ifstream{log}.rdbuf();
    EXPECT_THAT(written.str(), HasSubstr("shop: call failed after 1 attempt (failed): status 503"));
    EXPECT_THAT(written.str(), HasSubstr("bank: call failed"));
    EXPECT_THAT(written.str(), Not(HasSubstr("password")));
}

TEST_F(monitor_test, exports_a_span_for_the_call_and_for_each_attempt) {
    std::vector<std::string> sent;
    {
        manual_clock clock;
        monitor watcher{{.traces = {.collector = far_end.url(), .service = "shop", .headers = {{"Api-Key", "k"}}}}};
        const pipeline bank{"bank",
                            {.timeout = {.attempt = 10s},
                             .retry = {.attempts = 2, .backoff = 1s, .jitter = jitter::none},
                             .breaker = {.failures = 1}},
                            watcher.reporting({.clock = &clock})};
        EXPECT_FALSE(bank.try_call({.idempotent = true, .traceparent = sampled}, [&](attempt& current) {
            sent.emplace_back(current.traceparent());
            clock.advance(sent.size() == 1 ? 11s : 2s);
            return fail();
        }));
    }
    const json_list spans = far_end.spans();
    ASSERT_THAT(column(spans, "/name"), ElementsAre("bank", "bank attempt", "bank attempt"));
    const std::string call = at(spans[0], "/spanId");
    EXPECT_THAT(column(spans, "/traceId"), Each(trace));
    EXPECT_THAT(column(spans, "/parentSpanId"), ElementsAre("b7ad6b7169203331", call, call));
    EXPECT_THAT(column(spans, "/status/message"), ElementsAre("failed", "timeout", "failure"));
    EXPECT_THAT(column(items(spans[0], "/events"), "/name"), ElementsAre("timeout", "retry", "breaker_opened"));
    EXPECT_THAT(sent, ElementsAre("00-" + trace + '-' + at(spans[1], "/spanId") + "-01",
                                  "00-" + trace + '-' + at(spans[2], "/spanId") + "-01"));
    EXPECT_EQ(std::stoll(at(spans[0], "/endTimeUnixNano")) - std::stoll(at(spans[0], "/startTimeUnixNano")),
              duration{14s}.count());

    const net::request posted = far_end.requests().at(0);
    EXPECT_EQ(posted.target, "/v1/traces");
    EXPECT_EQ(net::find_header(posted.headers, "Api-Key"), "k");
    EXPECT_EQ(attribute(boost::json::parse(posted.body).at_pointer("/resourceSpans/0/resource"), "service.name"),
              "shop");
}

TEST_F(monitor_test, a_nested_call_joins_the_trace_even_through_a_pipeline_that_is_not_traced) {
    {
        monitor watcher{{.traces = {.collector = far_end.url()}}};
        const pipeline between{"between"};
        watcher.guard("outer").call([&] { between.call([&] { watcher.guard("inner").call([] {}); }); });
    }
    const json_list spans = far_end.spans();
    ASSERT_THAT(column(spans, "/name"), ElementsAre("inner", "inner attempt", "outer", "outer attempt"));
    EXPECT_THAT(column(spans, "/traceId"), Each(at(spans[0], "/traceId")));
    EXPECT_EQ(at(spans[0], "/parentSpanId"), at(spans[3], "/spanId"));
    EXPECT_EQ(at(spans[2], "/parentSpanId"), "");
}

TEST_F(monitor_test, a_trace_that_is_not_sampled_is_passed_on_but_not_exported) {
    {
        monitor watcher{{.traces = {.collector = far_end.url(), .sample = 0}}};
        const auto header = [](attempt& current) { return std::string{current.traceparent()}; };
        EXPECT_THAT(watcher.guard("bank").call(header), testing::EndsWith("-00"));
    }
    EXPECT_THAT(far_end.requests(), IsEmpty());
}

TEST_F(monitor_test, logs_the_kind_of_a_call_that_has_one) {
    {
        monitor watcher{{.logs = {.requests = log}}};
        const pipeline bank = watcher.guard("bank");
        bank.call({.kind = "pay\nout"}, [] { return 1; });
        bank.call([] { return 1; });
    }
    EXPECT_THAT(column(lines_of(log), "/kind"), ElementsAre("pay?out", ""));
}

TEST_F(monitor_test, logs_each_call_and_sums_up_its_events_without_secrets) {
    {
        monitor watcher{{.logs = {.events = log, .requests = log + "-calls"}}};
        const pipeline bank = watcher.guard("bank", {.breaker = {.failures = 2},
                                                     .endpoints = {"db://u:hush@a:1/hush", "db://u:hush@b:1/hush"},
                                                     .eject = {.failures = 1}});
        for (int each = 0; each < 100; ++each) EXPECT_FALSE(bank.try_call(fail));
        EXPECT_THAT(watcher.metrics(), Not(HasSubstr("hush")));
    }
    const json_list calls = lines_of(log + "-calls");
    ASSERT_EQ(calls.size(), 100U);
    EXPECT_EQ(at(calls[0], "/outcome") + ' ' + at(calls[0], "/attempts/0/outcome"), "failed failure");
    EXPECT_EQ(at(calls[99], "/outcome") + at(calls[99], "/attempts/0/outcome"), "breaker_open");
    EXPECT_THAT(column(lines_of(log), "/kind"),
                testing::IsSupersetOf({"endpoint_ejected", "breaker_opened", "refused"}));
    EXPECT_LT(lines_of(log).size(), 20U);
    EXPECT_THAT(store::contents_of(log) + store::contents_of(log + "-calls"), Not(HasSubstr("hush")));
}

TEST_F(monitor_test, groups_alerts_into_one_message_whose_text_holds_no_markup) {
    {
        monitor watcher{{.alerts = {.webhook = far_end.url() + "/hook", .group_for = 1h}}};
        open_by_hand(watcher, "bank");
        open_by_hand(watcher, "<!channel>");
    }
    ASSERT_EQ(far_end.requests().size(), 1U);
    EXPECT_THAT(at(boost::json::parse(far_end.requests()[0].body), "/text"),
                testing::EndsWith(":\n[critical] bank: forced open\n[critical] &lt;!channel&gt;: forced open"));
    EXPECT_THAT(column(far_end.alerts(), "/subject"), ElementsAre("bank", "<!channel>"));
}

TEST_F(monitor_test, retries_an_alert_until_the_webhook_takes_it) {
    receiver flaky{{{.status = 500}}};
    monitor watcher{{.logs = {.events = log}, .alerts = {.webhook = flaky.url() + "/hush", .group_for = 0s}}};
    open_by_hand(watcher, "bank");
    EXPECT_THAT(column(flaky.alerts(1), "/kind"), ElementsAre("breaker_opened"));
    EXPECT_THAT(column(lines_of(log, 3), "/text"),
                ElementsAre("bank: forced open", "alerts: refused with status 500", "alerts: being delivered again"));
}

TEST_F(monitor_test, counts_what_is_refused_for_good_as_dropped) {
    receiver hook{{{.status = 404}}};
    receiver collector{{{.body = R"({"partialSuccess": {"rejectedSpans": "1"}})"}}};
    monitor watcher{{.traces = {.collector = collector.url()}, .alerts = {.webhook = hook.url(), .group_for = 0s}}};
    open_by_hand(watcher, "bank");
    watcher.guard("shop").call([] {});
    EXPECT_TRUE(shows(watcher, R"(seawall_telemetry_dropped_total{output="alerts"} 1)"));
    EXPECT_TRUE(shows(watcher, R"(seawall_telemetry_dropped_total{output="traces"} 1)"));
    EXPECT_EQ(hook.requests().size() + collector.requests().size(), 2U);
}

TEST_F(monitor_test, a_silent_collector_and_a_full_disk_hold_up_neither_calls_nor_alerts) {
    const evil::server silent{evil::behaviour::silent};
    monitor watcher{{.logs = {.requests = "/dev/full"},
                     .traces = {.collector = silent.url()},
                     .alerts = {.webhook = far_end.url(), .group_for = 0s}}};
    const pipeline bank = watcher.guard("bank");
    for (int each = 0; each < 9000; ++each) bank.call([] {});
    open_by_hand(watcher, "shop");
    EXPECT_EQ(far_end.alerts(1).size(), 1U);
    EXPECT_TRUE(shows(watcher, R"(seawall_telemetry_dropped_total{output="logs.requests"} 9000)"));
    EXPECT_TRUE(shows(watcher, R"(seawall_telemetry_failing{output="logs.requests"} 1)"));
    EXPECT_TRUE(shows(watcher, R"(seawall_telemetry_waiting{output="traces"} 8192)"));
    EXPECT_THAT(watcher.metrics(), Not(HasSubstr("dropped_total{output=\"traces\"} 0\n")));
}

TEST_F(monitor_test, alerts_on_a_limit_and_on_a_queue) {
    monitor watcher{{.alerts = {.webhook = far_end.url(), .group_for = 0s}}};
    const auto limiter = std::make_shared<rate_limiter>(limiter_options{.rate = {1, 1h}});
    const queue_options bounds{.max_messages = 1};
    const auto email = std::make_shared<durable_queue>(queue_store::in_folder(folder.path() / "state"), "email", bounds,
                                                       queue_environment{.on_event = watcher.reporting().on_event});
    watcher.watch("per-user", limiter, on);
    watcher.watch("email", email, bounds);
    for (const bool admitted : {true, false}) EXPECT_EQ(limiter->try_acquire(instant{}).admitted, admitted);
    email->pause();
    EXPECT_TRUE(email->accept({.payload = "hello"}));
    EXPECT_THAT(column(far_end.alerts(3), "/kind"),
                testing::UnorderedElementsAre("limit_refusing", "queue_paused", "queue_nearly_full"));
    EXPECT_TRUE(shows(watcher, R"(seawall_limit_refused_total{limit="per-user"} 1)"));
    EXPECT_TRUE(shows(watcher, R"(seawall_queue_fill_ratio{queue="email"} 1)"));
}

TEST_F(monitor_test, a_name_stays_one_label) {
    monitor watcher;
    watcher.guard("a\"} 1\nb\xff").call([] {});
    EXPECT_TRUE(shows(watcher, R"(seawall_calls_total{dependency="a\"} 1?b?"} 1)"));
}

TEST_F(monitor_test, a_pipeline_may_outlive_it) {
    const pipeline bank = monitor{{.logs = {.requests = log}}}.guard("bank");
    EXPECT_EQ(bank.call([] { return 7; }), 7);
    EXPECT_THAT(lines_of(log), IsEmpty());
}

TEST_F(monitor_test, names_a_bad_option_without_quoting_a_secret) {
    const std::vector<std::pair<telemetry_options, std::string>> cases{
        {{.logs = {.events = log + "/none/log"}}, "logs.events cannot be opened"},
        {{.logs = {.events = log, .requests = folder.path() / "." / "log"}}, "logs.requests must be another file"},
        {{.logs = {.max_size = 0}}, "logs.max_size"},
        {{.traces = {.sample = 2}}, "traces.sample"},
        {{.traces = {.collector = "file:///hush"}}, "traces.collector must be a URL"},
        {{.alerts = {.webhook = "hush"}}, "alerts.webhook must be a URL"},
        {{.alerts = {.webhook = far_end.url(), .headers = {{"A", "hush\r\nB: c"}}}}, "line break"},
        {{.alerts = {.webhook = far_end.url(), .ca_file = log + "-none"}}, "ca_file"}};
    for (const auto& each : cases) {
        EXPECT_THAT([&] { monitor{each.first}; }, testing::ThrowsMessage<invalid_options>(
                                                      testing::AllOf(HasSubstr(each.second), Not(HasSubstr("hush")))));
    }
}

}  // namespace
}  // namespace seawall::telemetry
