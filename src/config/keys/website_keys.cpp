#include "config/keys/website_keys.hpp"

#include <algorithm>
#include <memory>

#include <boost/url/parse.hpp>
#include <fmt/core.h>

#include "config/keys/http_bindings.hpp"
#include "config/keys/keys.hpp"
#include "config/model/network.hpp"
#include "config/parse/text.hpp"

namespace seawall::config {
namespace {

bool is_domain(std::string_view text) {
    return !text.empty() && text.size() <= 251 && !text.starts_with('.') && !parse_network(text) &&
           text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-._") == std::string_view::npos;
}

bool redirects_nowhere(const static_response& answer, const header_edits& edits) {
    const auto is_location = [](const net::header& line) { return lower_case(line.name) == "location"; };
    const int status = answer.status;
    return ((status >= 301 && status <= 303) || status == 307 || status == 308) &&
           std::ranges::none_of(answer.headers, is_location) && std::ranges::none_of(edits.set, is_location);
}

// Leaves it as a browser would send it. Returns what is wrong.
std::string_view normalise_origin(std::string& origin) {
    if (origin == "*" || origin == "null") return {};
    const auto url = boost::urls::parse_uri(origin);
    if (!url || url->encoded_host().empty() || url->has_userinfo() || url->has_query() || url->has_fragment() ||
        url->encoded_path().size() > 1 || (url->has_port() && url->port_number() == 0)) {
        return "an origin is a scheme, a host and perhaps a port, such as https://app.example.com, with no path";
    }
    const std::string scheme{url->scheme()};
    const std::string host{url->encoded_host()};
    if (host.find('*') != std::string::npos) {
        if (!host.starts_with("*.") || !is_domain(std::string_view{host}.substr(2)))
            return "`*` stands only for the start of a host, as in https://*.example.com";
        if (host.find('.', 2) == std::string::npos && host != "*.localhost")
            return "this would allow a whole top-level domain";
    }
    const unsigned port = url->port_number();
    const bool is_usual = port == 0 || (scheme == "https" && port == 443) || (scheme == "http" && port == 80);
    origin = is_usual ? fmt::format("{}://{}", scheme, host) : fmt::format("{}://{}:{}", scheme, host, port);
    return {};
}

binding origin_pattern(std::string& into) {
    return scalar("origin", "an origin (such as https://app.example.com), or \"*\" or \"null\" in quotes", "",
                  [&into](const std::string& written, const input& from) {
                      into = lower_case(trimmed(written));
                      if (const auto fault = normalise_origin(into); !fault.empty()) from.refuse(std::string{fault});
                      return true;
                  });
}

void check_cors(const input& from, const cors_settings& given) {
    const std::string origins = from.path_of("origins");
    if (given.origins.empty() && from.has("origins")) from.found().add(origins, "lists no origin");
    if (!given.credentials) return;
    if (std::ranges::count(given.origins, "*") + std::ranges::count(given.origins, "null") > 0) {
        from.found().add(from.path_of("credentials"),
                         "cannot go with the origin `*` or `null`, since any site could then act as its visitor");
    }
}

void check_response_header(const route& checked, const std::string& name, const std::string& path, report& found) {
    const std::string lower = lower_case(name);
    if (lower == "content-encoding" || lower == "content-range")
        found.add(path, fmt::format("{} says how to read the body, which Seawall never changes", quote(name)));
    if (checked.cors && lower.starts_with("access-control-"))
        found.add(path, fmt::format("the route's `cors` writes {}", quote(name)));
}

}  // namespace

binding error_page_keys(page_settings& into) {
    return either(
        {word("true").by_default("`true`"), word("false", [&into] { into.enabled = false; }), file_path(into.file)});
}

binding own_error_page_keys(std::optional<page_settings>& into) {
    const auto given = std::make_shared<page_settings>();
    return error_page_keys(*given)
        .then([&into, given](const input&) { into = *given; })
        .by_default("the top-level one");
}

binding cors_keys(std::optional<cors_settings>& into) {
    const auto given = std::make_shared<cors_settings>();
    return section({
                       {"origins", list_of(given->origins, origin_pattern),
                        "The allowed origins, such as `https://*.example.com`.", required},
                       {"credentials", flag(given->credentials), "Allows those origins to send the visitor's cookies."},
                       {"headers", list_of(given->headers.emplace(), header_name).by_default("any"),
                        "The allowed request headers."},
                       {"expose", list_of(given->expose, header_name),
                        "The response headers that pages may read, besides Seawall's own."},
                       {"max_age", delay(given->max_age), "How long a browser may cache a preflight response."},
                   })
        .then([&into, given](const input& from) {
            check_cors(from, *given);
            into = *given;
            if (!from.has("headers")) into->headers.reset();
        });
}

binding response_header_keys(header_edits& into) {
    return section({
        {"set", header_map(into.set), "Headers to set, replacing any with the same name."},
        {"remove", list_of(into.remove, removable_header), "Headers to remove."},
    });
}

binding fixed_answer_keys(std::optional<static_response>& into) {
    const auto given = std::make_shared<static_response>();
    return response_keys(*given).then([&into, given](const input&) { into = *given; });
}

binding host_pattern(std::string& into) {
    binding host = host_name(into);
    host.shape.expected = "an ASCII host name, `*.` and a domain, or an IP address, without a port";
    host.accept = [&into, exact = std::move(host.accept)](const input& from) {
        const std::string written = lower_case(trimmed(from.text().value_or("")));
        if (!written.starts_with("*.")) return exact(from);
        into = written;
        if (into.ends_with('.')) into.pop_back();
        return into.size() > 2 && is_domain(std::string_view{into}.substr(2));
    };
    return host;
}

binding matched_headers(net::header_list& into) {
    return header_map(into).then([&into](const input& from) {
        if (into.empty()) from.refuse("lists no header; leave the key out to match any request");
        for (const net::header& line : into) {
            const std::string name = lower_case(line.name);
            const std::string path = from.path_of(line.name);
            if (name == "host") from.found().add(path, "use the route's `host` to match a host");
            if (line.value.empty() && !from.found().unread.contains(path))
                from.found().add(path, "needs a value, or \"*\" for any");
        }
    });
}

void check_website_keys(const policy& loaded, const route& checked, const std::string& path, report& found) {
    for (const net::header& line : checked.response_headers.set)
        check_response_header(checked, line.name, path + ".response_headers.set", found);
    for (const std::string& name : checked.response_headers.remove)
        check_response_header(checked, name, path + ".response_headers.remove", found);
    if (checked.show_quota && !found.positions.contains(path + ".limits"))
        found.add(path + ".show_quota", "the route has no `limits`, so there is no quota to show");
    if (!checked.respond) return;
    if (redirects_nowhere(*checked.respond, checked.response_headers))
        found.add(path + ".respond.status", "a redirect needs a `Location` in `headers`");
    for (const std::string& name : checked.limits) {
        const limit* quota = find_named(loaded.limits, name);
        if (quota == nullptr || quota->overflow.empty()) continue;
        found.add(
            path + ".limits",
            fmt::format("the limit {} overflows to a queue, but a route with `respond` forwards nothing", quote(name)));
    }
}

}  // namespace seawall::config
