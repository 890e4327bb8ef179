#include "proxy/upstream/forwarding.hpp"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "http/text.hpp"
#include "route/field_roles.hpp"

namespace seawall::proxy {
namespace {

class head_writer {
public:
    head_writer(http::client_stream& out, const forwarding& what)
        : out_{out}, what_{what}, head_{what.original.head}, edits_{what.to.headers} {}

    void write() {
        out_.begin_request(head_.method, forwarded_target(),
                           forwarded_authority(what_.original, what_.to, what_.where));
        for (const http::field& line : head_.fields) {
            if (passes_as_it_is(line)) add(line.name, line.value);
        }
        for (const net::header& line : edits_.set) {
            if (!http::equals_ignoring_case(line.name, "Host")) out_.add_field(line.name, line.value);
        }
        if (reads_answer()) add("Accept-Encoding", "identity");
        if (!head_.fields.has(http::known::x_request_id)) add("X-Request-Id", what_.original.id);
        if (!what_.original.made_key.empty()) add("Idempotency-Key", what_.original.made_key);
        if (!what_.traceparent.empty()) add("traceparent", what_.traceparent);
        if (const auto left = forwards_left(head_)) add("Max-Forwards", http::digits{*left - 1});
        if (what_.time_left && (what_.original.grpc || head_.fields.has(http::known::grpc_timeout))) add_grpc_timeout();
        if (what_.to.forwarded) add_forwarding_fields();
        out_.pass_on_wishes(head_);
        out_.end_head(head_.body);
    }

private:
    // A compressed body could not be checked, nor its first event found.
    bool reads_answer() const { return what_.to.valid.json || what_.to.timeout.first_event; }

    std::string_view forwarded_target() {
        const http::target& target = what_.original.target;
        if (target.path() == "*") return target.path();
        const std::string_view rest = target.path().substr(what_.original.stripped_path);
        text_ = what_.where.base_path;
        if (rest.empty() ? text_.empty() : rest[0] != '/') text_ += '/';
        text_ += rest;
        if (!what_.drop_credentials && what_.where.query.empty()) return text_.append(target.query());
        append_merged_query(target.query());
        return text_;
    }

    bool endpoint_sets(std::string_view parameter) const {
        const std::string_view name = http::take_item(parameter, '=');
        for (std::string_view own = what_.where.query; !own.empty();) {
            std::string_view each = http::take_item(own, '&');
            if (http::take_item(each, '=') == name) return true;
        }
        return false;
    }

    // The endpoint's parameters come first, and replace the request's of the same name.
    void append_merged_query(std::string_view query) {
        char separator = '?';
        if (!what_.where.query.empty()) text_.append(1, std::exchange(separator, '&')).append(what_.where.query);
        for (query.remove_prefix(query.empty() ? 0 : 1); !query.empty();) {
            const std::string_view parameter = query.substr(0, query.find('&'));
            query.remove_prefix(std::min(parameter.size() + 1, query.size()));
            if (endpoint_sets(parameter) || (what_.drop_credentials && route::is_credential_parameter(parameter)))
                continue;
            text_.append(1, std::exchange(separator, '&')).append(parameter);
        }
    }

    bool passes_as_it_is(const http::field& line) const {
        using enum http::known;
        if (what_.drop_credentials && route::is_credential(line.name)) return false;
        if (what_.original.destination && stays_at_home(line)) return false;
        switch (line.id) {
            case grpc_timeout:
            case seawall_attempt:
            case seawall_timeout_ms:
            case via:
            case x_forwarded_for: return false;
            case x_forwarded_host:
            case x_forwarded_proto: return what_.to.forwarded && what_.original.from_trusted_proxy;
            case client_cert:
            case seawall_claims: return what_.to.forwarded;
            case max_forwards: return !forwards_left(head_);
            default:
                if (http::equals_ignoring_case(line.name, config::signing_secret_field)) return false;
                if (what_.strips_prefix && http::equals_ignoring_case(line.name, "X-Forwarded-Prefix")) return false;
                if (!what_.traceparent.empty() && http::equals_ignoring_case(line.name, "traceparent")) return false;
                if (reads_answer() && http::equals_ignoring_case(line.name, "Accept-Encoding")) return false;
                return what_.to.forwarded || !(http::starts_with_ignoring_case(line.name, "X-Forwarded-") ||
                                               http::starts_with_ignoring_case(line.name, "Seawall-") ||
                                               http::equals_ignoring_case(line.name, "Forwarded"));
        }
    }

    bool stays_at_home(const http::field& line) const {
        // The token was for Seawall, and a third party could use it.
        if (what_.original.token && line.id == http::known::authorization) return true;
        return http::starts_with_ignoring_case(line.name, "Proxy-") ||
               (!what_.to.forwarded && route::is_client_address(line.name));
    }

    void add_forwarding_fields() {
        const request& original = what_.original;
        const http::peer& from = original.caller->caller();
        const auto is_passed = [&](http::known id) { return original.from_trusted_proxy && head_.fields.has(id); };

        add("X-Forwarded-For", earlier_items(http::known::x_forwarded_for).append(from.ip_text));
        if (!is_passed(http::known::x_forwarded_proto)) add("X-Forwarded-Proto", from.secure ? "https" : "http");
        if (!is_passed(http::known::x_forwarded_host) && !head_.authority.empty())
            add("X-Forwarded-Host", head_.authority);
        if (what_.strips_prefix) add_prefix();
        add("Via", earlier_items(http::known::via).append(head_.version).append(" seawall"));
        add("Seawall-Attempt", http::digits{original.attempt > 1 ? original.attempt : what_.attempt});
        if (what_.time_left) add("Seawall-Timeout-Ms", http::digits{milliseconds_left()});
    }

    void add_prefix() {
        text_ = what_.original.from_trusted_proxy ? head_.fields.only("X-Forwarded-Prefix").value_or("") : "";
        if (text_.ends_with('/')) text_.pop_back();
        text_ += stripped_prefix(what_.original);
        if (!text_.empty()) add("X-Forwarded-Prefix", text_);
    }

    void add_grpc_timeout() {
        constexpr std::uint64_t most = 99'999'999;
        const std::uint64_t left = milliseconds_left();
        text_ = http::digits{left <= most ? left : std::min(left / 1000, most)};
        add("grpc-timeout", text_.append(left <= most ? "m" : "S"));
    }

    // Never 0, which many clients read as no timeout at all.
    std::uint64_t milliseconds_left() const {
        return std::max<std::int64_t>(1, std::chrono::floor<std::chrono::milliseconds>(*what_.time_left).count());
    }

    // All the lines of a list as one, ready for another item.
    std::string& earlier_items(http::known id) {
        text_.clear();
        if (!head_.fields.has(id)) return text_;
        for (const http::field& line : head_.fields) {
            if (line.id == id && !line.value.empty()) text_.append(line.value).append(", ");
        }
        return text_;
    }

    void add(std::string_view name, std::string_view value) {
        if (!route::is_edited(edits_, name)) out_.add_field(name, value);
    }

    static std::string& reused_text() {
        thread_local std::string text;
        return text;
    }

    http::client_stream& out_;
    const forwarding& what_;
    const http::request_head& head_;
    const config::header_edits& edits_;
    std::string& text_ = reused_text();
};

}  // namespace

void write_request_head(http::client_stream& out, const forwarding& what) {
    head_writer{out, what}.write();
}

std::string_view forwarded_authority(const request& original, const config::dependency& to,
                                     const config::endpoint& where) {
    if (!to.headers.set.empty()) {
        if (const auto fixed = net::find_header(to.headers.set, "Host")) return *fixed;
    }
    const bool preserve =
        to.host == config::host_header::by_scheme ? !where.secure : to.host == config::host_header::preserve;
    return preserve && !original.head.authority.empty() ? original.head.authority : where.authority;
}

std::string stripped_prefix(const request& original) {
    const std::string_view prefix = original.target.path().substr(0, original.stripped_path);
    const std::size_t start = prefix.find_first_not_of("/\\");
    return start == std::string_view::npos ? "" : std::string{"/"}.append(prefix.substr(start));
}

std::optional<std::uint64_t> forwards_left(const http::request_head& head) {
    const auto value = head.fields.only(http::known::max_forwards);
    return value && (head.method == "OPTIONS" || head.method == "TRACE") ? http::parse_number(*value) : std::nullopt;
}

}  // namespace seawall::proxy
