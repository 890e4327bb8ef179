#include <cstdlib>
#include <utility>

#include "config/support.hpp"

namespace seawall::config {
namespace {

using refusals = std::initializer_list<std::pair<std::string, std::string>>;

// Each text, wrapped by `wrap`, has exactly one problem, with these words.
void expect_refused(std::string (*wrap)(const std::string&), refusals cases) {
    for (const auto& [text, words] : cases) EXPECT_THAT(problems_in(wrap(text)), is_only(words)) << text;
}

std::string as_file(const std::string& text) {
    return text;
}

TEST(problems, give_position_cause_and_spelling_and_all_come_at_once) {
    EXPECT_THAT(problems_in(R"(routes:
  - prefix: /
    to: bnak
dependencies:
  bank:
    retyr: false
    balance: round-robbin
    timeout: {total: 30}
    breaker: {probes: 0}
)"),
                ElementsAre("p:3:9: routes[0].to: `bnak` is not defined under `dependencies`; did you mean `bank`?",
                            "p:6:5: dependencies.bank.retyr: unknown key; did you mean `retry`?",
                            "p:7:14: dependencies.bank.balance: expected `least-loaded`, `round-robin`, `failover` or "
                            "a map of `key: value`, "
                            "but found `round-robbin`; did you mean `round-robin`?",
                            "p:8:22: dependencies.bank.timeout.total: expected a duration with its unit (such as "
                            "250ms, 2s, 1.5m, 1h or 7d), but found `30`",
                            "p:9:15: dependencies.bank.breaker.probes: must be at least 1"));
}

TEST(problems, include_every_fault_that_the_engine_finds_in_one_dependency) {
    EXPECT_THAT(
        problems_in(with_bank("retry: {attempts: 0, backoff: [1h]}, eject: {for: 0s}, bulkhead: {share: 101%}")),
        ElementsAre(HasSubstr("2:18: dependencies.bank.retry.attempts: must be at least 1"),
                    HasSubstr("2:31: dependencies.bank.retry.backoff: must not exceed max_backoff"),
                    HasSubstr("2:55: dependencies.bank.eject.for: must be longer than 0"),
                    HasSubstr("dependencies.bank.bulkhead.share: must be a share")));
}

TEST(problems, of_a_key_left_at_its_default_point_at_the_key_around_it) {
    EXPECT_THAT(problems_in(with_bank("retry: {max_backoff: 1ms}")),
                is_only("p:2:10: dependencies.bank.retry.backoff"));
}

TEST(problems, do_not_breed_further_ones) {
    expect_refused(
        as_file,
        {
            {"limits: {a: {rat: 5/s}}", "did you mean `rate`?"},
            {"limits: {a: {rate: fast}}", "expected a rate"},
            {"limits: {a: 5}", "expected a map"},
            {"dependencies: {a: &a {streams: x}, b: *a, c: {<<: *a}}", "dependencies.a.streams"},
            {"dependencies: {a: {endpoints: ftp://a}}\nroutes: {prefix: /, to: a}", "must start with http://"},
            {"dependencies: {a: {endpoint: http://a}}\nroutes: {prefix: /, to: a}", "did you mean `endpoints`?"},
            {"dependencies: {a: {endpoints: ['http://a', b], quorum: 2}}", "expected a URL"},
            {"listen: {a: 1, b: '127.0.0.1:8080'}", "listen.a: expected HOST:PORT"},
        });
}

TEST(problems, stop_at_a_hundred) {
    std::string text;
    for (int line = 0; line < 500; ++line) text += "key" + std::to_string(line) + ": 1\n";
    const auto lines = problems_in(text);
    EXPECT_EQ(lines.size(), 101U);
    EXPECT_EQ(lines.back(), "p: stopped after 100 problems");
}

TEST(refused, upkeep_mistakes) {
    expect_refused(with_bank, {{"health: {path: healthz}", "must start with `/`"},
                               {"discover: {every: 1s}", "exactly one of"},
                               {"discover: {file: a, dns: 'b:1'}", "exactly one of"},
                               {"discover: {file: a, resolver: '127.0.0.1:53'}", "only with `dns`"},
                               {"discover: {dns: a, resolver: 'name:53'}", "an IPv4 address"},
                               {"discover: {consul: {service: a}}", "`url` is required"},
                               {"discover: {file: a}, endpoints: 'http://a', quorum: 1", "a fixed list"},
                               {"run: {command: python3 app.py}", "not run by a shell"},
                               {"run: {command: []}", "needs a program"},
                               {"run: {command: a, env: {PORT: 1}}", "chooses each replica's"},
                               {"run: {command: a, replicas: {min: 3, max: 2}}", "must not exceed"},
                               {"run: {command: a, watchdog: {metric: {name: a}}}", "`above` or `below`"},
                               {"run: {command: a}, endpoints: 'http://a'", "cannot go with"},
                               {"run: {command: a}, quarantine: bank", "itself"}});
}

TEST(refused, telemetry_mistakes) {
    expect_refused(as_file, {{"alerts: {}", "webhook"},
                             {"alerts: {webhook: 'ftp://a'}", "http:// or https://"},
                             {"alerts: {webhook: 'https:///hook'}", "http:// or https://"},
                             {"traces: {collector: 'http://a', sample: 101%}", "at most 100%"},
                             {"logs: {keep: 1}", "needs `events` or `requests`"},
                             {"logs: {events: a, requests: a}", "a file each"}});
    EXPECT_THAT(problems_in("alerts: {webhook: 'https://a/hush hush'}"), ElementsAre(Not(HasSubstr("hush"))));
}

std::string logging(const std::string& items) {
    return "logs: {requests: a, include: [" + items + "]}\n";
}

TEST(refused, a_log_of_what_may_be_a_credential) {
    expect_refused(logging, {{"'header:Authorization'", "`header:Authorization` looks like a credential"},
                             {"path, 'header:x-shop-KEY'", "looks like a credential"},
                             {"'header:A', 'header:a'", "listed twice"},
                             {"query", "expected `path`, `client` or `header:NAME`"}});
    expect_refused(as_file, {{"logs: {events: a, include: path}", "goes only with `requests`"}});

    // Every process has PATH, which here stands for a secret.
    const auto logging_x = [](const std::string& rest) { return logging("'header:x'") + rest; };
    expect_refused(
        logging_x,
        {{"limits: {a: {rate: 1/s, key: 'header:X'}}", "the key of the limit `a`, which has no `show_keys: true`"},
         {"limits: {a: {rate: 1/s, unless: {header: X, equals: b}}}", "is exempt from the limit `a`"},
         {"limits: {a: {rate: 1/s, when: {header: X, contains: '${PATH}'}}}", "`limits.a.when` compares it"},
         {with_route("priorities: {priority: critical, when: {header: X, equals: '${PATH}'}}"), "compares it"},
         {with_route("fallback: [{stale: 1h, when: {header: X, equals: '${PATH}'}}]"), "compares it"},
         {with_bank("headers: {set: {X: '${PATH}'}}"), "`dependencies.bank.headers.set.X` gives it a value"}});
    EXPECT_THAT(problems_in(logging_x("limits: {a: {rate: 1/s, key: 'header:X', show_keys: true}}\n" +
                                      with_bank("headers: {set: {X: shop, Y: '${PATH}'}}"))),
                IsEmpty());
}

TEST(refused, an_observed_limit_that_would_make_its_route_refuse_tokens) {
    const auto with = [](const std::string& auth) {
        return with_bank("endpoints: 'http://bank'") + "identity: {jwt: {secret: s}}\n" +
               "limits: {a: {rate: 1/s, key: 'claim:sub', observe: true}}\n" +
               "routes: [{prefix: /, to: bank, limits: a, " + auth + "}]";
    };
    EXPECT_THAT(problems_in(with("")), is_only("write `auth: optional`"));
    EXPECT_THAT(problems_in(with("auth: optional")), IsEmpty());
}

TEST(refused, tls_mistakes) {
    expect_refused(as_file, {{"listen: {a: {address: 'a:1', tls: {cert: a}}}", "key"}});
    expect_refused(with_bank, {{"tls: {cert: a}", "`cert` and `key` go together"},
                               {"tls: {ca_file: a, verify: false}", "has no effect with"},
                               {"endpoints: 'http://a', tls: {}", "no endpoint starts with https://"}});
}

TEST(refused, identity_mistakes) {
    const std::string keyless = "needs the top-level key `identity`";
    expect_refused(as_file,
                   {{"identity: {}", "jwt"},
                    {"identity: {jwt: {}}", "exactly one of"},
                    {"identity: {jwt: {secret: a, jwks_url: 'http://a'}}", "exactly one of"},
                    {"identity: {jwt: {secret: ''}}", "must not be empty"},
                    {"identity: {jwt: {secret: '-----BEGIN PUBLIC KEY-----'}}", "is a PEM key"},
                    {"identity: {jwt: {secret: a, algorithm: RS256}}", "a `secret` goes with"},
                    {"identity: {jwt: {public_key_file: a, algorithm: HS256}}", "a `secret` goes with"},
                    {"identity: {jwt: {secret: a, algorithm: none}}", "HS256"},
                    {"identity: {jwt: {secret: a, audience: []}}", "is empty"},
                    {"identity: {jwt: {secret: a, refresh: 1m}}", "only with `jwks_url`"},
                    {"identity: {jwt: {jwks_url: 'http://a', audience: any, refresh: 1ms}}", "at least 1s"},
                    {"identity: {jwt: {jwks_url: 'http://a'}}", "or `audience: any`"},
                    {"identity: {jwt: {secret: a, audience: [any, shop]}}", "cannot be listed with others"},
                    {"limits: {a: {rate: 1/s, key: 'claim:sub'}}", keyless},
                    {"limits: {a: {rate: 1/s, applies_to: anonymous}}", keyless},
                    {"limits: {a: {rate: 1/s, unless: {claim: plan, equals: gold}}}", keyless},
                    {"limits: {a: {rate: 1/s, challenge: '/a\"b'}}", "a path or a URL"},
                    {"limits: {a: {rate: 1/s, challenge: 'javascript:a'}}", "a path or a URL"},
                    {"identity: {jwt: {secret: a}}\nlimits: {a: {rate: 1/s, key: 'claim:a', applies_to: anonymous}}",
                     "has no claims"}});
    expect_refused(as_file, {{"identity: {jwt: {secret: a}}\nlimits: {a: {rate: 1/s, applies_to: anonymous}}\n"
                              "dependencies: {db: {endpoints: 'tcp://db:1'}}\nroutes: {to: db, limits: a}",
                              "is for HTTP"}});
    expect_refused(with_route, {{"auth: required", keyless}, {"share_by: 'claim:a'", keyless}});
}

TEST(refused, top_level_mistakes) {
    expect_refused(
        as_file,
        {
            {"- a", "expected a map of `key: value`, but found a list"},
            {"colour: red", "unknown key; the keys here are service, waive, listen, admin,"},
            {"listen: 8080", "expected HOST:PORT"},
            {"listen: 127.0.0.1:99999", "expected HOST:PORT"},
            {"listen: 300.0.0.1:80", "expected HOST:PORT"},
            {"listen: {}", "at least one named listener"},
            {"listen: {a: 'localhost:80', b: '0.0.0.0:80'}", "listen.b: the listener `a` has this address too"},
            {"listen: 127.0.0.1:9901", "admin.listen: the listener `default` has this address too"},
            {"admin: {listen: '0.0.0.0:9901'}", "p:1:1: admin.token: `token` is required"},
            {"admin: {token: ''}", "a token is"},
            {"workers: 0", "must be at least 1"},
            {"workers: 4294967297", "must be at most 256"},
            {"workers:", "but found nothing"},
            {"drain: {delay: 99999d}", "must be at most 3650d"},
            {"inbound: {max_header: 1GiB}", "must be at most 1MiB"},
            {"trusted_proxies: [10.0.0.0/33]", "expected an IP address or a CIDR"},
            {"limits: {a: {}}", "limits.a.rate: `rate` is required"},
            {"limits: {a: {rate: 1/s, algorithm: fixed-window, burst: 2}}", "applies only to the token bucket"},
            {"limits: {a: {rate: 1/s, key: 'header:'}}",
             "expected `global`, `ip`, `header:NAME`, `query:NAME` or `claim:NAME`"},
            {"bulkheads: {a: {within: a}}", "unknown key"},
        });
}

TEST(refused, dependency_mistakes) {
    expect_refused(with_bank,
                   {
                       {"timeout: false", "a timeout cannot be turned off"},
                       {"timeout: {attempt: off}", "a timeout cannot be turned off"},
                       {"timeout: {idle: 0s}", "must be at least 1ms"},
                       {"rate: 0/s", "must allow at least 1 call"},
                       {"retry: {backoff: []}", "needs a duration"},
                       {"retry: {statuses: [200]}", "must be at least 400"},
                       {"breaker: {failure_rate: 0.5}", "expected a percentage"},
                       {"bulkhead: {within: outside}", "`outside` is not defined under `bulkheads`"},
                       {"hedge: {attempts: 2}", "`after` is required"},
                       {"quorum: 2", "must not exceed the number of endpoints"},
                       {"endpoints: ['http://a', 'http://A:80/']", "endpoints[1]: this endpoint is listed twice"},
                       {"endpoints: 'http://a:65617'", "from 1 to 65535"},
                       {"endpoints: 'http://a/#b'", "fragment"},
                       {"endpoints: 'tcp://a:1?b'", "a host and a port"},
                       {"endpoints: 'http://me:pw@a'", "cannot hold credentials"},
                   });
}

TEST(refused, route_mistakes) {
    expect_refused(
        with_routes,
        {
            {"{prefix: /}", "routes[0].to: `to` is required"},
            {"{prefix: bank, to: bank}", "starts with `/`"},
            {"{prefix: /a*, to: bank}", "one whole segment"},
            {"{prefix: /a/%2e%2e, to: bank}", "`..`"},
            {"{prefix: /100%, to: bank}", "hexadecimal"},
            {"{prefix: '/a?b', to: bank}", "only a path"},
            {"{prefix: /, to: database}", "has no `endpoints`"},
            {"{prefix: /a, to: bank}, {prefix: /%61/, to: spare}", "routes[1]: routes[0] already matches"},
            {"{prefix: /, to: bank, methods: [GET, PUT]}, {prefix: /, to: bank, methods: put}", "already matches"},
            {"{prefix: /a, to: bank, name: n}, {prefix: /b, to: bank, name: n}", "already has the same name"},
        });
    expect_refused(with_route, {
                                   {"limits: [per_ip]", "did you mean `per-ip`?"},
                                   {"limits: [per-ip, per-ip]", "`per-ip` is listed twice"},
                                   {"requires: [crm]", "not defined under `dependencies`"},
                                   {"listener: public", "not defined under `listen`"},
                                   {"methods: []", "lists no method"},
                                   {"methods: 'GET, POST'", "one HTTP method"},
                                   {"host: 'a:80'", "without a port"},
                                   {"cost: 0", "must be at least 1"},
                               });
    EXPECT_THAT(problems_in("listen: {a: 'a:1', b: 'b:1'}\n" + with_route("")), is_only("`listener` is required"));
}

TEST(refused, more_limits_on_a_route_than_the_engine_takes) {
    std::string defined;
    std::string used;
    for (char name = 'a'; name <= 'q'; ++name) {
        defined += std::string{name} + ": {rate: 1/s}, ";
        used += std::string{name} + ", ";
    }
    EXPECT_THAT(problems_in(with_bank("endpoints: 'http://a'") + "limits: {" + defined +
                            "}\nroutes: {prefix: /, to: bank, limits: [" + used + "]}"),
                is_only("16 limits at most"));
}

TEST(refused, fallbacks_that_are_unclear_or_can_never_answer) {
    expect_refused([](const std::string& keys) { return with_route("fallback: [{" + keys + "}]"); },
                   {
                       {"", "exactly one of"},
                       {"stale: 1h, to: spare", "exactly one of"},
                       {"to: spare, force: true", "only with `stale`"},
                       {"to: bank", "has just failed"},
                       {"to: database", "has no `endpoints`"},
                       {"respond: {status: 204, body: x}", "cannot have a body"},
                       {"respond: {body: {fraud: false}}", "expected text, but found a map"},
                       {"stale: 1h, when: ", "needs `header`, `query` or `claim`"},
                       {"stale: 1h, when: {below: 1}", "needs `header`, `query` or `claim`"},
                       {"stale: 1h, when: {query: a}", "needs `below`, `above`, `equals` or `contains`"},
                       {"stale: 1h, when: {query: a, header: b, equals: c}", "only one of"},
                       {"stale: 1h, when: {query: a, below: 1, above: 1}", "can never match"},
                       {"stale: 1h, when: {reason: []}", "at least one `reason`"},
                       {"stale: 1h, when: {reason: timout}", "did you mean `timeout`?"},
                   });
}

TEST(refused, text_that_could_break_out_of_a_header) {
    expect_refused(with_bank, {
                                  {R"(headers: {set: {A: "b\r\nC: d"}})", "cannot hold a line break"},
                                  {R"(headers: {set: {A: "b\0c"}})", "control character"},
                                  {R"(headers: {set: {"A: b\nC": d}})", R"(set.A: b\nC: a header's name cannot hold)"},
                                  {"headers: {set: {content-length: 0}}", "manages this header"},
                                  {"headers: {set: {A: b, a: c}}", "repeated in another letter case"},
                                  {"headers: {remove: [Transfer-Encoding]}", "manages this header"},
                                  {R"(endpoints: "http://a/b c")", "expected a URL"},
                                  {R"(endpoints: "http://a%0d%0ab")", "neither a name nor an IP address"},
                              });
    expect_refused(with_route, {{R"(fallback: {respond: {headers: {A: "b\nc"}}})", "cannot hold a line break"}});
    expect_refused(as_file, {{R"(limits: {"a\"b": {rate: 1/s}})", "a name is made of"},
                             {R"(dependencies: {"a\u202Eb": {}})", "a name is made of"},
                             {R"(workers: "\e[2J")", R"(found `\x1b[2J`)"}});
}

TEST(environment, fills_in_values_of_any_type) {
    setenv("SEAWALL_TEST_PORT", "9001", 1);
    const dependency bank = bank_with(R"(endpoints: "http://a:${SEAWALL_TEST_PORT}", streams: "${SEAWALL_TEST_PORT}",
                                         headers: {set: {A: "$${SEAWALL_TEST_PORT} costs $5"}})");
    EXPECT_EQ(bank.endpoints.at(0).address.port, 9001);
    EXPECT_EQ(bank.streams, 9001);
    EXPECT_EQ(bank.headers.set.at(0).value, "${SEAWALL_TEST_PORT} costs $5");
}

TEST(environment, is_never_read_as_yaml_or_expanded_twice) {
    setenv("SEAWALL_TEST_ODD", "a}, b: ${HOME} #", 1);
    EXPECT_EQ(bank_with("headers: {set: {A: '${SEAWALL_TEST_ODD}'}}").headers.set.at(0).value, "a}, b: ${HOME} #");
}

TEST(environment, must_hold_what_the_file_asks_for) {
    setenv("SEAWALL_TEST_EMPTY", "", 1);
    expect_refused(as_file, {{"workers: ${SEAWALL_TEST_UNSET}", "`SEAWALL_TEST_UNSET` is not set"},
                             {"workers: ${SEAWALL_TEST_EMPTY}", "`SEAWALL_TEST_EMPTY` is empty"},
                             {"workers: ${HOME:-1}", "must be followed by a variable's name"},
                             {"workers: ${HOME", "must be followed by a variable's name"}});
}

TEST(environment, is_never_echoed) {
    setenv("SEAWALL_TEST_SECRET", "hunter2", 1);
    const auto lines = problems_in(R"(
workers: &secret ${SEAWALL_TEST_SECRET}
admin: {token: "${SEAWALL_TEST_SECRET} x"}
dependencies:
  bank:
    endpoints: [*secret, "http://a/${SEAWALL_TEST_SECRET}", "http://a/${SEAWALL_TEST_SECRET}"]
    headers: {set: {A: "${SEAWALL_TEST_SECRET}\nb"}}
routes: [{prefix: *secret, to: *secret}]
)");
    EXPECT_EQ(lines.size(), 7U);
    EXPECT_THAT(lines, testing::Each(Not(HasSubstr("hunter2"))));
}

}  // namespace
}  // namespace seawall::config
