#include "net/address.hpp"

#include <boost/url/authority_view.hpp>

namespace seawall::net {

std::optional<address> parse_address(std::string_view text) {
    const auto parsed = boost::urls::parse_authority(text);
    // Boost.URL 1.81 gives up on a name that begins like an IPv4 address, such as 1.2.3.4.example.com.
    if (!parsed && !text.empty() && text.front() >= '0' && text.front() <= '9') {
        std::optional<address> named = parse_address(std::string{"x"}.append(text));
        if (named) named->host.erase(0, 1);
        return named;
    }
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
