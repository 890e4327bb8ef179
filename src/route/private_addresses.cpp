#include "route/private_addresses.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "config/model/network.hpp"

namespace seawall::route {
namespace {

struct address_block {
    explicit address_block(std::string_view cidr, bool with_hosts = true)
        : network{config::parse_network(cidr).value_or(config::network{})}, has_hosts{with_hosts} {}
    bool holds(const io::ip_address& ip) const { return ip.shares_prefix({network.bytes}, network.bits); }

    config::network network;
    bool has_hosts;
};

io::ip_address ipv4_inside(const io::ip_address& ip, int first_byte) {
    io::ip_address inner{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};
    std::copy_n(ip.bytes.begin() + first_byte, 4, inner.bytes.begin() + 12);
    return inner;
}

}  // namespace

std::optional<private_range> private_range_of(const io::ip_address& ip) {
    using block = address_block;
    static const std::array special{
        block{"0.0.0.0/8", false}, block{"224.0.0.0/4", false}, block{"255.255.255.255", false}, block{"::", false},
        block{"ff00::/8", false},
        // Loopback, private, carrier-grade NAT, link-local, and Azure's platform address.
        block{"127.0.0.0/8"}, block{"::1"}, block{"10.0.0.0/8"}, block{"172.16.0.0/12"}, block{"192.168.0.0/16"},
        block{"fc00::/7"}, block{"100.64.0.0/10"}, block{"169.254.0.0/16"}, block{"fe80::/10"}, block{"168.63.129.16"},
        // Reserved for protocols such as Teredo, for examples, for benchmarks or for the future.
        block{"192.0.0.0/24"}, block{"192.88.99.0/24"}, block{"2001::/23"}, block{"192.0.2.0/24"},
        block{"198.51.100.0/24"}, block{"203.0.113.0/24"}, block{"2001:db8::/32"}, block{"3fff::/20"},
        block{"198.18.0.0/15"}, block{"240.0.0.0/4"}};
    static const block nat64{"64:ff9b::/96"};
    static const block six_to_four{"2002::/16"};
    static const block global_unicast{"2000::/3"};

    for (const block& each : special) {
        if (each.holds(ip)) return private_range{each.network.bits, each.has_hosts};
    }
    // These lead to the IPv4 address that they hold.
    if (const bool translated = nat64.holds(ip); translated || six_to_four.holds(ip)) {
        std::optional<private_range> inner = private_range_of(ipv4_inside(ip, translated ? 12 : 2));
        if (inner && !translated) inner->bits -= 80;
        return inner;
    }
    if (ip.is_v4() || global_unicast.holds(ip)) return std::nullopt;
    return private_range{.bits = 8};
}

}  // namespace seawall::route
