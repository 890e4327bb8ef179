// A host and a port, as written in flags and URLs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace seawall::net {

struct address {
    std::string host = "127.0.0.1";  // a name or an IP address, without brackets
    std::uint16_t port = 0;
    std::string path{};  // if not empty, a Unix socket instead. Only the sidecar's data path takes one

    friend bool operator==(const address&, const address&) = default;
};

// Reads HOST:PORT or [IPV6]:PORT.
std::optional<address> parse_address(std::string_view text);

std::string to_string(const address& where);

}  // namespace seawall::net
