// A list of endpoints, read from what a source of them says. Each function throws std::runtime_error with the cause,
// rather than give a list that is empty or that it understood only in part.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/policy.hpp"
#include "http/name_service.hpp"

namespace seawall::sidecar {

using endpoint_list = std::vector<config::endpoint>;

inline constexpr std::size_t max_discovered = 1024;

// These two block.
endpoint_list list_from_dns(const config::discovery_settings& settings, const http::name_service& names);
endpoint_list list_from_file(const config::discovery_settings& settings);

// What to ask the registry, and its answer. Consul waits for a change after `index`, unless that is 0.
std::string registry_target(const config::discovery_settings& settings, std::uint64_t index);
endpoint_list list_from_registry(const config::discovery_settings& settings, std::string_view answer);

}  // namespace seawall::sidecar
