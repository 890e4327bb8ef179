#include "config/model/route_terms.hpp"
#include "config/support.hpp"

namespace seawall::config {
namespace {

using source = request_key::source;

TEST(loading, gives_a_file_with_only_dependencies_the_engines_defaults) {
    const policy loaded = load_text("dependencies:\n  database:\n  cache: {retry: }\n");
    ASSERT_EQ(loaded.dependencies.size(), 2U);
    EXPECT_EQ(loaded.dependencies[0].name, "database");
    for (const dependency& each : loaded.dependencies) EXPECT_EQ(each.options, pipeline_options{});
    EXPECT_THAT(loaded.routes, IsEmpty());
    EXPECT_EQ(to_string(loaded.listeners.at(0).address), "127.0.0.1:8080");
    EXPECT_EQ(to_string(loaded.admin.listen), "127.0.0.1:9901");
}

TEST(loading, reads_the_top_level) {
    const policy loaded = load_text(R"(
listen: {public: {address: "0.0.0.0:80"}, outbound: "[::1]:8081"}
admin: {listen: "0.0.0.0:9000", token: sesame}
workers: 3
drain: {delay: 2s, timeout: 1m}
trusted_proxies: [10.0.0.0/8, "::1"]
inbound: {header_timeout: 1s, idle_timeout: 2s, max_header: 8KiB, max_body: 1MB, max_connections: 7}
bulkheads: {outside: {concurrent: 20, queue: 100}}
)");
    EXPECT_EQ(loaded.listeners.at(0).name, "public");
    EXPECT_EQ(loaded.listeners.at(0).address, (net::address{"0.0.0.0", 80}));
    EXPECT_EQ(loaded.listeners.at(1).address, (net::address{"::1", 8081}));
    EXPECT_EQ(loaded.admin.token, "sesame");
    EXPECT_EQ(loaded.workers, 3);
    EXPECT_EQ(loaded.drain.delay, 2s);
    EXPECT_EQ(loaded.drain.timeout, 1min);
    EXPECT_EQ(loaded.trusted_proxies.size(), 2U);
    EXPECT_EQ(loaded.inbound.header_timeout, 1s);
    EXPECT_EQ(loaded.inbound.idle_timeout, 2s);
    EXPECT_EQ(loaded.inbound.max_header, 8192U);
    EXPECT_EQ(loaded.inbound.max_body, 1'000'000U);
    EXPECT_EQ(loaded.inbound.max_connections, 7);
    EXPECT_EQ(loaded.bulkheads.at(0).options, (bulkhead_options{.concurrent = 20, .queue = 100}));
    EXPECT_FALSE(load_text("admin: false").admin.enabled);
}

TEST(loading, reads_limits) {
    const policy loaded = load_text(R"(
limits:
  plain: {rate: 5/s}
  bucket: {rate: 100/1m, key: "header:X-User", burst: 7, queue: 2, wait: 3s, max_keys: 9, respond: {body: Busy}}
  window: {rate: 1/h, key: query:id, algorithm: sliding-window}
  address: {rate: 1/h, key: ip}
)");
    const limit& bucket = loaded.limits.at(1);
    EXPECT_EQ(bucket.options,
              (limiter_options{.rate = {100, 1min}, .burst = 7, .queue = 2, .wait = 3s, .max_keys = 9}));
    EXPECT_EQ(bucket.key.from, source::header);
    EXPECT_EQ(bucket.key.name, "X-User");
    EXPECT_EQ(bucket.respond.value().status, 429);
    EXPECT_EQ(bucket.respond.value().body, "Busy");
    EXPECT_EQ(loaded.limits[0].key.from, source::global);
    EXPECT_FALSE(loaded.limits[0].respond);
    EXPECT_EQ(loaded.limits[2].options.algorithm, limit_algorithm::sliding_window);
    EXPECT_EQ(loaded.limits[2].key.from, source::query);
    EXPECT_EQ(loaded.limits[2].key.name, "id");
    EXPECT_EQ(loaded.limits[3].key.from, source::ip);
}

TEST(loading, reads_every_guard_into_the_engines_options) {
    const dependency bank = bank_with(R"(
    timeout: {attempt: 2s, total: 9s, adaptive: {percentile: p99, padding: 5ms, floor: 6ms}},
    retry: {attempts: 4, backoff: 7ms, max_backoff: 8s, jitter: equal, budget: 10%, budget_floor: 3},
    breaker: {failure_rate: 25%, window: 50, min_calls: 11, failures: 6, slow: {over: 1s, rate: 75%}, open_for: 1m,
              probes: 2, ramp: 30s, probe_timeout: 4s},
    bulkhead: {concurrent: adaptive, queue: 12, wait: 13ms, share: 50%},
    rate: 50/s, throttle: true, hedge: {after: p95, attempts: 3}, balance: failover,
    eject: {failures: 2, for: 3s, at_most: 100%},
    faults: {enabled: true, latency: {share: 5%, delay: 1s}, errors: 1%, wrong_results: 2%})");
    const pipeline_options& got = bank.options;
    EXPECT_EQ(got.timeout, (timeout_options{2s, 9s, {0.99, 5ms, 6ms}}));
    EXPECT_EQ(got.retry, (retry_options{on, 4, 7ms, {}, 8s, jitter::equal, 0.1, 3}));
    EXPECT_EQ(got.breaker, (breaker_options{on, 0.25, 50, 11, 6, {1s, 0.75}, 1min, 2, 30s, 4s}));
    EXPECT_EQ(got.bulkhead, (bulkhead_options{.concurrent = adaptive, .queue = 12, .wait = 13ms, .share = 0.5}));
    EXPECT_EQ(got.rate, (rate{50, 1s}));
    EXPECT_EQ(got.throttle.enabled, on);
    EXPECT_EQ(got.hedge, (hedge_options{.percentile = 0.95, .attempts = 3}));
    EXPECT_EQ(got.balance, balance::failover);
    EXPECT_EQ(got.eject, (eject_options{on, 2, 3s, 1}));
    EXPECT_EQ(got.faults, (fault_options{on, {0.05, 1s}, 0.01, 0.02}));
}

TEST(loading, tells_the_forms_of_a_key_apart) {
    EXPECT_THAT(bank_with("retry: {backoff: [0s, 1s]}").options.retry.delays, ElementsAre(0s, 1s));
    EXPECT_EQ(bank_with("retry: {budget: false}").options.retry.budget, std::nullopt);
    EXPECT_EQ(std::get<duration>(bank_with("breaker: {window: 50s}").options.breaker.window), 50s);
    EXPECT_EQ(bank_with("hedge: {after: 50ms}").options.hedge, hedge_options{.after = 50ms});
    EXPECT_EQ(bank_with("endpoints: ['http://a', 'http://b'], quorum: 2").options.quorum, 2);
    EXPECT_EQ(route_with("cost: 5").cost.units, 5);
    EXPECT_EQ(route_with("cost: 'header:X-Cost'").cost.header, "X-Cost");
}

TEST(loading, turns_guards_off_with_false) {
    const pipeline_options options =
        bank_with("retry: false, breaker: off, bulkhead: No, eject: FALSE, rate: false, hedge: false, quorum: false")
            .options;
    EXPECT_EQ(options, (pipeline_options{.retry = {off}, .breaker = {off}, .bulkhead = {off}, .eject = {off}}));
    EXPECT_EQ(bank_with("retry: true").options, pipeline_options{});
}

TEST(loading, keeps_a_guard_automatic_until_one_of_its_keys_is_written) {
    for (const char* value : {"auto", "AUTO", "true", "{}", ""}) {
        for (const std::string guard : {"retry", "breaker", "bulkhead", "eject"})
            EXPECT_EQ(bank_with(guard + ": " + value).options, pipeline_options{}) << guard << ": " << value;
    }
    EXPECT_EQ(bank_with("bulkhead: {concurrent: auto}").options, pipeline_options{});
    EXPECT_TRUE(bank_with("bulkhead: {queue: 5}").options.bulkhead.is_auto());
    EXPECT_FALSE(bank_with("bulkhead: {concurrent: 1024}").options.bulkhead.is_auto());
    EXPECT_EQ(bank_with("retry: {attempts: 3}").options.retry, retry_options{});
    EXPECT_EQ(bank_with("retry: {statuses: [503]}").options.retry, retry_options{});
    EXPECT_EQ(bank_with("breaker: {min_calls: 20}").options.breaker, breaker_options{});
    EXPECT_EQ(bank_with("eject: {failures: 5}").options.eject, eject_options{});
}

TEST(loading, raises_an_unwritten_timeout_with_the_written_one) {
    const auto both = [](const std::string& keys) {
        const timeout_options got = bank_with("timeout: {" + keys + "}").options.timeout;
        return std::array{got.attempt, got.total};
    };
    EXPECT_THAT(both("total: 5m"), ElementsAre(5min, 5min));
    EXPECT_THAT(both("attempt: 5m"), ElementsAre(5min, 5min));
    EXPECT_THAT(both("total: 5s"), ElementsAre(60s, 5s));
    EXPECT_THAT(both("attempt: 5s"), ElementsAre(5s, 60s));
    EXPECT_THAT(both("attempt: 60s, total: 5m"), ElementsAre(60s, 5min));
    EXPECT_THAT(both("attempt: 5m, total: 60s"), ElementsAre(5min, 60s));
}

TEST(loading, gives_a_moving_body_hours_and_tens_of_gigabytes) {
    EXPECT_GE(bank_with("").timeout.body, 6h);
    EXPECT_GE(bank_with("").max_response, 20 * gibibyte);
}

TEST(loading, gives_streams_an_hour_of_silence_unless_idle_is_written) {
    EXPECT_EQ(bank_with("timeout: {body: 1s}").timeout.stream_idle, 1h);
    EXPECT_EQ(bank_with("timeout: {idle: 60s}").timeout.stream_idle, 60s);
}

TEST(route_terms, let_a_route_lengthen_or_shorten_the_timeouts) {
    const dependency bank = bank_with("timeout: {attempt: 2s, total: 10s}");
    const auto both = [&](const std::string& keys) {
        return std::array{attempt_timeout(route_with(keys), bank), total_timeout(route_with(keys), bank)};
    };
    EXPECT_THAT(both(""), ElementsAre(2s, 10s));
    EXPECT_THAT(both("timeout: 1s"), ElementsAre(1s, 1s));
    EXPECT_THAT(both("timeout: 10s"), ElementsAre(2s, 10s));
    EXPECT_THAT(both("timeout: 2m"), ElementsAre(2min, 2min));
}

TEST(route_terms, let_a_route_replace_the_retry_whole) {
    const dependency bank = bank_with("retry: {attempts: 7, statuses: [500]}");
    EXPECT_EQ(retry_of(route_with(""), bank).attempts, 7);
    EXPECT_TRUE(is_retry_status(route_with(""), bank, 500));
    EXPECT_TRUE(retry_of(route_with("retry: auto"), bank).is_auto());
    EXPECT_FALSE(is_retry_status(route_with("retry: auto"), bank, 500));
    EXPECT_EQ(retry_of(route_with("retry: false"), bank).enabled, off);
    EXPECT_EQ(retry_of(route_with("retry: {attempts: 2}"), bank), retry_options{.attempts = 2});
    EXPECT_THAT(retry_statuses(route_with("retry: {statuses: 409}"), bank), ElementsAre(409));
    EXPECT_THAT(problems_in(with_route("retry: {attempts: 0}")), is_only("routes[0].retry.attempts"));
    EXPECT_THAT(problems_in(with_route("retry: {backoff: [1h]}")), is_only("routes[0].retry.backoff"));
}

TEST(route_terms, count_every_5xx_as_a_failure_unless_told_otherwise) {
    const auto failures = [](const std::string& on, const std::string& to) {
        std::vector<int> statuses{200, 404, 429, 500, 503};
        std::erase_if(statuses, [&](int one) { return !is_failure_status(route_with(on), bank_with(to), one); });
        return statuses;
    };
    EXPECT_THAT(failures("", ""), ElementsAre(500, 503));
    EXPECT_THAT(failures("", "failure_statuses: [429, 503]"), ElementsAre(429, 503));
    EXPECT_THAT(failures("failure_statuses: 404", "failure_statuses: [503]"), ElementsAre(404));
    EXPECT_THAT(failures("failure_statuses: []", ""), IsEmpty());
    EXPECT_THAT(problems_in(with_bank("failure_statuses: [200]")), is_only("failure_statuses"));
}

TEST(loading, reads_how_a_dependency_is_spoken_to) {
    const policy loaded = load_text("bulkheads: {outside: }\n" + with_bank(R"(
    endpoints: ["HTTP://Bank.Example/v1/a%20b/", "http://[::1]:9001"], host: endpoint, forwarded: false,
    headers: {set: {X-Team: payments}, remove: [Cookie]}, idempotency_key: true, unprocessed: [429],
    max_response: 1KiB, streams: 3, timeout: {connect: 2s, idle: 3s, body: 4s}, retry: {statuses: [500]},
    bulkhead: {within: outside})"));
    const dependency& bank = loaded.dependencies.at(0);
    EXPECT_THAT(bank.options.endpoints, ElementsAre("http://bank.example:80/v1/a%20b", "http://[::1]:9001"));
    EXPECT_EQ(bank.endpoints.at(0).authority, "bank.example");
    EXPECT_EQ(bank.endpoints.at(0).base_path, "/v1/a%20b");
    EXPECT_EQ(bank.endpoints.at(1).address, (net::address{"::1", 9001}));
    EXPECT_EQ(bank.host, host_header::endpoint);
    EXPECT_FALSE(bank.forwarded);
    EXPECT_EQ(net::find_header(bank.headers.set, "x-team"), "payments");
    EXPECT_THAT(bank.headers.remove, ElementsAre("Cookie"));
    EXPECT_TRUE(bank.idempotency_key);
    EXPECT_THAT(bank.unprocessed, ElementsAre(429));
    EXPECT_THAT(bank.retry_statuses, ElementsAre(500));
    EXPECT_EQ(bank.max_response, 1024U);
    EXPECT_EQ(bank.streams, 3);
    EXPECT_THAT((std::array{bank.timeout.connect, bank.timeout.idle, bank.timeout.body}), ElementsAre(2s, 3s, 4s));
    EXPECT_EQ(bank.within, "outside");
}

TEST(loading, reads_routes) {
    const route bids = load_text(with_routes(R"({
    prefix: "/auctions//*/caf%C3%A9/", to: bank, host: Shop.Example, methods: [post, Put], strip_prefix: true,
    max_body: 1kB, timeout: 2s, limits: [per-ip], requires: [database], priority: Critical, share_by: ip,
    idempotent: false, stream: true})"))
                           .routes.at(0);
    EXPECT_THAT(bids.segments, ElementsAre("auctions", "*", "café"));
    EXPECT_EQ(bids.name, "POST,PUT shop.example/auctions//*/caf%C3%A9/");
    EXPECT_EQ(bids.listener, "default");
    EXPECT_TRUE(bids.strip_prefix && bids.stream);
    EXPECT_EQ(bids.max_body, 1000U);
    EXPECT_EQ(bids.timeout, 2s);
    EXPECT_THAT(bids.limits, ElementsAre("per-ip"));
    EXPECT_THAT(bids.required, ElementsAre("database"));
    EXPECT_EQ(bids.priority, priority::critical);
    EXPECT_EQ(bids.share_by.from, source::ip);
    EXPECT_EQ(bids.idempotent, std::optional{false});
    EXPECT_EQ(route_with("name: all").name, "all");
}

TEST(loading, reads_fallbacks_in_order) {
    const std::vector<fallback> chain = route_with(R"(fallback: [
    {stale: 1h, force: true},
    {to: spare, keep_credentials: true, when: {reason: breaker_open}},
    {respond: {body: '{"fraud": false}'}, when: {query: amount, below: 100, above: -0.5}},
    {respond: {status: 204}, when: {header: X-Tier, equals: 007}}])")
                                            .fallbacks;
    ASSERT_EQ(chain.size(), 4U);
    EXPECT_EQ(std::get<stale_fallback>(chain[0].action).max_age, 1h);
    EXPECT_TRUE(std::get<stale_fallback>(chain[0].action).force);
    EXPECT_FALSE(chain[0].when.value);
    EXPECT_EQ(std::get<dependency_fallback>(chain[1].action).to, "spare");
    EXPECT_TRUE(std::get<dependency_fallback>(chain[1].action).keep_credentials);
    EXPECT_THAT(chain[1].when.reasons, ElementsAre("breaker_open"));
    EXPECT_FALSE(chain[1].when.value);
    EXPECT_EQ(std::get<static_response>(chain[2].action).status, 200);
    EXPECT_EQ(chain[2].when.value.value().from, source::query);
    EXPECT_EQ(chain[2].when.below, 100);
    EXPECT_EQ(chain[2].when.above, -0.5);
    EXPECT_EQ(chain[3].when.value.value().from, source::header);
    EXPECT_EQ(chain[3].when.equals, "007");
}

TEST(loading, remembers_where_each_key_was_written) {
    const policy loaded = load_text(with_route(""));
    EXPECT_EQ(loaded.positions.at("limits.per-ip.rate"), (position{2, 19}));
    EXPECT_EQ(loaded.positions.at("routes[0].to"), (position{3, 22}));
}

TEST(single_dependency, sends_everything_to_the_url) {
    const policy loaded = single_dependency("http://127.0.0.1:9001/api", "127.0.0.1:0");
    EXPECT_EQ(loaded.listeners.at(0).address.port, 0);
    EXPECT_EQ(loaded.routes.at(0).to, "upstream");
    EXPECT_THAT(loaded.routes.at(0).segments, IsEmpty());
    EXPECT_EQ(loaded.dependencies.at(0).endpoints.at(0).base_path, "/api");
}

TEST(single_dependency, blames_the_flag_at_fault) {
    using testing::StartsWith;
    using testing::ThrowsMessage;
    EXPECT_THAT([] { single_dependency("bank:9001"); },
                ThrowsMessage<bad_file>(StartsWith("--to: expected a URL that starts with its scheme: put http://")));
    EXPECT_THAT([] { single_dependency("http://a", "80"); }, ThrowsMessage<bad_file>(StartsWith("--listen: expected")));
    EXPECT_THAT([] { single_dependency("http://localhost:8080"); }, ThrowsMessage<bad_file>(HasSubstr("in a circle")));
}

}  // namespace
}  // namespace seawall::config
