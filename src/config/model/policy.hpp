// A loaded policy file, as plain values. It has been checked: every name resolves and every option is valid.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <seawall/options.hpp>
#include <seawall/outcome.hpp>
#include <seawall/pressure.hpp>
#include <seawall/queue.hpp>
#include <seawall/telemetry_options.hpp>

#include "config/model/admin_settings.hpp"
#include "config/model/destination_settings.hpp"
#include "config/model/facts.hpp"
#include "config/model/jwt_settings.hpp"
#include "config/model/register_settings.hpp"
#include "config/model/run_settings.hpp"
#include "config/model/schedule_settings.hpp"
#include "config/model/signing_settings.hpp"
#include "config/model/store_settings.hpp"
#include "config/model/website_settings.hpp"
#include "config/parse/position.hpp"
#include "net/address.hpp"
#include "net/message.hpp"

namespace seawall::config {

inline constexpr std::uint64_t kibibyte = 1024;
inline constexpr std::uint64_t gibibyte = kibibyte * kibibyte * kibibyte;

// A CIDR. IPv4 is held as IPv4-mapped IPv6, so 10.0.0.0/8 has 104 bits.
struct network {
    std::array<std::uint8_t, 16> bytes{};
    unsigned bits = 128;
};

// Paths of PEM files. load_file makes them absolute, like the other paths under `tls`.
struct certificate {
    std::string cert{};
    std::string key{};
};

struct server_tls {
    certificate own{};
    std::vector<certificate> others{};
    std::string client_ca_file{};
};

struct client_tls {
    bool given = false;
    std::string ca_file{};
    std::string server_name{};
    bool verify = true;
    certificate own{};  // may be empty
};

struct listener {
    std::string name = "default";
    net::address address{.port = 8080};  // port 0 takes a free one
    std::optional<server_tls> tls{};
    bool tcp = false;  // its one route leads to a `tcp` dependency
};

struct drain_settings {
    duration delay{};
    duration timeout = std::chrono::seconds{30};
};

struct inbound_settings {
    duration header_timeout = std::chrono::seconds{10};
    duration idle_timeout = std::chrono::seconds{60};
    std::uint64_t max_header = 64 * kibibyte;
    std::uint64_t max_body = 64 * gibibyte;
    int max_connections = 16384;
    int max_streams = 128;
};

// The part of a request that tells callers apart.
struct request_key {
    enum class source { global, ip, header, query, claim, cookie };
    source from = source::global;
    std::string name{};  // of the header, the query parameter, the claim or the cookie

    bool operator==(const request_key&) const = default;
};

// Everything that is given must hold.
struct condition {
    std::optional<request_key>
        value{};  // a header, a query parameter or a claim; at least one comparison comes with it
    std::optional<double> below{};
    std::optional<double> above{};
    std::optional<std::string> equals{};
    std::optional<std::string> contains{};  // in lower case
    std::vector<std::string> reasons{};     // any of these, as on the wire; `failed` is the dependency's own bad status
};

struct static_response {
    int status = 200;
    std::string body{};
    net::header_list headers{};  // never a framing or hop-by-hop header
    std::string file{};          // load_file makes it absolute, and reads it into `body`
};

enum class audience { all, authenticated, anonymous };

struct limit {
    std::string name{};  // letters, digits, `-`, `_`, `.` and any non-ASCII text, as are all names
    limiter_options options{};
    request_key key{};
    audience applies_to = audience::all;
    std::optional<condition> when{};
    std::optional<condition> unless{};
    std::string challenge{};  // a URL, with nothing in it that JSON or a header would need to escape
    bool observe = false;
    bool alert = false;
    bool show_keys = false;
    std::optional<static_response> respond{};  // its status is 429 by default
    std::string overflow{};                    // a queue's name, or empty
};

struct shared_bulkhead {
    std::string name{};
    bulkhead_options options{};
};

struct endpoint {
    std::string url{};  // normalised, as http://HOST:PORT/BASE; the engine knows the endpoint by it
    net::address address{};
    std::string authority{};  // for a Host header
    std::string base_path{};  // percent-encoded, with no slash at its end; may be empty
    bool secure = false;      // https or tls
    bool tcp = false;
    std::string server_name{};  // what its certificate must say, if the address was found under a name
    int weight = 1;
    std::string query{};  // without its `?`. It may be a secret, so `url` ends only in #DIGEST
};

enum class host_header { by_scheme, preserve, endpoint };
enum class http_version { automatic, http1, http2 };

struct header_edits {
    net::header_list set{};  // never a framing or hop-by-hop header, but it may be Host
    std::vector<std::string> remove{};
};

// The attempt and total timeouts are the engine's.
struct transport_timeouts {
    duration connect = std::chrono::seconds{5};  // TCP sends a lost SYN again after 1 s, and again by 3 s
    duration idle = std::chrono::seconds{60};
    duration stream_idle = std::chrono::hours{1};  // for streams and tunnels. The file's `idle` sets both
    duration body = std::chrono::hours{12};
    std::optional<duration> first_event{};  // none: a stream is committed at its head
};

std::vector<int> usual_retry_statuses();

struct connection_upkeep {
    std::optional<duration> keep_alive = std::chrono::seconds{30};
    duration max_age = std::chrono::minutes{10};
};

struct valid_answer {
    std::vector<std::string> content_types{};  // such as text/csv or image/*; empty for any
    bool json = false;
};

struct health_settings {
    std::string path{};  // empty: a check only connects
    duration every = std::chrono::seconds{2};
    duration timeout = std::chrono::seconds{2};
    int failures = 3;
    int passes = 2;
};

struct discovery_settings {
    enum class source { dns, file, consul, eureka };
    source from = source::dns;
    std::string name{};      // a DNS name, a path, a service or an application. load_file makes a path absolute
    std::uint16_t port = 0;  // 0 with a DNS name: it has SRV records
    std::optional<net::address> resolver{};
    endpoint registry{};
    client_tls tls{};  // for the registry
    net::header_list headers{};
    std::string tag{};
    std::string datacenter{};
    std::optional<duration> every{};
    std::string scheme = "http";
    std::string base_path{};

    bool finds_tcp() const { return scheme == "tcp" || scheme == "tls"; }
};

struct dependency {
    std::string name{};
    pipeline_options options{};         // its `endpoints` are the URLs below; its `bulkhead.within` is empty
    std::string within{};               // a shared bulkhead's name, or empty
    std::vector<endpoint> endpoints{};  // at least one if a route sends to it
    host_header host = host_header::by_scheme;
    http_version protocol = http_version::automatic;
    client_tls tls{};
    bool forwarded = true;
    header_edits headers{};
    bool idempotency_key = false;
    std::vector<int> unprocessed{};
    std::vector<int> retry_statuses = usual_retry_statuses();
    std::optional<std::vector<int>> failure_statuses{};  // none: every 5xx
    std::uint64_t max_response = 64 * gibibyte;
    int streams = 10000;
    transport_timeouts timeout{};
    connection_upkeep connections{};
    valid_answer valid{};
    bool tcp = false;  // it takes connections, not requests. A route to it has the prefix "/", and is not idempotent
    dependency_facts facts{};
    std::vector<waiver> waivers{};
    std::optional<health_settings> health{};
    std::optional<discovery_settings> discover{};  // `endpoints` then serve only until the first list is found
    std::optional<run_settings> run{};
    quarantine_settings quarantine{};
    std::optional<schedule_settings> fault_schedule{};  // the file's `faults.schedule`
    request_key hash_by{};                              // with `balance::hash`; global otherwise
    // Each request names its own URL, and there are no `endpoints`.
    std::optional<destination_settings> destinations{};

    bool is_dynamic() const { return discover || run; }
    bool may_find_https() const {
        return discover && (discover->scheme == "https" || discover->scheme == "tls" ||
                            discover->from == discovery_settings::source::file);
    }
    // For a tool that stands in for them. A discovered list is taken to have two.
    std::size_t assumed_endpoints() const {
        if (run) return run->replicas.least;
        if (destinations) return 1;
        return discover && endpoints.empty() ? 2 : endpoints.size();
    }
};

struct queue_settings {
    std::string name{};
    std::string to{};
    std::string quarantine{};  // a dependency's name, or empty
    std::optional<request_key> caller{};
    queue_options options{};
    std::vector<waiver> waivers{};
    std::optional<signing_settings> sign{};
};

struct stale_fallback {
    duration max_age{};
    bool force = false;
};

struct dependency_fallback {
    std::string to{};
    bool keep_credentials = false;
};

struct queue_fallback {
    std::string name{};
};

struct fallback {
    std::variant<stale_fallback, dependency_fallback, static_response, queue_fallback> action{};
    condition when{};
};

struct request_cost {
    std::int64_t units = 1;
    std::string header{};  // if not empty, this header gives the cost
};

struct cache_settings {
    std::uint64_t max_bytes = std::uint64_t{64} * 1024 * 1024;

    bool operator==(const cache_settings&) const = default;
};

enum class auth_mode { none, optional, mandatory };

struct priority_rule {
    seawall::priority priority = seawall::priority::normal;
    condition when{};
};

struct canary_settings {
    std::string to{};
    double share = 0;
    std::vector<double> steps{};  // the later shares, each larger than the last
    duration every = std::chrono::minutes{10};
    request_key by{};          // global: as the route tells callers apart
    bool per_request = false;  // the file's `by: request`
    bool judged = true;        // false only in a simulation without guards

    bool operator==(const canary_settings&) const = default;
};

struct route {
    std::string name{};                   // unique; as given, or else made of what it matches, as "POST /bank"
    std::string prefix{};                 // as written
    std::vector<std::string> segments{};  // of the prefix: percent-decoded, none empty; "*" is any one segment
    std::string listener{};               // always a listener's name
    std::string host{};                   // in lower case, without a port; may start with `*.`; empty for any
    std::vector<std::string> methods{};   // in upper case; empty for any
    bool strip_prefix = false;
    std::optional<std::uint64_t> max_body{};     // instead of the inbound one
    std::optional<duration> timeout{};           // instead of the dependency's total timeout
    std::string to{};                            // with a `queue`, that queue's dependency; empty with `respond`
    std::string queue{};                         // if not empty, every request goes through it
    std::vector<std::string> limits{};           // no repeats, and no more than one quota_request takes
    std::vector<std::string> observed_limits{};  // those of the file's `limits` that only observe. They are not above
    request_cost cost{};
    std::vector<std::string> required{};  // the file's `requires`
    seawall::priority priority = seawall::priority::normal;
    std::vector<priority_rule> priorities{};  // the first that matches replaces it
    auth_mode auth = auth_mode::none;         // never none if anything on the route needs identity
    request_key share_by{};                   // whose call it is, for the bulkhead's `share`; global is nobody's
    std::optional<bool> idempotent{};
    // These replace the dependency's. Ask route_terms.hpp for what holds.
    std::optional<retry_options> retry{};
    std::vector<int> retry_statuses = usual_retry_statuses();  // only with `retry`
    std::optional<std::vector<int>> failure_statuses{};
    bool stream = false;
    bool optional = false;  // it then has a fallback
    std::optional<cache_settings> cache{};
    bool collapse = false;
    bool keep_in_store = true;                  // its `cache` and `stale`, if the store keeps any
    std::vector<std::string> ignore_headers{};  // in which GETs may differ, and still share an answer
    std::vector<fallback> fallbacks{};
    bool fails_fast = false;  // the file says `fallback: false`
    route_facts facts{};
    std::vector<waiver> waivers{};
    std::optional<canary_settings> canary{};

    net::header_list match_headers{};      // the value `*` is any
    std::vector<std::string> varies_by{};  // the headers that choose between this route and others
    std::optional<static_response> respond{};
    header_edits response_headers{};
    std::optional<cors_settings> cors{};
    std::optional<page_settings> error_page{};  // instead of the policy's
    bool show_quota = false;
};

// What the request log holds only on request.
struct logged_fields {
    bool path = false;
    bool client = false;
    std::vector<std::string> headers{};  // in lower case; none is a credential
};

// Lists keep the order of the file.
struct policy {
    service_facts service{};
    std::vector<waiver> waivers{};
    std::vector<listener> listeners{listener{}};
    admin_settings admin{};
    std::optional<int> workers{};  // none is `auto`
    bool pin_workers = false;
    drain_settings drain{};
    std::optional<register_settings> registration{};  // the file's `register`
    std::vector<network> trusted_proxies{};
    inbound_settings inbound{};
    pressure_options pressure{};
    telemetry_options telemetry{};  // the file's `logs`, `traces` and `alerts`
    logged_fields logged{};         // the file's `logs.include`
    jwt_settings jwt{};             // the file's `identity.jwt`
    std::vector<limit> limits{};
    std::vector<shared_bulkhead> bulkheads{};
    std::vector<dependency> dependencies{};
    std::vector<route> routes{};  // may be empty: the library loads only `dependencies`
    std::vector<queue_settings> queues{};
    std::string state_dir = "seawall-state";  // load_file makes this, and the store's `ca_file`, absolute
    store_settings store{};
    page_settings error_page{};

    // Where each key was written, by paths such as "dependencies.bank.retry" and "routes[0].to".
    std::map<std::string, position, std::less<>> positions{};
    // The paths whose values hold a `${NAME}`, and those of them that were passed over because it is not set.
    std::set<std::string, std::less<>> from_environment{};
    std::set<std::string, std::less<>> unread{};
};

// The item of a list above that has this name, or null.
template <class Named>
const Named* find_named(const std::vector<Named>& items, std::string_view name) {
    for (const Named& item : items) {
        if (item.name == name) return &item;
    }
    return nullptr;
}

}  // namespace seawall::config
