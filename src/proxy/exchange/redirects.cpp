#include "proxy/exchange/redirects.hpp"

#include <algorithm>
#include <string_view>

#include "http/text.hpp"
#include "proxy/upstream/forwarding.hpp"

namespace seawall::proxy {
namespace {

// On whole segments. Every path is under an empty prefix.
bool is_under(std::string_view path, std::string_view prefix) {
    return path.starts_with(prefix) && (path.size() == prefix.size() ||
                                        std::string_view{"/?#"}.find(path[prefix.size()]) != std::string_view::npos);
}

bool is_same_server(std::string_view left, std::string_view right) {
    const auto without_usual_port = [](std::string_view authority) {
        return authority.ends_with(":80") || authority.ends_with(":443") ? http::host_of(authority) : authority;
    };
    return http::equals_ignoring_case(without_usual_port(left), without_usual_port(right));
}

// Any other scheme than the endpoint's or the caller's is a move to another server.
bool is_our_scheme(std::string_view scheme, const request& original, const config::endpoint& where) {
    const bool told_https =
        original.from_trusted_proxy && original.head.fields.only(http::known::x_forwarded_proto) == "https";
    if (http::equals_ignoring_case(scheme, "https:"))
        return where.secure || original.caller->caller().secure || told_https;
    return scheme.empty() || http::equals_ignoring_case(scheme, "http:");
}

bool leads_back(std::string_view path, const request& original, const answered_by& source) {
    http::request_head next;
    next.method = "GET";
    next.authority = original.head.authority;
    for (const http::field& line : original.head.fields) next.fields.add(line);
    http::target target;
    if (target.assign(path.substr(0, path.find('#')))) return false;
    const auto match = source.routes.routers[original.caller->caller().listener].find(next, target);
    if (!match) return false;
    const live_route& found = source.routes.routes[match->route];
    return &found.to == &source.via.to || (found.canary_side && &found.canary_side->to == &source.via.to);
}

std::optional<std::string> public_location(std::string_view url, const request& original, const answered_by& source) {
    std::string_view path = url;
    std::string_view origin;  // stays only if it is the caller's own
    bool names_endpoint = false;
    if (const std::size_t slashes = path.find("//");
        slashes != std::string_view::npos && slashes == path.find_first_of("/?#")) {
        const std::string_view scheme = path.substr(0, slashes);
        origin = path.substr(0, path.find_first_of("/?#", slashes + 2));
        path.remove_prefix(origin.size());
        const std::string_view authority = origin.substr(slashes + 2);
        if (!is_same_server(authority, original.head.authority)) {
            names_endpoint = is_same_server(authority, source.where.authority) ||
                             is_same_server(authority, forwarded_authority(original, source.to, source.where));
            // A substitute is reached only while the route's own dependency fails.
            if (!names_endpoint || !is_our_scheme(scheme, original, source.where) ||
                &source.to != &source.via.to.settings)
                return std::nullopt;
            origin = {};
        }
    } else if (!path.starts_with('/')) {
        return std::nullopt;
    }

    std::string prefix = stripped_prefix(original);
    const std::string_view base = source.where.base_path;
    const std::string_view outer =
        original.from_trusted_proxy ? original.head.fields.only("X-Forwarded-Prefix").value_or("") : "";
    // An application that heeds X-Forwarded-Prefix, or is told its public URL, has put the prefix there itself.
    const bool is_public = !prefix.empty() && (base.empty() || !is_under(path, base)) &&
                           (is_under(path, prefix) || is_under(path, std::string{outer} + prefix));
    if (is_public) {
        prefix.clear();
    } else if (is_under(path, base)) {
        path.remove_prefix(base.size());
    } else {
        return std::nullopt;
    }
    if (!names_endpoint && (is_public || (prefix.empty() && base.empty()))) return std::nullopt;

    std::string mapped = prefix.append(path);
    // A browser would take a second slash for the start of a host. It reads a backslash as one, and skips tabs.
    mapped.replace(0, std::min(mapped.find_first_not_of("/\\\t"), mapped.size()), "/");
    if (!is_public && !source.via.settings.strip_prefix && !leads_back(mapped, original, source)) return std::nullopt;
    return std::string{origin}.append(mapped);
}

// A browser would never send a cookie back to a path that it does not visit. The root covers every prefix.
std::optional<std::string> public_cookie(std::string_view cookie, const request& original, const answered_by& source) {
    std::string_view attributes = cookie;
    for (http::take_item(attributes, ';'); !attributes.empty();) {
        std::string_view value = http::take_item(attributes, ';');
        if (!http::equals_ignoring_case(http::take_item(value, '='), "Path") || value.size() < 2) continue;
        const auto moved = public_location(value, original, source);
        if (!moved || moved->find(';') != std::string::npos) return std::nullopt;
        return std::string{cookie}.replace(value.data() - cookie.data(), value.size(), *moved);
    }
    return std::nullopt;
}

}  // namespace

std::optional<std::string> as_seen_by_caller(const http::field& line, const request& original,
                                             const answered_by& source) {
    return (line.id == http::known::set_cookie ? public_cookie : public_location)(line.value, original, source);
}

}  // namespace seawall::proxy
