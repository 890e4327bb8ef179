#include "config/keys/plain_tcp.hpp"

#include <algorithm>
#include <initializer_list>

#include <fmt/core.h>

#include "config/parse/text.hpp"

namespace seawall::config {
namespace {

bool is_tcp(const policy& loaded, std::string_view name) {
    const dependency* named = find_named(loaded.dependencies, name);
    return named != nullptr && named->tcp;
}

void refuse_http_keys(const std::string& home, std::initializer_list<const char*> keys, report& found) {
    for (const char* name : keys) {
        const std::string path = fmt::format("{}.{}", home, name);
        if (found.positions.contains(path))
            found.add(path, fmt::format("`{}` is for HTTP, and this is plain TCP", name));
    }
}

bool needs_request(const request_key& key) {
    return key.from != request_key::source::global && key.from != request_key::source::ip;
}

bool is_for_http(const limit& quota) {
    return needs_request(quota.key) || quota.respond || !quota.overflow.empty() || !quota.challenge.empty() ||
           quota.applies_to != audience::all || quota.when || quota.unless;
}

void check_fallback_protocols(const policy& loaded, const route& checked, const std::string& path, report& found) {
    const bool tcp = is_tcp(loaded, checked.to);
    for (std::size_t index = 0; index < checked.fallbacks.size(); ++index) {
        const fallback& choice = checked.fallbacks[index];
        const auto* other = std::get_if<dependency_fallback>(&choice.action);
        const bool leads_to_tcp = other != nullptr && is_tcp(loaded, other->to);
        const std::string place = fmt::format("{}.fallback[{}]", path, index);
        if (tcp && (!leads_to_tcp || choice.when.value))
            found.add(place, "plain TCP can fall back only `to` another TCP dependency, and only by `reason`");
        if (!tcp && leads_to_tcp) found.add(place, "an HTTP route cannot fall back to a TCP dependency");
    }
}

void check_tcp_route(const policy& loaded, const route& checked, const std::string& path, report& found) {
    refuse_http_keys(path,
                     {"prefix", "host", "methods", "strip_prefix", "max_body", "idempotent", "cache", "collapse",
                      "auth", "priorities", "retry.statuses", "failure_statuses", "match_headers", "cors",
                      "response_headers", "error_page", "show_quota"},
                     found);
    if (!checked.cost.header.empty()) found.add(path + ".cost", "plain TCP has no header to read a cost from");
    if (needs_request(checked.share_by)) found.add(path + ".share_by", "plain TCP tells callers apart only by `ip`");
    for (const std::string& name : checked.limits) {
        const limit* quota = find_named(loaded.limits, name);
        if (quota == nullptr || !is_for_http(*quota)) continue;
        found.add(path + ".limits",
                  fmt::format("the limit {} is for HTTP: on plain TCP its key is `global` or `ip`, and it has no "
                              "`respond`, `overflow`, `challenge`, `applies_to`, `when` or `unless`",
                              quote(name)));
    }
}

}  // namespace

void check_tcp_dependencies(policy& loaded, report& found) {
    for (dependency& each : loaded.dependencies) {
        each.tcp = std::ranges::any_of(each.endpoints, &endpoint::tcp) || (each.discover && each.discover->finds_tcp());
        if (!each.tcp) continue;
        const std::string home = "dependencies." + each.name;
        if (std::ranges::any_of(each.endpoints, [](const endpoint& one) { return !one.tcp && !one.url.empty(); }))
            found.add(home + ".endpoints", "the endpoints of a dependency are all HTTP or all TCP");
        if (each.discover && !each.discover->finds_tcp())
            found.add(home + ".discover", "needs `scheme: tcp` or `tls`, like the `endpoints`");
        if (needs_request(each.hash_by))
            found.add(home + ".balance.hash", "plain TCP tells callers apart only by `ip`");
        if (each.health && !each.health->path.empty())
            found.add(home + ".health.path", "a check of plain TCP only connects, so it has no `path`");
        refuse_http_keys(home,
                         {"host", "forwarded", "headers", "idempotency_key", "unprocessed", "max_response", "valid",
                          "protocol", "hedge", "quorum", "retry.statuses", "failure_statuses", "timeout.body",
                          "connections.max_age", "faults.wrong_results", "timeout.first_event", "cool_down"},
                         found);
    }
    for (const queue_settings& each : loaded.queues) {
        if (is_tcp(loaded, each.to) || is_tcp(loaded, each.quarantine))
            found.add("queues." + each.name, "a queue delivers HTTP requests, so it cannot use a TCP dependency");
    }
}

void check_route_protocol(policy& loaded, route& checked, const std::string& path, report& found) {
    check_fallback_protocols(loaded, checked, path, found);
    if (!is_tcp(loaded, checked.to)) {
        // Without a sound `to` and its endpoints, there is no telling whether it needs one.
        const dependency* target = find_named(loaded.dependencies, checked.to);
        const bool known = target == nullptr ? !checked.queue.empty() || checked.respond.has_value()
                                             : target->endpoints.empty() || !target->endpoints.front().url.empty();
        if (known && checked.prefix.empty()) found.add(path + ".prefix", "`prefix` is required");
        return;
    }
    check_tcp_route(loaded, checked, path, found);
    checked.prefix = "/";
    checked.idempotent = false;
    const auto entrance = std::ranges::find(loaded.listeners, checked.listener, &listener::name);
    if (entrance == loaded.listeners.end()) return;
    entrance->tcp = true;
    if (checked.name.empty()) checked.name = "TCP " + entrance->name;
    if (loaded.listeners.size() == 1 ? loaded.routes.size() > 1
                                     : std::ranges::count(loaded.routes, checked.listener, &route::listener) > 1) {
        found.add(path, "a TCP route takes every connection, so it needs a listener of its own");
    }
}

}  // namespace seawall::config
