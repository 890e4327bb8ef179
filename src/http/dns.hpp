// DNS queries that the system's `getaddrinfo` cannot make: for SRV records, or to a chosen server. They block.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "http/address.hpp"
#include "net/address.hpp"

namespace seawall::http {

// Each is empty if there is no answer. `server` is an IPv4 address; without one, /etc/resolv.conf says whom to ask.

// The targets that have the best priority.
std::vector<net::address> ask_for_services(const std::string& name, const std::optional<net::address>& server);

// The IPv4 addresses, or else the IPv6 ones.
std::vector<ip_address> ask_for_addresses(const std::string& name, const net::address& server);

}  // namespace seawall::http
