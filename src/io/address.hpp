// Socket addresses.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "net/ip_address.hpp"

namespace seawall::io {

using net::ip_address;

struct address {
    ip_address ip{};
    std::uint16_t port = 0;
    std::string path{};  // if not empty, a Unix socket instead

    // The peer of a Unix socket is 127.0.0.1.
    static address from_native(const sockaddr& native);
    socklen_t to_native(sockaddr_storage& native) const;
    // 127.0.0.1:80, [::1]:80 or unix:/run/app.sock
    std::string text() const;

    auto operator<=>(const address&) const = default;
};

// Asks the system's resolver, and so blocks. Empty if the name has no address.
std::vector<ip_address> look_up(const std::string& name);

}  // namespace seawall::io
