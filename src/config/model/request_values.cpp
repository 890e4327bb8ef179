#include "config/model/request_values.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "config/parse/text.hpp"

namespace seawall::config {
namespace {

// Plain decimals only. A dependency could read an exponent, a hexadecimal or `nan` in some other way.
std::optional<double> parse_decimal(std::string_view text) {
    double number = 0;
    const auto [stop, error] =
        std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
    if (error != std::errc{} || stop != text.data() + text.size() || !std::isfinite(number)) return std::nullopt;
    return number;
}

}  // namespace

bool is_within(const net::ip_address& ip, std::span<const network> networks) {
    return std::ranges::any_of(networks,
                               [&](const network& each) { return ip.shares_prefix({each.bytes}, each.bits); });
}

std::optional<net::ip_address> parse_peer(std::string_view text) {
    if (const auto bare = net::ip_address::parse(text)) return bare;
    const std::string_view host = net::host_of(text);
    return net::ip_address::parse(host.starts_with('[') ? host.substr(1, host.size() - 2) : host);
}

bool follow_forwarded(std::string_view list, std::span<const network> trusted_proxies, net::ip_address& client) {
    while (!list.empty()) {
        const std::size_t start = list.rfind(',') + 1;
        const auto hop = parse_peer(trimmed(list.substr(start)));
        if (!hop) return false;
        client = *hop;
        if (!is_within(client, trusted_proxies)) return false;
        list = list.substr(0, start == 0 ? 0 : start - 1);
    }
    return true;
}

bool compares_well(std::string_view value, const condition& when) {
    const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter; };
    if (when.equals && value != *when.equals) return false;
    if (when.contains && !std::ranges::search(value, *when.contains, {}, lower) && !when.contains->empty())
        return false;
    if (!when.below && !when.above) return true;
    const auto number = parse_decimal(value);
    return number && (!when.below || *number < *when.below) && (!when.above || *number > *when.above);
}

net::ip_address network_of(net::ip_address client) {
    // NAT64 gives every IPv4 client an address in this one prefix.
    constexpr net::ip_address translated{{0x00, 0x64, 0xff, 0x9b}};
    if (!client.is_v4() && !client.shares_prefix(translated, 32) && !client.shares_prefix({}, 64))
        std::fill(client.bytes.begin() + 8, client.bytes.end(), 0);
    return client;
}

}  // namespace seawall::config
