// How a policy reads a request's client and its values, for the sidecar and the registry alike.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "config/model/policy.hpp"
#include "net/ip_address.hpp"

namespace seawall::config {

bool is_within(const net::ip_address& ip, std::span<const network> networks);

// An IP address, with or without a port, which some load balancers add.
std::optional<net::ip_address> parse_peer(std::string_view text);

// Moves `client`, a trusted proxy, back along one line of X-Forwarded-For. True if it is still a trusted proxy at the
// line's start, so that the line before may be followed too.
bool follow_forwarded(std::string_view list, std::span<const network> trusted_proxies, net::ip_address& client);

// Whether the value passes all of the condition's comparisons.
bool compares_well(std::string_view value, const condition& when);

// What `key: ip` counts by: an IPv4 address, or an IPv6 address's /64.
net::ip_address network_of(net::ip_address client);

}  // namespace seawall::config
