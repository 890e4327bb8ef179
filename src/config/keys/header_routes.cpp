#include "config/keys/header_routes.hpp"

#include <algorithm>
#include <set>
#include <string_view>

#include <fmt/format.h>

#include "config/model/credentials.hpp"
#include "config/parse/text.hpp"

namespace seawall::config {
namespace {

bool covers_host(std::string_view wide, std::string_view narrow) {
    return wide.empty() || wide == narrow || (wide.starts_with('*') && narrow.ends_with(wide.substr(1)));
}

bool takes_method(const route& on, const std::string& method) {
    return on.methods.empty() || std::ranges::count(on.methods, method) > 0 ||
           (method == "HEAD" && std::ranges::count(on.methods, "GET") > 0);
}

// Whether `first`, by the length of its prefix, could take a request that `second` matches too.
bool may_take_from(const route& first, const route& second) {
    if (first.listener != second.listener || first.segments.size() < second.segments.size()) return false;
    if (!covers_host(first.host, second.host) && !covers_host(second.host, first.host)) return false;
    // Of two prefixes of one length, the one with the more exact host wins.
    if (first.segments.size() == second.segments.size() && !covers_host(second.host, first.host)) return false;
    for (std::size_t index = 0; index < second.segments.size(); ++index) {
        const std::string& mine = first.segments[index];
        const std::string& theirs = second.segments[index];
        // Many servers ignore the case of a path.
        if (lower_case(mine) != lower_case(theirs) && mine != "*" && theirs != "*") return false;
    }
    const auto shares_a_method = [](const route& one, const route& other) {
        return std::ranges::any_of(one.methods, [&](const std::string& each) { return takes_method(other, each); });
    };
    return first.methods.empty() || shares_a_method(first, second) || shares_a_method(second, first);
}

// Whether `wide` matches every request that `narrow` does.
bool covers_route(const route& wide, const route& narrow) {
    if (!wide.match_headers.empty() || wide.listener != narrow.listener || !covers_host(wide.host, narrow.host) ||
        wide.segments.size() > narrow.segments.size())
        return false;
    for (std::size_t index = 0; index < wide.segments.size(); ++index) {
        if (wide.segments[index] != "*" && wide.segments[index] != narrow.segments[index]) return false;
    }
    if (narrow.methods.empty()) return wide.methods.empty();
    return std::ranges::all_of(narrow.methods, [&](const std::string& each) { return takes_method(wide, each); });
}

// For two routes of which `chosen` may take requests from `guarded`.
bool is_way_round(const policy& loaded, const route& chosen, const route& guarded) {
    if (guarded.auth <= chosen.auth) return false;
    // Between these, the router lets the stricter one win.
    if (!guarded.match_headers.empty() && guarded.host == chosen.host && guarded.segments == chosen.segments)
        return false;
    // Without the header, a longer prefix or a more exact host may take those requests all the same.
    return std::ranges::none_of(loaded.routes, [&](const route& between) {
        const bool comes_first = between.segments.size() == guarded.segments.size()
                                     ? !covers_host(between.host, guarded.host)
                                     : between.segments.size() > guarded.segments.size();
        return comes_first && covers_route(between, chosen);
    });
}

void note_variation(route& varying, const net::header_list& matched) {
    for (const net::header& line : matched) {
        const auto is_it = [&line](const std::string& name) { return lower_case(name) == lower_case(line.name); };
        if (std::ranges::none_of(varying.varies_by, is_it)) varying.varies_by.push_back(line.name);
    }
}

}  // namespace

std::string header_match_key(const route& of) {
    std::set<std::string> lines;
    for (const net::header& line : of.match_headers)
        lines.insert(lower_case(fmt::format("\n{}:{}", line.name, line.value)));
    return fmt::format("{}", fmt::join(lines, ""));
}

std::string header_match_label(const route& of, const std::string& path, const report& found) {
    std::string label;
    for (const net::header& line : of.match_headers) {
        const bool is_secret = is_credential(line.name) ||
                               found.from_environment.contains(fmt::format("{}.match_headers.{}", path, line.name));
        label += is_secret || line.value == "*" ? fmt::format(" [{}]", line.name)
                                                : fmt::format(" [{}: {}]", line.name, printable(line.value));
    }
    return label;
}

void check_header_routes(policy& loaded, report& found) {
    for (std::size_t index = 0; index < loaded.routes.size(); ++index) {
        const route& chosen = loaded.routes[index];
        if (chosen.match_headers.empty()) continue;
        const std::string auth = fmt::format("routes[{}].auth", index);
        for (route& other : loaded.routes) {
            if (!may_take_from(chosen, other)) continue;
            note_variation(other, chosen.match_headers);
            if (found.positions.contains(auth) || !is_way_round(loaded, chosen, other)) continue;
            found.add(auth, fmt::format("any caller can send this header, and so get round the `auth` of routes[{}]; "
                                        "write the same `auth` here, or `auth: none` if that is meant",
                                        &other - loaded.routes.data()));
        }
    }
}

}  // namespace seawall::config
