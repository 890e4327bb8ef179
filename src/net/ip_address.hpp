// IP addresses. IPv4 is held as IPv4-mapped IPv6, so that one comparison serves both.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace seawall::net {

struct ip_address {
    std::array<std::uint8_t, 16> bytes{};

    static std::optional<ip_address> parse(std::string_view text);
    bool is_v4() const;
    std::string text() const;
    // Whether the first `bits` of the 128 are the same.
    bool shares_prefix(const ip_address& other, unsigned bits) const;

    auto operator<=>(const ip_address&) const = default;
};

inline constexpr ip_address v4_mapped{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};
inline constexpr std::size_t v4_offset = 12;

// The authority without its port, and without the dot that may end a name.
std::string_view host_of(std::string_view authority);

}  // namespace seawall::net
