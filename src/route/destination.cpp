#include "route/destination.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include <fmt/core.h>

#include "http/client/url.hpp"
#include "http/text.hpp"
#include "route/private_addresses.hpp"

namespace seawall::route {
namespace {

using pattern = config::destination_pattern;

problem not_allowed(std::string_view why) {
    return {.reason = ending::destination_refused, .detail = why};
}

std::span<const pattern> listed_as(pattern::form form, std::string_view name,
                                   const config::destination_settings& rules) {
    return std::ranges::equal_range(rules.allow, std::pair{form, name}, {}, &pattern::rank);
}

// A tunnel is taken to carry TLS.
bool takes_scheme_and_port(const pattern& entry, const config::endpoint& where) {
    const std::uint16_t port = where.address.port;
    if (where.secure || where.tcp ? !entry.https : !entry.http) return false;
    if (entry.first_port == 0) return (port == 80 && entry.http) || (port == 443 && entry.https);
    return port >= entry.first_port && port <= entry.last_port;
}

bool is_in_listed_network(const io::ip_address& ip, unsigned least_bits, const config::endpoint& where,
                          const config::destination_settings& rules) {
    return std::ranges::any_of(listed_as(pattern::form::network, "", rules), [&](const pattern& entry) {
        return entry.bits >= least_bits && ip.shares_prefix({entry.bytes}, entry.bits) &&
               takes_scheme_and_port(entry, where);
    });
}

bool is_listed(const std::optional<io::ip_address>& ip, const config::endpoint& where,
               const config::destination_settings& rules) {
    const auto has = [&](pattern::form form, std::string_view name) {
        return std::ranges::any_of(listed_as(form, name, rules),
                                   [&](const pattern& entry) { return takes_scheme_and_port(entry, where); });
    };
    if (has(pattern::form::any, "")) return true;
    if (ip) return is_in_listed_network(*ip, 0, where, rules);
    const std::string_view host = where.address.host;
    for (std::size_t dot = host.find('.'); dot != std::string_view::npos; dot = host.find('.', dot + 1)) {
        if (has(pattern::form::subdomains, host.substr(dot))) return true;
    }
    return has(pattern::form::name, host);
}

bool is_host_name(std::string_view host) {
    constexpr std::size_t longest = 253;
    return !host.empty() && host.size() <= longest && !host.starts_with('.') && !host.ends_with('.') &&
           host.find("..") == std::string_view::npos &&
           host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string_view::npos;
}

// Some resolvers read 2130706433, 0x7f.1 and 0177.0.0.1 as addresses.
bool ends_in_a_number(std::string_view host) {
    const std::string_view last = host.substr(host.rfind('.') + 1);
    return last.starts_with("0x") || last.find_first_not_of("0123456789") == std::string_view::npos;
}

result<destination, problem> judge_parsed(const std::optional<http::url>& url, bool is_tunnel,
                                          const config::destination_settings& rules) {
    constexpr problem malformed{.detail =
                                    "the destination must be a whole http:// or https:// URL, with an ASCII host"};
    if (!url || url->server.port == 0 || url->authority.find('%') != std::string::npos) return malformed;
    if (!url->credentials.empty())
        return problem{.detail = "the destination cannot hold credentials; send an Authorization header"};

    destination found{.where = {.address = url->server, .secure = url->secure, .tcp = is_tunnel},
                      .target = url->path + url->query};
    config::endpoint& where = found.where;
    std::string& host = where.address.host;
    std::ranges::transform(host, host.begin(), http::to_lower);
    if (host.ends_with('.')) host.pop_back();
    const std::optional<io::ip_address> ip = io::ip_address::parse(host);
    if (ip) {
        host = ip->text();
    } else if (url->authority.starts_with('[') || !is_host_name(host)) {
        return malformed;
    } else if (ends_in_a_number(host)) {
        return not_allowed("an IPv4 address must be four decimal numbers, with no leading zeros");
    }
    if (!is_listed(ip, where, rules)) {
        const bool usual_port = where.address.port == 80 || where.address.port == 443;
        return not_allowed(ip || usual_port ? "destinations.allow does not list this host, scheme and port"
                                            : "destinations.allow does not list this host, scheme and port; a name "
                                              "that is listed without a port allows only 80 and 443");
    }
    if (ip && !may_dial(*ip, where, rules))
        return not_allowed("the destination is not a public address, and destinations.allow does not list it");

    where.authority = net::to_string(where.address);
    where.url = fmt::format("{}://{}", is_tunnel ? "tcp" : where.secure ? "https" : "http", where.authority);
    if (!is_tunnel && where.address.port == (where.secure ? 443 : 80))
        where.authority.erase(where.authority.rfind(':'));
    return found;
}

}  // namespace

result<destination, problem> judge_destination(std::string_view url, const config::destination_settings& rules) {
    return judge_parsed(http::parse_url(url), false, rules);
}

result<destination, problem> read_destination(const http::request_head& head,
                                              const config::destination_settings& rules) {
    if (head.method == "CONNECT")
        return judge_parsed(http::parse_url(fmt::format("http://{}", head.authority)), true, rules);
    if (head.fields.has(destination_field)) {
        const std::optional<std::string_view> named = head.fields.only(destination_field);
        if (!named) return problem{.detail = "Seawall-Destination is repeated"};
        return judge_destination(*named, rules);
    }
    if (head.scheme.empty())
        return problem{.detail = "this route needs a URL, in Seawall-Destination or as a request to a proxy has it"};
    return judge_destination(fmt::format("{}://{}{}", head.scheme, head.authority, head.target), rules);
}

bool may_dial(const io::ip_address& ip, const config::endpoint& where, const config::destination_settings& rules) {
    const std::optional<private_range> range = private_range_of(ip);
    // Whoever lists 0.0.0.0/0 means the internet.
    return !range || (range->has_hosts && is_in_listed_network(ip, range->bits, where, rules));
}

}  // namespace seawall::route
