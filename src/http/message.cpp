#include "http/message.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <boost/beast/http/status.hpp>

#include "http/text.hpp"
#include "net/ip_address.hpp"

namespace seawall::http {
namespace {

// Shortest first, so that a search can start at the right length.
constexpr auto known_names = std::to_array<std::pair<std::string_view, known>>({
    {"te", known::te},
    {"age", known::age},
    {"via", known::via},
    {"date", known::date},
    {"host", known::host},
    {"cookie", known::cookie},
    {"expect", known::expect},
    {"upgrade", known::upgrade},
    {"connection", known::connection},
    {"keep-alive", known::keep_alive},
    {"set-cookie", known::set_cookie},
    {"client-cert", known::client_cert},
    {"retry-after", known::retry_after},
    {"content-type", known::content_type},
    {"grpc-timeout", known::grpc_timeout},
    {"max-forwards", known::max_forwards},
    {"x-request-id", known::x_request_id},
    {"authorization", known::authorization},
    {"cache-control", known::cache_control},
    {"content-length", known::content_length},
    // CGI and its heirs give an application all three under one name.
    {"seawall-claims", known::seawall_claims},
    {"seawall_claims", known::seawall_claims},
    {"seawall.claims", known::seawall_claims},
    {"idempotency-key", known::idempotency_key},
    {"seawall-attempt", known::seawall_attempt},
    {"x-forwarded-for", known::x_forwarded_for},
    {"proxy-connection", known::proxy_connection},
    {"seawall-no-retry", known::seawall_no_retry},
    {"x-forwarded-host", known::x_forwarded_host},
    {"transfer-encoding", known::transfer_encoding},
    {"x-forwarded-proto", known::x_forwarded_proto},
    {"proxy-authenticate", known::proxy_authenticate},
    {"seawall-timeout-ms", known::seawall_timeout_ms},
    {"proxy-authorization", known::proxy_authorization},
});
constexpr auto name_length = [](const auto& entry) { return entry.first.size(); };
static_assert(std::ranges::is_sorted(known_names, {}, name_length));

constexpr auto first_of_length = [] {
    std::array<std::uint8_t, known_names.back().first.size() + 2> first{};
    for (std::size_t length = 0; length < first.size(); ++length) {
        first[length] = static_cast<std::uint8_t>(std::ranges::lower_bound(known_names, length, {}, name_length) -
                                                  known_names.begin());
    }
    return first;
}();

template <class Predicate>
std::optional<std::string_view> only_match(const std::vector<field>& fields, Predicate matches) {
    const auto first = std::ranges::find_if(fields, matches);
    if (first == fields.end() || std::any_of(first + 1, fields.end(), matches)) return std::nullopt;
    return first->value;
}

}  // namespace

known recognise(std::string_view name) {
    if (name.size() + 1 >= first_of_length.size()) return known::other;
    for (std::size_t at = first_of_length[name.size()]; at < first_of_length[name.size() + 1]; ++at) {
        if (std::ranges::equal(name, known_names[at].first, {}, to_lower)) return known_names[at].second;
    }
    return known::other;
}

std::optional<std::string_view> field_list::find_only(known id) const {
    return only_match(fields_, [id](const field& line) { return line.id == id; });
}

std::optional<std::string_view> field_list::only(std::string_view name) const {
    return only_match(fields_, [name](const field& line) { return equals_ignoring_case(line.name, name); });
}

bool field_list::has(std::string_view name) const {
    return std::ranges::any_of(fields_, [name](const field& line) { return equals_ignoring_case(line.name, name); });
}

bool field_list::lists(known id, std::string_view token) const {
    return has(id) && std::ranges::any_of(
                          fields_, [&](const field& line) { return line.id == id && has_token(line.value, token); });
}

void field_list::remove(std::string_view name) {
    std::erase_if(fields_, [name](const field& line) { return equals_ignoring_case(line.name, name); });
    // A known field may have another spelling, which is still there.
    const known id = recognise(name);
    if (std::ranges::count(fields_, id, &field::id) == 0) present_ &= ~bit(id);
}

void field_list::remove(known id) {
    std::erase_if(fields_, [id](const field& line) { return line.id == id; });
    present_ &= ~bit(id);
}

void field_list::clear() {
    fields_.clear();
    present_ = 0;
}

std::string_view reason_phrase(unsigned status) {
    namespace beast = boost::beast::http;
    const beast::status listed = beast::int_to_status(status);
    if (listed == beast::status::unknown) return {};
    return beast::obsolete_reason(listed);
}

bool is_authority(std::string_view text) {
    const auto is_name_character = [](char letter) {
        const char lower = to_lower(letter);
        return (lower >= 'a' && lower <= 'z') || (letter >= '0' && letter <= '9') || letter == '.' ||
               std::string_view{"-_~%"}.find(letter) != std::string_view::npos;
    };
    std::size_t name_size = std::ranges::find_if_not(text, is_name_character) - text.begin();
    if (text.starts_with('[')) {
        name_size = text.find_first_not_of("0123456789abcdefABCDEF:.", 1);
        if (name_size == std::string_view::npos || text[name_size] != ']') return false;
        ++name_size;
    }
    const std::string_view port = text.substr(name_size);
    return name_size > 0 && (port.empty() || port == ":" || (port[0] == ':' && parse_number(port.substr(1))));
}

std::string_view host_of(std::string_view authority) {
    return net::host_of(authority);
}

}  // namespace seawall::http
