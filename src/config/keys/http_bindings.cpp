#include "config/keys/http_bindings.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include <boost/url/parse.hpp>
#include <boost/url/pct_string_view.hpp>
#include <fmt/core.h>

#include "config/keys/sockets.hpp"
#include "config/model/network.hpp"
#include "config/parse/text.hpp"

namespace seawall::config {
namespace {

bool is_made_of(std::string_view text, std::string_view marks) {
    return !text.empty() && std::ranges::all_of(text, [&](char letter) {
        return std::isalnum(static_cast<unsigned char>(letter)) != 0 || marks.find(letter) != std::string_view::npos;
    });
}

// RFC 9110, section 5.6.2.
bool is_token(std::string_view text) {
    return is_made_of(text, "!#$%&'*+-.^_`|~");
}

bool is_host(std::string_view text) {
    const bool numeric = text.find_first_not_of("0123456789.") == std::string_view::npos;
    if (numeric || text.find(':') != std::string_view::npos) return is_made_of(text, ".:") && parse_network(text);
    return is_made_of(text, "-._") && text.size() <= 253;
}

bool has_control_character(std::string_view text) {
    return std::ranges::any_of(text, [](unsigned char letter) { return std::iscntrl(letter) != 0 && letter != '\t'; });
}

// These frame a message or belong to one connection, so only the sidecar may write them.
bool is_managed_header(std::string_view name) {
    constexpr std::array<std::string_view, 9> managed{"connection", "content-length",    "expect",
                                                      "keep-alive", "proxy-connection",  "te",
                                                      "trailer",    "transfer-encoding", "upgrade"};
    return std::ranges::find(managed, lower_case(name)) != managed.end();
}

// What follows `source:`, if the text starts so.
std::optional<std::string> argument_of(std::string_view source, std::string_view text) {
    const std::size_t colon = text.find(':');
    if (colon == std::string_view::npos || lower_case(trimmed(text.substr(0, colon))) != source) return std::nullopt;
    return std::string{trimmed(text.substr(colon + 1))};
}

// Returns what is wrong, which never quotes the URL: it may hold a secret.
std::string_view read_endpoint(std::string_view text, endpoint& into) {
    for (const char* scheme : {"unix", "tcp+unix"}) {
        if (const auto path = argument_of(scheme, text)) {
            into.tcp = std::string_view{scheme} != "unix";
            into.authority = "localhost";
            const std::string_view fault = read_socket_path(*path, into.address);
            into.url = fmt::format("{}:{}", scheme, into.address.path);
            return fault;
        }
    }
    if (text.find("://") == std::string_view::npos)
        return "expected a URL that starts with its scheme: put http:// or https:// in front of the host";
    const auto url = boost::urls::parse_uri(text);
    if (!url || !url->has_authority()) {
        return "expected a URL such as http://127.0.0.1:9001/base, with spaces and non-ASCII text percent-encoded";
    }
    const std::string scheme = lower_case(std::string{url->scheme()});
    into.secure = scheme == "https" || scheme == "tls";
    into.tcp = scheme == "tcp" || scheme == "tls";
    if (!into.secure && !into.tcp && scheme != "http")
        return "the URL must start with http:// or https://, or else tcp://, tls://, unix: or tcp+unix:";
    if (into.tcp && (!url->has_port() || url->encoded_path().size() > 1 || url->has_query()))
        return "the URL of a TCP endpoint has a host and a port, and no path";
    if (url->has_userinfo()) return "the URL cannot hold credentials; set an Authorization header under `headers`";
    if (url->has_fragment()) return "the URL cannot have a fragment";

    into.authority = lower_case(std::string{url->encoded_host_and_port()});
    const auto address =
        net::parse_address(url->has_port() ? into.authority : into.authority + (into.secure ? ":443" : ":80"));
    if (!address || address->port == 0) return "the URL needs a host, and its port must be from 1 to 65535";
    if (!is_host(address->host)) return "the URL's host is neither a name nor an IP address";
    into.address = *address;
    into.base_path = std::string{url->encoded_path()};
    while (into.base_path.ends_with('/')) into.base_path.pop_back();
    into.url = scheme + "://" + net::to_string(into.address) + into.base_path;
    into.query = std::string{url->encoded_query()};
    // Two endpoints may differ only in their keys, and a key that is replaced must not live on under the old name.
    if (!into.query.empty()) into.url += fmt::format("#{:08x}", std::hash<std::string>{}(into.query) & 0xffffffffU);
    return {};
}

// Returns what is wrong. A prefix that no request could match is wrong.
std::string_view split_prefix(std::string_view prefix, std::vector<std::string>& segments) {
    if (prefix.find_first_of("?#;\\") != std::string_view::npos || has_control_character(prefix)) {
        return "a prefix is only a path, so it cannot hold `?`, `#`, `;`, a backslash or a control character";
    }
    while (!prefix.empty()) {
        const std::string_view written = prefix.substr(0, prefix.find('/'));
        prefix.remove_prefix(std::min(written.size() + 1, prefix.size()));
        if (written.empty()) continue;
        const auto encoded = boost::urls::make_pct_string_view(written);
        if (!encoded) return "a `%` must be followed by two hexadecimal digits; write %25 for the sign itself";
        const std::string& segment = segments.emplace_back(encoded->decode());
        if (segment == "." || segment == "..") return "a prefix cannot hold the segments `.` and `..`";
        if (written != "*" && segment.find('*') != std::string::npos) return "`*` stands only for one whole segment";
    }
    return {};
}

binding named_source(request_key& into, request_key::source kind, std::string_view prefix, std::string_view form) {
    return scalar(form, form, "", [&into, kind, prefix](const std::string& written, const input&) {
        into.name = argument_of(prefix, written).value_or("");
        if (!into.name.empty()) into.from = kind;
        return !into.name.empty();
    });
}

binding header_value(std::string& into) {
    return text(into).then([&into](const input& from) {
        into = std::string{trimmed(into)};
        if (has_control_character(into)) from.refuse("a header cannot hold a line break or another control character");
    });
}

}  // namespace

binding listen_address(net::address& into) {
    return scalar("address", "HOST:PORT (such as 127.0.0.1:8080 or \"[::1]:8080\")", literal(net::to_string(into)),
                  [&into](const std::string& written, const input&) {
                      const auto address = net::parse_address(lower_case(trimmed(written)));
                      if (!address || !is_host(address->host)) return false;
                      into = *address;
                      return true;
                  });
}

binding listen_address_or_path(net::address& into) {
    binding address = listen_address(into);
    address.accept = [&into, on_port = std::move(address.accept)](const input& from) {
        const auto path = argument_of("unix", from.text().value_or(""));
        if (!path) return on_port(from);
        if (const auto fault = read_socket_path(*path, into); !fault.empty()) from.refuse(std::string{fault});
        return true;
    };
    return address;
}

binding media_type(std::string& into) {
    return scalar("media type", "a media type without parameters (such as application/json or image/*)", "",
                  [&into](const std::string& written, const input&) {
                      into = lower_case(trimmed(written));
                      const std::size_t slash = into.find('/');
                      if (slash == std::string::npos || !is_made_of(into.substr(0, slash), "-")) return false;
                      return into.substr(slash + 1) == "*" || is_made_of(into.substr(slash + 1), "!#$&-^_.+");
                  });
}

std::optional<endpoint> endpoint_at(std::string_view url, bool may_have_query) {
    if (!may_have_query && url.find('?') != std::string_view::npos) return std::nullopt;
    endpoint parsed;
    return read_endpoint(url, parsed).empty() ? std::optional{parsed} : std::nullopt;
}

binding cidr(network& into) {
    return scalar("CIDR", "an IP address or a CIDR (such as 10.0.0.0/8)", "",
                  [&into](const std::string& written, const input&) {
                      const auto parsed = parse_network(trimmed(written));
                      if (parsed) into = *parsed;
                      return parsed.has_value();
                  });
}

binding endpoint_url(endpoint& into) {
    return scalar("URL", "a URL", "", [&into](const std::string& written, const input& from) {
        if (const auto fault = read_endpoint(trimmed(written), into); !fault.empty()) from.refuse(std::string{fault});
        return true;
    });
}

binding secret_url(std::string& into) {
    return scalar("URL", "a URL", "", [&into](const std::string& written, const input& from) {
        using boost::urls::scheme;
        into = std::string{trimmed(written)};
        const auto url = boost::urls::parse_uri(into);
        const bool is_web = url && (url->scheme_id() == scheme::http || url->scheme_id() == scheme::https);
        if (!is_web || url->encoded_host().empty() || (url->has_port() && url->port_number() == 0)) {
            from.refuse("expected an http:// or https:// URL, with spaces and non-ASCII text percent-encoded");
        }
        return true;
    });
}

binding host_name(std::string& into) {
    return scalar("host", "an ASCII host name or an IP address, without a port or a wildcard", "",
                  [&into](const std::string& written, const input&) {
                      into = lower_case(trimmed(written));
                      const bool bracketed = into.starts_with('[') && into.ends_with(']');
                      if (bracketed) return is_host(into.substr(1, into.size() - 2));
                      if (into.ends_with('.')) into.pop_back();
                      return is_host(into) && into.find(':') == std::string::npos;
                  });
}

binding path_prefix(std::string& into, std::vector<std::string>& segments) {
    return scalar("path", "a path that starts with `/`", "",
                  [&into, &segments](const std::string& written, const input& from) {
                      into = std::string{trimmed(written)};
                      if (!into.starts_with('/')) return false;
                      if (const auto fault = split_prefix(into, segments); !fault.empty())
                          from.refuse(std::string{fault});
                      return true;
                  });
}

binding method_name(std::string& into) {
    return scalar("method", "one HTTP method (such as GET)", "", [&into](const std::string& written, const input&) {
        into = upper_case(trimmed(written));
        return is_made_of(into, "-_");
    });
}

binding status_code(int& into, int least) {
    binding code = count(into, least, 599);
    code.shape.type = "status";
    code.shape.expected = "an HTTP status (such as 503)";
    return code;
}

binding secret_token(std::string& into) {
    return text(into).then([&into](const input& from) {
        into = std::string{trimmed(into)};
        const bool visible = std::ranges::all_of(into, [](char letter) { return letter > ' ' && letter <= '~'; });
        if (into.empty() || into.size() > 1024 || !visible) {
            from.refuse("a token is 1 to 1024 ASCII characters, with no spaces");
        }
    });
}

binding header_name(std::string& into) {
    return scalar("header name", "a header's name", "", [&into](const std::string& written, const input&) {
        into = std::string{trimmed(written)};
        return is_token(into);
    });
}

binding removable_header(std::string& into) {
    return header_name(into).then([&into](const input& from) {
        if (is_managed_header(into) || lower_case(into) == "host") from.refuse("Seawall manages this header itself");
    });
}

binding header_map(net::header_list& into) {
    std::string sample;
    return map(
        header_value(sample).shape, [&into] { into.clear(); },
        [&into](const input& entry) {
            if (!is_token(entry.key()))
                entry.refuse_key("a header's name cannot hold spaces, separators or non-ASCII text");
            if (is_managed_header(entry.key())) entry.refuse_key("Seawall manages this header itself");
            if (net::find_header(into, entry.key())) entry.refuse_key("this header is repeated in another letter case");
            into.push_back({.name = entry.key()});
            return header_value(into.back().value);
        });
}

binding header_source(std::string& name) {
    return scalar("`header:NAME`", "`header:NAME`", "", [&name](const std::string& written, const input&) {
        name = argument_of("header", written).value_or("");
        return is_token(name);
    });
}

binding caller_key(request_key& into) {
    using source = request_key::source;
    return either({
        word("global").by_default("`global`"),
        word("ip", [&into] { into.from = source::ip; }),
        header_source(into.name).then([&into](const input&) { into.from = source::header; }),
        named_source(into, source::query, "query", "`query:NAME`"),
        named_source(into, source::claim, "claim", "`claim:NAME`"),
    });
}

binding session_key(request_key& into) {
    using source = request_key::source;
    return either({
        word("ip", [&into] { into.from = source::ip; }),
        header_source(into.name).then([&into](const input&) { into.from = source::header; }),
        named_source(into, source::cookie, "cookie", "`cookie:NAME`").then([&into](const input& from) {
            if (!is_token(into.name)) from.refuse("a cookie's name has no spaces, `=`, `;` or other separators");
        }),
        named_source(into, source::query, "query", "`query:NAME`"),
        named_source(into, source::claim, "claim", "`claim:NAME`"),
    });
}

}  // namespace seawall::config
