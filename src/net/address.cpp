#include "net/address.hpp"

#include <boost/url/authority_view.hpp>

namespace seawall::net {

std::optional<address> parse_address(std::string_view text) {
    const auto parsed = boost::urls::parse_authority(text);
    if (!parsed || parsed->has_userinfo() || parsed->encoded_host().empty()) return std::nullopt;
    // Boost.URL does not report a port that is out of range.
    if (std::to_string(parsed->port_number()) != parsed->port()) return std::nullopt;
    return address{parsed->host_address(), parsed->port_number()};
}

std::string to_string(const address& where) {
    if (!where.path.empty()) return "unix:" + where.path;
    const bool ipv6 = where.host.find(':') != std::string::npos;
    return (ipv6 ? "[" + where.host + "]" : where.host) + ":" + std::to_string(where.port);
}

}  // namespace seawall::net
