#include "proxy/cache/answer_keys.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <fmt/core.h>

#include "http/text.hpp"
#include "route/field_roles.hpp"

namespace seawall::proxy {
namespace {

// Sentry and Datadog put their trace's ids in it. The rest is the application's, and may matter.
void append_baggage(std::string& key, std::string_view list) {
    while (!list.empty()) {
        const std::string_view item = http::take_item(list);
        if (!item.starts_with("sentry-") && !item.starts_with("dd.")) key.append("\nbaggage:").append(item);
    }
}

}  // namespace

bool is_harmless(std::string_view name, const config::route& on) {
    const auto is_name = [name](std::string_view listed) { return http::equals_ignoring_case(name, listed); };
    constexpr auto others =
        std::to_array<std::string_view>({"User-Agent", "Via", "Seawall-Attempt", "Seawall-Timeout-Ms", "grpc-timeout"});
    return std::ranges::any_of(others, is_name) || route::is_tracing(name) || route::is_client_address(name) ||
           std::ranges::any_of(on.ignore_headers, is_name);
}

bool varies_beyond_key(const http::field_list& fields, const config::route& on) {
    for (const http::field& line : fields) {
        if (!http::equals_ignoring_case(line.name, "Vary")) continue;
        for (std::string_view list = line.value; !list.empty();) {
            const std::string_view name = http::take_item(list);
            if (name == "*" || is_harmless(name, on) || http::equals_ignoring_case(name, "baggage")) return true;
        }
    }
    return false;
}

bool is_plain_read(const request& original) {
    const http::request_head& head = original.head;
    return (head.method == "GET" || head.method == "HEAD") && !head.body.has_body && original.sign_in == 0;
}

bool is_replayed(const http::field& line) {
    using enum http::known;
    return line.id != set_cookie && line.id != x_request_id && line.id != age &&
           !http::starts_with_ignoring_case(line.name, "Seawall-");
}

void append_key_fields(std::string& key, const request& original,
                       const std::function<bool(std::string_view)>& is_ignored) {
    const auto by_name = [](const http::field* left, const http::field* right) {
        return std::ranges::lexicographical_compare(left->name, right->name, {}, http::to_lower, http::to_lower);
    };
    std::vector<const http::field*> kept;
    for (const http::field& line : original.head.fields) {
        // These two are part of the URL when a trusted proxy sent them, and are replaced otherwise.
        const bool names_url = line.id == http::known::x_forwarded_host || line.id == http::known::x_forwarded_proto;
        if (names_url ? original.from_trusted_proxy : !is_ignored(line.name)) {
            kept.insert(std::ranges::upper_bound(kept, &line, by_name), &line);
        }
    }

    for (const http::field* line : kept) {
        if (http::equals_ignoring_case(line->name, "baggage")) {
            append_baggage(key, line->value);
            continue;
        }
        key += '\n';
        for (const char letter : line->name) key += http::to_lower(letter);
        key.append(":").append(line->value);
    }
}

std::string same_get_key(const request& original, const config::route& on, std::uint64_t source_id) {
    const http::request_head& head = original.head;
    if (head.method != "GET" || !is_plain_read(original)) return {};

    // No part can hold a line break, so no two requests can run together into one key.
    std::string key =
        fmt::format("{}\n{}\n{}{}", source_id, original.site(), original.target.path(), original.target.query());
    append_key_fields(key, original, [&on](std::string_view name) { return is_harmless(name, on); });
    return key;
}

}  // namespace seawall::proxy
