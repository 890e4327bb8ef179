#include "route/request.hpp"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <limits>

#include "config/model/request_values.hpp"
#include "http/text.hpp"
#include "route/field_roles.hpp"
#include "route/judgement.hpp"

namespace seawall::route {
namespace {

using http::known;

std::optional<duration> parse_span(std::string_view count, duration unit) {
    const auto number = http::parse_number(count);
    if (!number) return std::nullopt;
    return unit * static_cast<std::int64_t>(std::min<std::uint64_t>(*number, longest_duration / unit));
}

std::optional<duration> parse_grpc_timeout(std::string_view text) {
    using namespace std::chrono_literals;
    constexpr std::array<duration, 6> units{1h, 1min, 1s, 1ms, 1us, 1ns};
    if (text.empty() || text.size() > 9) return std::nullopt;
    const std::size_t unit = std::string_view{"HMSmun"}.find(text.back());
    if (unit == std::string_view::npos) return std::nullopt;
    return parse_span(text.substr(0, text.size() - 1), units[unit]);
}

bool signs_in_a_connection(const http::field& line) {
    return line.id == known::authorization && (http::starts_with_ignoring_case(line.value, "NTLM") ||
                                               http::starts_with_ignoring_case(line.value, "Nego") ||
                                               http::starts_with_ignoring_case(line.value, "Kerberos"));
}

// Of several with one name, a browser sends the most specific first.
std::optional<std::string_view> cookie_in(const http::field_list& fields, std::string_view name) {
    for (const http::field& line : fields) {
        if (line.id != known::cookie) continue;
        for (std::string_view list = line.value; !list.empty();) {
            // Not as a list of HTTP's: a stray quote in one cookie must not hide the next.
            const std::string_view pair = list.substr(0, list.find(';'));
            list.remove_prefix(std::min(pair.size() + 1, list.size()));
            const std::size_t equals = pair.find('=');
            if (equals != std::string_view::npos && http::trim(pair.substr(0, equals)) == name)
                return http::trim(pair.substr(equals + 1));
        }
    }
    return std::nullopt;
}

bool is_looping(const http::field_list& fields) {
    constexpr int max_hops = 16;
    if (!fields.has(known::via)) return false;
    int hops = 0;
    for (const http::field& line : fields) {
        if (line.id != known::via) continue;
        for (std::string_view list = line.value; !list.empty();)
            hops += http::take_item(list).ends_with(" seawall") ? 1 : 0;
    }
    return hops >= max_hops;
}

}  // namespace

std::optional<problem> request::interpret(const http::peer& from, std::span<const config::network> trusted_proxies,
                                          random_source& random) {
    grpc = head.method == "POST" && is_grpc(head.fields);
    head.accepts_trailers |= grpc;
    asks_for_tunnel = head.method == "CONNECT" && !head.authority.empty();
    find_or_make_id(random);
    identify_client(from, trusted_proxies);
    network_ = config::network_of(client_);
    find_sign_in(from);
    state_certificate(from.certificate.get());
    if (head.fields.has(known::seawall_claims)) head.fields.remove(known::seawall_claims);
    if (const auto mistake = target.assign(head.target)) return problem{.detail = *mistake};

    attempt = 1;
    if (head.fields.has(known::seawall_attempt)) {
        attempt = http::parse_number(head.fields.only(known::seawall_attempt).value_or("")).value_or(0);
        if (attempt == 0) return problem{.detail = "Seawall-Attempt must be one whole number, from 1"};
    }
    if (is_looping(head.fields)) {
        return problem{.reason = ending::bad_response,
                       .detail = "the request is in a forwarding loop",
                       .proxy_error = "proxy_loop_detected"};
    }
    return read_deadline();
}

std::optional<problem> request::aim_at(route::destination named) {
    destination = std::make_shared<const route::destination>(std::move(named));
    head.fields.remove(destination_field);
    head.authority = destination->where.authority;
    head.target = destination->target;
    stripped_path = 0;
    if (const auto mistake = target.assign(head.target)) return problem{.detail = *mistake};
    return std::nullopt;
}

// X-Forwarded-For is read from the right, for as long as each hop was reported by a proxy that we trust.
void request::identify_client(const http::peer& from, std::span<const config::network> trusted_proxies) {
    client_ = from.ip;
    from_trusted_proxy = config::is_within(client_, trusted_proxies);
    if (!from_trusted_proxy) return;
    for (auto line = std::reverse_iterator{head.fields.end()}; line.base() != head.fields.begin(); ++line) {
        if (line->id != known::x_forwarded_for) continue;
        if (!config::follow_forwarded(line->value, trusted_proxies, client_)) return;
    }
}

void request::find_sign_in(const http::peer& from) {
    static std::atomic<std::uint64_t> last_id = 0;
    http::peer::sign_in& earlier = from.signed_in;
    // A proxy in front may send many clients down one connection.
    sign_in = earlier.id != 0 && earlier.client == client_ ? earlier.id : 0;
    if (sign_in != 0 || !head.fields.has(known::authorization)) return;
    if (std::ranges::none_of(head.fields, signs_in_a_connection)) return;
    sign_in = ++last_id;
    // The streams of an HTTP/2 connection are strangers to each other.
    if (head.version.starts_with('1')) earlier = {sign_in, client_};
}

// As a field (RFC 9440), the caller's certificate is forwarded, queued and told apart like any other credential.
void request::state_certificate(const std::string* shown) {
    if (head.fields.has(known::client_cert)) {
        if (from_trusted_proxy) return;
        head.fields.remove("Client-Cert");
    }
    if (shown == nullptr) return;
    head.fields.add({known::client_cert, "Client-Cert", certificate_.assign(":").append(*shown).append(":")});
}

void request::find_or_make_id(random_source& random) {
    if (head.fields.has(known::x_request_id)) {
        id = head.fields.only(known::x_request_id).value_or("");
        return;
    }
    std::uint64_t bits = 0;
    for (std::size_t at = 0; at < made_id_.size(); ++at, bits >>= 4) {
        if (at % 16 == 0) bits = random.next();
        made_id_[at] = "0123456789abcdef"[bits % 16];
    }
    id = {made_id_.data(), made_id_.size()};
}

std::optional<problem> request::read_deadline() {
    deadline = never;
    if (head.fields.has(known::seawall_timeout_ms)) {
        const auto left =
            parse_span(head.fields.only(known::seawall_timeout_ms).value_or(""), std::chrono::milliseconds{1});
        if (!left) return problem{.detail = "Seawall-Timeout-Ms must be one whole number of milliseconds"};
        deadline = arrived + *left;
    }
    if (head.fields.has(known::grpc_timeout)) {
        const auto left = parse_grpc_timeout(head.fields.only(known::grpc_timeout).value_or(""));
        if (!left) return problem{.detail = "grpc-timeout must be up to 8 digits and a unit"};
        deadline = std::min(deadline, arrived + *left);
    }
    return std::nullopt;
}

// The parser has taken these two out of the fields.
std::optional<std::string_view> request::header(std::string_view name, std::string& storage) const {
    if (http::equals_ignoring_case(name, "Host")) return head.authority;
    if (head.body.length && http::equals_ignoring_case(name, "Content-Length")) {
        return storage = std::to_string(*head.body.length);
    }
    return head.fields.only(name);
}

std::optional<std::string_view> request::value_of(const config::request_key& which, std::string& storage) const {
    using source = config::request_key::source;
    switch (which.from) {
        case source::global: break;
        case source::ip: return client_network();
        case source::header: return header(which.name, storage);
        case source::claim: return token ? token->only(which.name) : std::nullopt;
        case source::cookie: return cookie_in(head.fields, which.name);
        case source::query:
            if (auto decoded = target.parameter(which.name)) return storage = std::move(*decoded);
    }
    return std::nullopt;
}

std::span<const http::segment> request::forwarded_segments() const {
    const std::span<const http::segment> all = target.segments();
    return {std::ranges::upper_bound(all, stripped_path, {}, &http::segment::end), all.end()};
}

std::string_view request::key(const config::request_key& which, std::string& storage) const {
    if (which.from != config::request_key::source::header || !http::equals_ignoring_case(which.name, "Host")) {
        return value_of(which, storage).value_or("");
    }
    // As routes read it, or each spelling of one host would have a quota of its own.
    storage = http::host_of(head.authority);
    std::ranges::transform(storage, storage.begin(), http::to_lower);
    return storage;
}

std::string_view request::client_network() const {
    return {reinterpret_cast<const char*>(network_.bytes.data()), network_.bytes.size()};
}

std::string_view request::credential() const {
    // One user can hold many tokens.
    if (const auto subject = token ? token->only("sub") : std::nullopt) return *subject;
    if (const auto given = head.fields.only(known::authorization)) return *given;
    const auto key = std::ranges::find_if(
        head.fields, [](const http::field& line) { return line.id == known::other && is_api_key(line.name); });
    return key != head.fields.end() ? key->value : head.fields.only(known::client_cert).value_or("");
}

std::string_view request::canary_caller(const config::route& on, std::string& storage) const {
    if (on.canary->per_request) return id;
    const config::request_key& written = on.canary->by;
    std::string_view found = key(written.from == config::request_key::source::global ? on.share_by : written, storage);
    if (found.empty()) found = credential();
    return found.empty() ? client_network() : found;
}

std::int64_t request::cost(const config::request_cost& rule) const {
    if (rule.header.empty()) return rule.units;
    std::string storage;
    const std::string_view text = header(rule.header, storage).value_or("");
    if (text.empty() || text.find_first_not_of("0123456789") != std::string_view::npos) return 1;
    constexpr std::uint64_t most = std::numeric_limits<std::int64_t>::max();
    return static_cast<std::int64_t>(std::clamp<std::uint64_t>(http::parse_number(text).value_or(most), 1, most));
}

bool request::meets(const config::condition& when, std::string_view reason) const {
    if (!when.reasons.empty() && std::ranges::find(when.reasons, reason) == when.reasons.end()) return false;
    if (!when.value) return true;
    if (when.value->from == config::request_key::source::claim) {
        return token && std::ranges::any_of(token->claims, [&when](const identity::claim& each) {
                   return each.name == when.value->name && config::compares_well(each.value, when);
               });
    }
    std::string storage;
    const auto value = value_of(*when.value, storage);
    return value && config::compares_well(*value, when);
}

bool request::is_counted_by(const config::limit& limit) const {
    if (limit.applies_to == (token ? config::audience::anonymous : config::audience::authenticated)) return false;
    // Bad tokens would all share one bucket, so anyone could turn the 401 that asks for a new token into a 429.
    if (token_fault && limit.key.from == config::request_key::source::claim) return false;
    return (!limit.when || meets(*limit.when)) && !(limit.unless && meets(*limit.unless));
}

priority request::priority_on(const config::route& route) const {
    for (const config::priority_rule& rule : route.priorities) {
        if (meets(rule.when)) return rule.priority;
    }
    return route.priority;
}

}  // namespace seawall::route
