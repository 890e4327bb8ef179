#include "route/router.hpp"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "config/parse/text.hpp"
#include "http/text.hpp"
#include "route/cors.hpp"

namespace seawall::route {
namespace {

// Servers run a GET handler for HEAD, and some ignore a method's case, so neither may slip past a route.
bool allows(std::span<const std::string> methods, std::string_view method) {
    return methods.empty() || std::ranges::any_of(methods, [method](std::string_view listed) {
               return http::equals_ignoring_case(listed, method) ||
                      (listed == "GET" && http::equals_ignoring_case(method, "HEAD"));
           });
}

// Servers take the first line, the last, or all, and some ignore case. No such spelling may slip past a route.
bool has_value(const http::field_list& fields, const net::header& wanted) {
    return std::ranges::any_of(fields, [&wanted](const http::field& line) {
        if (!http::equals_ignoring_case(line.name, wanted.name)) return false;
        if (wanted.value == "*" || http::equals_ignoring_case(line.value, wanted.value)) return true;
        for (std::string_view list = line.value; !list.empty();) {
            if (http::equals_ignoring_case(http::take_item(list), wanted.value)) return true;
        }
        return false;
    });
}

// A preflight gives only the names of the headers to come, and leaves out those that any page may send.
bool may_come(const http::field_list& preflight, const net::header& wanted) {
    return announces_header(preflight, wanted.name) || has_value(preflight, wanted) ||
           http::has_token("Accept, Accept-Language, Content-Language, Content-Type, Cookie, Range", wanted.name);
}

// Valid until the thread's next call.
std::span<const http::segment> in_lower_case(std::span<const http::segment> path) {
    thread_local std::string letters;
    thread_local std::vector<http::segment> lowered;
    letters.clear();
    for (const http::segment& each : path) letters += each.name;
    std::ranges::transform(letters, letters.begin(), http::to_lower);
    lowered.clear();
    std::string_view rest = letters;
    for (const http::segment& each : path) {
        lowered.push_back({rest.substr(0, each.name.size()), each.end});
        rest.remove_prefix(each.name.size());
    }
    return lowered;
}

}  // namespace

void router::add(const config::route& route, std::size_t index) {
    exact_.add(route, index, false);
    lower_case_.add(route, index, true);
    has_auth_ |= route.auth != config::auth_mode::none;
    has_cors_ |= route.cors.has_value();
}

void router::tree::add(const config::route& route, std::size_t index, bool lower) {
    const auto grown = [](std::unique_ptr<node>& branch) {
        if (!branch) branch = std::make_unique<node>();
        return branch.get();
    };
    node* at = route.host.empty()
                   ? &any_host
                   : grown(route.host.starts_with('*') ? by_domain[route.host.substr(1)] : by_host[route.host]);
    for (const std::string& segment : route.segments)
        at = grown(segment == "*" ? at->any : at->named[lower ? config::lower_case(segment) : segment]);
    // Routes that match headers come first: the strictest, and then the one that matches most.
    // Routes that name GET come after those that name HEAD, and those that name no method come last.
    const auto rank = [](const leaf& entry) {
        const int laxness = -static_cast<int>(entry.auth);
        const auto headers = entry.by_headers != nullptr ? std::ssize(entry.by_headers->match_headers) : 0;
        return std::tuple{headers > 0 ? laxness : 1, -headers,
                          entry.methods.empty() ? 2 : std::ranges::count(entry.methods, "GET"), laxness};
    };
    const leaf added{route.methods, index, route.auth, route.match_headers.empty() ? nullptr : &route};
    at->leaves.insert(std::ranges::upper_bound(at->leaves, rank(added), {}, rank), added);
}

std::optional<router::match> router::find(const http::request_head& head, const http::target& target) const {
    return find({head.method, head.fields}, head.authority, target);
}

std::optional<router::match> router::find_for_preflight(const http::request_head& head,
                                                        const http::target& target) const {
    const auto method = has_cors_ ? preflight_method(head) : std::nullopt;
    return method ? find({*method, head.fields, true}, head.authority, target) : std::nullopt;
}

std::optional<router::match> router::find(const question& asked, std::string_view authority,
                                          const http::target& target) const {
    thread_local std::string host;
    if (!exact_.by_host.empty() || !exact_.by_domain.empty()) {
        host = http::host_of(authority);
        std::ranges::transform(host, host.begin(), http::to_lower);
    }
    const auto read_as = [&](std::span<const http::segment> path) -> std::optional<match> {
        const std::optional<match> found = exact_.find(host, asked, path);
        if (!has_auth_ || !found || found->auth == config::auth_mode::mandatory) return found;
        // Express, ASP.NET and others serve /Orders as /orders.
        const std::span<const http::segment> lowered = in_lower_case(path);
        for (auto other = lower_case_.find(host, asked, lowered); other;
             other = lower_case_.find(host, asked, lowered.first(other->depth - 1))) {
            if (other->auth > found->auth) return other;
            // An open route does not take this spelling, so it is no exception to a guarded one above it.
            if (other->depth <= found->depth + 1) break;
        }
        return found;
    };
    // The dependency may take any of the readings, so none may lead past a route that asks for a token.
    const auto strictness = [](const match& one) { return std::pair{one.auth, one.depth}; };
    std::optional<match> best = read_as(target.segments());
    // Every subset, since one separator more or fewer shifts what a `*` stands for.
    for (unsigned some = target.quirks(); some != 0; some = (some - 1) & target.quirks()) {
        const std::optional<match> other = read_as(target.segments_with(some));
        if (other && (!best || strictness(*other) > strictness(*best))) best = other;
    }
    return best;
}

std::optional<router::match> router::tree::find(std::string_view host, const question& asked,
                                                std::span<const http::segment> path) const {
    std::optional<match> found;
    if (!by_host.empty()) {
        if (const auto named = by_host.find(host); named != by_host.end())
            search(*named->second, asked, path, 0, found);
    }
    if (!by_domain.empty()) {
        constexpr std::size_t longest_domain = 253;
        const std::size_t first = host.size() > longest_domain ? host.size() - longest_domain : 1;
        for (std::size_t dot = host.find('.', first); dot != std::string_view::npos; dot = host.find('.', dot + 1)) {
            if (const auto named = by_domain.find(host.substr(dot)); named != by_domain.end())
                search(*named->second, asked, path, 0, found);
        }
    }
    search(any_host, asked, path, 0, found);
    return found;
}

bool router::fits(const leaf& entry, const question& asked) {
    if (!allows(entry.methods, asked.method)) return false;
    if (entry.by_headers == nullptr) return true;
    const config::route& route = *entry.by_headers;
    // Without the values it may be any of several routes, so one that lets the origin in speaks for them.
    if (asked.is_preflight && (!route.cors || allowed_origin(*route.cors, asked.fields).empty())) return false;
    return std::ranges::all_of(route.match_headers, [&asked](const net::header& wanted) {
        return asked.is_preflight ? may_come(asked.fields, wanted) : has_value(asked.fields, wanted);
    });
}

void router::search(const node& at, const question& asked, std::span<const http::segment> path, std::size_t depth,
                    std::optional<match>& best) {
    if (!best || depth > best->depth) {
        const auto first = std::ranges::find_if(at.leaves, [&](const leaf& entry) { return fits(entry, asked); });
        if (first != at.leaves.end())
            best = match{first->route, depth, depth == 0 ? 0 : path[depth - 1].end, first->auth};
    }
    if (depth == path.size()) return;
    if (const auto named = at.named.find(path[depth].name); named != at.named.end()) {
        search(*named->second, asked, path, depth + 1, best);
    }
    if (at.any) search(*at.any, asked, path, depth + 1, best);
}

}  // namespace seawall::route
