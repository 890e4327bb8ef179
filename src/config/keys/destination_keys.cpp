#include "config/keys/destination_keys.hpp"

#include <algorithm>
#include <memory>

#include <fmt/core.h>

#include "config/model/network.hpp"
#include "config/parse/text.hpp"
#include "config/parse/values.hpp"

namespace seawall::config {
namespace {

constexpr std::uint16_t highest_port = 65535;

bool read_pattern_ports(std::string_view text, destination_pattern& into) {
    if (text == "*") text = "1-65535";
    const std::size_t dash = text.find('-');
    const auto first = parse_count(text.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : parse_count(text.substr(dash + 1));
    if (!first || !last || *first < 1 || *last < *first || *last > highest_port) return false;
    into.first_port = static_cast<std::uint16_t>(*first);
    into.last_port = static_cast<std::uint16_t>(*last);
    return true;
}

// These two return what is wrong.
std::string_view read_pattern_host(std::string_view host, destination_pattern& into) {
    using form = destination_pattern::form;
    if (const auto range = parse_network(host)) {
        into.is = form::network;
        into.bytes = range->bytes;
        into.bits = range->bits;
        if (into.first_port == 0) read_pattern_ports("*", into);
        return {};
    }
    if (host == "*") {
        into.is = form::any;
        return {};
    }
    if (host.ends_with('.')) host.remove_suffix(1);
    if (host.starts_with("*.")) into.is = form::subdomains;
    into.name = host.substr(into.is == form::subdomains ? 1 : 0);
    if (into.name.find('*') != std::string::npos || host.starts_with('.'))
        return "a wildcard is `*` alone, or `*.` in front of a domain";
    if (host.substr(host.rfind('.') + 1).find_first_not_of("0123456789/") == std::string_view::npos)
        return "expected a host, an IP address or a CIDR";
    if (host.find('/') != std::string_view::npos) return "a destination is allowed as a whole, so it has no path";
    if (into.name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string::npos ||
        into.name.find("..") != std::string::npos)
        return "a host is made of ASCII letters, digits, `-`, `_` and single dots";
    return {};
}

std::string_view read_pattern(std::string_view text, destination_pattern& into) {
    if (const std::size_t end = text.find("://"); end != std::string_view::npos) {
        into.http = text.substr(0, end) == "http";
        into.https = text.substr(0, end) == "https";
        if (!into.http && !into.https) return "the scheme must be http:// or https://";
        text.remove_prefix(end + 3);
    }
    if (text.ends_with('/')) text.remove_suffix(1);
    // IPv6 needs brackets to have a port.
    const std::size_t colon = text.rfind(':');
    if (colon != std::string_view::npos && (colon == text.find(':') || text[colon - 1] == ']')) {
        if (!read_pattern_ports(text.substr(colon + 1), into))
            return "a port is from 1 to 65535, a range such as 8000-8999, or `*`, and nothing follows it";
        text = text.substr(0, colon);
    }
    if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
    return read_pattern_host(text, into);
}

binding pattern_binding(destination_pattern& into) {
    return scalar("pattern", "a host or a pattern (such as api.example.com, \"*.example.com\" or 10.0.0.0/8)", "",
                  [&into](const std::string& written, const input& from) {
                      const std::string_view fault = read_pattern(lower_case(trimmed(written)), into);
                      if (!fault.empty()) from.refuse(std::string{fault});
                      return true;
                  });
}

bool has_destinations(const policy& loaded, std::string_view name) {
    const dependency* named = find_named(loaded.dependencies, name);
    return named != nullptr && named->destinations;
}

void check_destination_route(const policy& loaded, const route& checked, const std::string& path, report& found) {
    const bool outward = has_destinations(loaded, checked.to);
    const auto check_queue = [&](const std::string& name, const std::string& place) {
        const queue_settings* queue = find_named(loaded.queues, name);
        if (queue == nullptr || outward == has_destinations(loaded, queue->to)) return;
        const std::string_view mismatch = outward ? "has no `destinations`, and this route's requests each name one"
                                                  : "delivers to `destinations`, and this route's requests name none";
        found.add(place, fmt::format("the queue {} {}", quote(name), mismatch));
    };
    for (std::size_t index = 0; index < checked.fallbacks.size(); ++index) {
        const auto& action = checked.fallbacks[index].action;
        const std::string place = fmt::format("{}.fallback[{}]", path, index);
        if (const auto* later = std::get_if<queue_fallback>(&action)) check_queue(later->name, place);
        const auto* other = std::get_if<dependency_fallback>(&action);
        if (other != nullptr && has_destinations(loaded, other->to))
            found.add(place + ".to", "a fallback needs endpoints of its own, so it cannot have `destinations`");
    }
    for (const std::string& name : checked.limits) {
        if (const limit* quota = find_named(loaded.limits, name)) check_queue(quota->overflow, path + ".limits");
    }
    if (checked.canary && (outward || has_destinations(loaded, checked.canary->to)))
        found.add(path + ".canary",
                  "a canary compares two versions of one service, so neither can have `destinations`");
    if (outward && checked.retry && checked.retry->enabled == on && checked.retry->budget) {
        found.add(path + ".retry",
                  "one dead host would use up the route's retry budget; write `retry` on the dependency, where each "
                  "host has its own");
    }
}

}  // namespace

binding destination_keys(std::optional<destination_settings>& into) {
    const auto given = std::make_shared<destination_settings>();
    binding allow = list_of(given->allow, pattern_binding).then([given](const input& from) {
        if (given->allow.empty()) from.refuse("needs a host or a pattern, or a list of them");
        std::ranges::sort(given->allow, {}, &destination_pattern::rank);
    });
    return section(
               {{"allow", std::move(allow),
                 "The allowed hosts, as `[SCHEME://]HOST[:PORT]`. A private address is allowed only if it is listed.",
                 required}})
        .then([&into, given](const input&) { into = *given; });
}

void check_destinations(policy& loaded, report& found) {
    for (dependency& each : loaded.dependencies) {
        const std::string home = fmt::format("dependencies.{}.", each.name);
        if (has_destinations(loaded, each.quarantine.to))
            found.add(
                home + "quarantine",
                "an isolation or last-resort dependency needs its own endpoints, so it cannot have `destinations`");
        if (!each.destinations) continue;
        // A third party has no business with our callers' addresses.
        if (!found.positions.contains(home + "forwarded")) each.forwarded = false;
        for (const char* name : {"endpoints", "discover", "run", "health", "balance", "eject", "slow_start", "quorum",
                                 "host", "tls.server_name"}) {
            if (!found.positions.contains(home + name)) continue;
            found.add(home + name,
                      fmt::format("`{}` cannot go with `destinations`, where each request names its one host", name));
        }
    }
    for (std::size_t index = 0; index < loaded.routes.size(); ++index)
        check_destination_route(loaded, loaded.routes[index], fmt::format("routes[{}]", index), found);
    for (const queue_settings& each : loaded.queues) {
        if (!has_destinations(loaded, each.quarantine)) continue;
        found.add(fmt::format("queues.{}.quarantine", each.name),
                  "an isolation or last-resort dependency needs its own endpoints, so it cannot have `destinations`");
    }
}

}  // namespace seawall::config
