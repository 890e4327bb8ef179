#include "net/ip_address.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include <fmt/core.h>

namespace seawall::net {

std::optional<ip_address> ip_address::parse(std::string_view text) {
    std::array<char, INET6_ADDRSTRLEN> terminated{};
    if (text.size() >= terminated.size()) return std::nullopt;
    std::ranges::copy(text, terminated.begin());
    ip_address parsed = v4_mapped;
    if (::inet_pton(AF_INET, terminated.data(), &parsed.bytes[v4_offset]) == 1) return parsed;
    if (::inet_pton(AF_INET6, terminated.data(), parsed.bytes.data()) == 1) return parsed;
    return std::nullopt;
}

bool ip_address::is_v4() const {
    return shares_prefix(v4_mapped, v4_offset * 8);
}

std::string ip_address::text() const {
    if (is_v4()) return fmt::format("{}.{}.{}.{}", bytes[12], bytes[13], bytes[14], bytes[15]);
    std::array<char, INET6_ADDRSTRLEN> printed{};
    return ::inet_ntop(AF_INET6, bytes.data(), printed.data(), printed.size());
}

bool ip_address::shares_prefix(const ip_address& other, unsigned bits) const {
    const std::size_t whole = bits / 8;
    if (!std::equal(bytes.begin(), bytes.begin() + whole, other.bytes.begin())) return false;
    return bits % 8 == 0 || (bytes[whole] ^ other.bytes[whole]) >> (8 - bits % 8) == 0;
}

std::string_view host_of(std::string_view authority) {
    if (authority.starts_with('[')) return authority.substr(0, authority.find(']') + 1);
    std::string_view name = authority.substr(0, authority.find(':'));
    if (name.ends_with('.')) name.remove_suffix(1);
    return name;
}

}  // namespace seawall::net
