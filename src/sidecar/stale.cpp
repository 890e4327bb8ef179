#include "sidecar/stale.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <vector>

#include <fmt/core.h>

#include "http/text.hpp"

namespace seawall::sidecar {
namespace {

// All that tells a dependency where a request comes from.
std::string addresses_of(const request& original) {
    std::string addresses = original.caller->caller().ip_text;
    append_telling_fields(addresses, original, [](std::string_view name) {
        return !http::has_token("Forwarded, X-Forwarded-For, X-Real-IP", name);
    });
    return addresses;
}

}  // namespace

bool is_harmless(std::string_view name) {
    static constexpr auto harmless = std::to_array<std::string_view>({
        "User-Agent",
        "X-Request-Id",
        "X-Correlation-Id",
        "traceparent",
        "tracestate",
        "b3",
        "X-Amzn-Trace-Id",
        "Via",
        "Forwarded",
        "X-Forwarded-For",
        "X-Real-IP",
        "Seawall-Attempt",
        "Seawall-Timeout-Ms",
        "grpc-timeout",
    });
    return http::starts_with_ignoring_case(name, "X-B3-") ||
           std::ranges::any_of(harmless,
                               [name](std::string_view listed) { return http::equals_ignoring_case(name, listed); });
}

bool varies_beyond_key(const http::field_list& fields) {
    for (const http::field& line : fields) {
        if (!http::equals_ignoring_case(line.name, "Vary")) continue;
        for (std::string_view list = line.value; !list.empty();) {
            const std::string_view name = http::take_item(list);
            if (name == "*" || is_harmless(name)) return true;
        }
    }
    return false;
}

bool is_replayed(const http::field& line) {
    using enum http::known;
    return line.id != set_cookie && line.id != x_request_id && line.id != age &&
           !http::starts_with_ignoring_case(line.name, "Seawall-");
}

void append_telling_fields(std::string& key, const request& original,
                           const std::function<bool(std::string_view)>& is_ignored) {
    const auto by_name = [](const http::field* left, const http::field* right) {
        return std::ranges::lexicographical_compare(left->name, right->name, {}, http::to_lower, http::to_lower);
    };
    std::vector<const http::field*> telling;
    for (const http::field& line : original.head.fields) {
        // These two are part of the URL when a trusted proxy sent them, and are replaced otherwise.
        const bool names_url = line.id == http::known::x_forwarded_host || line.id == http::known::x_forwarded_proto;
        if (names_url ? original.from_trusted_proxy : !is_ignored(line.name)) {
            telling.insert(std::ranges::upper_bound(telling, &line, by_name), &line);
        }
    }

    for (const http::field* line : telling) {
        key += '\n';
        for (const char letter : line->name) key += http::to_lower(letter);
        key.append(":").append(line->value);
    }
}

std::string same_get_key(const request& original, const config::route& route) {
    const http::request_head& head = original.head;
    if (head.method != "GET" || head.body.has_body) return {};

    // No part can hold a line break, so no two requests can run together into one key.
    std::string key = fmt::format("{}\n{}\n{}\n{}{}", route.name, route.to, head.authority, original.target.path(),
                                  original.target.query());
    append_telling_fields(key, original, is_harmless);
    return key;
}

std::shared_ptr<stored_response> note_answer(stale_store& store, const request& original, const route& via,
                                             const http::response_head& head, instant now) {
    const bool good = head.status / 100 == 2;
    const bool gone = head.status == 401 || head.status == 403 || head.status == 404 || head.status == 410;
    std::string key = good || gone ? same_get_key(original, via.settings) : std::string{};
    // An inner sidecar's stand-in is neither a good answer nor a reason to drop one.
    if (key.empty() || head.fields.only("Seawall-Fallback")) return nullptr;

    const bool no_store = head.fields.lists(http::known::cache_control, "no-store") ||
                          original.head.fields.lists(http::known::cache_control, "no-store");
    if (gone || (no_store && !via.keeps_no_store) || head.body.length > stale_store::max_body ||
        varies_beyond_key(head.fields)) {
        store.forget(key);
        return nullptr;
    }
    auto entry = std::make_shared<stored_response>();
    entry->key = std::move(key);
    entry->received = now;
    entry->no_store = no_store;
    if (head.fields.lists(http::known::cache_control, "private") &&
        !original.head.fields.has(http::known::authorization)) {
        entry->only_for = addresses_of(original);
    }
    entry->status = head.status;
    entry->age = http::parse_number(head.fields.only(http::known::age).value_or("")).value_or(0);
    for (const http::field& line : head.fields) {
        if (is_replayed(line)) entry->fields.push_back({std::string{line.name}, std::string{line.value}});
    }
    if (!head.fields.has(http::known::date)) entry->fields.push_back({"Date", std::string{http::current_date()}});
    return entry;
}

std::shared_ptr<const stored_response> find_stale(stale_store& store, const request& original, const route& via,
                                                  const config::stale_fallback& rule, instant now) {
    auto stored = store.find(same_get_key(original, via.settings));
    if (!stored || now - stored->received > rule.max_age || (stored->no_store && !rule.force)) return nullptr;
    return stored->only_for.empty() || stored->only_for == addresses_of(original) ? stored : nullptr;
}

void write_stale(http::server_stream& caller, const stored_response& stored, unsigned failed_status, instant now) {
    // Another worker may have stored it a moment after this one read the clock.
    const auto resident = std::chrono::floor<std::chrono::seconds>(std::max(now - stored.received, duration{}));
    for (const net::header& line : stored.fields) caller.add_field(line.name, line.value);
    caller.add_field("Age", http::digits{stored.age + resident.count()});
    caller.add_field("Cache-Status", failed_status == 0
                                         ? "seawall; hit"
                                         : fmt::format("seawall; fwd=stale; fwd-status={}", failed_status));
    write_whole_body(caller, stored.body);
}

}  // namespace seawall::sidecar
