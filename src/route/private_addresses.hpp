// Which IP addresses are not those of hosts on the internet.
#pragma once

#include <optional>

#include "io/address.hpp"

namespace seawall::route {

struct private_range {
    unsigned bits = 0;      // of its prefix, out of 128
    bool has_hosts = true;  // false for multicast, and for 0.0.0.0 and ::, which the kernel reads as this machine
};

// Nothing for a public address.
std::optional<private_range> private_range_of(const io::ip_address& ip);

}  // namespace seawall::route
