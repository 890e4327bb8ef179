// The hosts that a dependency may be sent to, when each request names its own.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace seawall::config {

// One entry of `destinations.allow`: [SCHEME://]HOST[:PORT].
struct destination_pattern {
    enum class form : std::uint8_t { name, subdomains, any, network };

    form is = form::name;
    std::string name{};                    // in lower case. For subdomains, what follows the `*`, as in .example.com
    std::array<std::uint8_t, 16> bytes{};  // these two as in a `network`
    unsigned bits = 128;
    bool http = true;
    bool https = true;
    std::uint16_t first_port = 0;  // 0: only 80 and 443
    std::uint16_t last_port = 0;

    std::pair<form, std::string_view> rank() const { return {is, name}; }
    bool operator==(const destination_pattern&) const = default;
};

struct destination_settings {
    std::vector<destination_pattern> allow{};  // at least one, in order of `rank`

    bool operator==(const destination_settings&) const = default;
};

}  // namespace seawall::config
