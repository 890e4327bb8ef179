#include "io/own_listeners.hpp"

#include <ifaddrs.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <vector>

namespace seawall::io {
namespace {

class own_listeners {
public:
    static own_listeners& of_process() {
        static own_listeners only;
        return only;
    }

    void add(const std::shared_ptr<const address>& bound) {
        const std::scoped_lock lock{mutex_};
        std::erase_if(bound_, [](const auto& each) { return each.expired(); });
        bound_.push_back(bound);
    }

    bool has(const ip_address& ip, std::uint16_t port) {
        const std::scoped_lock lock{mutex_};
        return std::ranges::any_of(bound_, [&](const auto& each) {
            const std::shared_ptr<const address> own = each.lock();
            if (!own || own->port != port) return false;
            const bool everywhere = own->ip == ip_address{} || (own->ip == any_ipv4 && ip.is_v4());
            return own->ip == ip || (everywhere && is_this_machine(ip));
        });
    }

private:
    static constexpr ip_address any_ipv4{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};

    bool is_this_machine(const ip_address& ip) {
        if (ip == ip_address::parse("::1") || (ip.is_v4() && ip.bytes[12] == 127)) return true;
        if (const auto now = std::chrono::steady_clock::now(); now >= read_again_) {
            read_again_ = now + std::chrono::seconds{5};
            read_interfaces();
        }
        return std::ranges::count(interfaces_, ip) > 0;
    }

    void read_interfaces() {
        ifaddrs* first = nullptr;
        if (::getifaddrs(&first) != 0) return;
        const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owned{first, ::freeifaddrs};
        interfaces_.clear();
        for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
            const sockaddr* native = each->ifa_addr;
            if (native != nullptr && (native->sa_family == AF_INET || native->sa_family == AF_INET6))
                interfaces_.push_back(address::from_native(*native).ip);
        }
    }

    std::mutex mutex_;
    std::vector<std::weak_ptr<const address>> bound_;
    std::vector<ip_address> interfaces_;
    std::chrono::steady_clock::time_point read_again_;
};

}  // namespace

std::shared_ptr<const address> note_own_listener(const address& bound) {
    auto kept = std::make_shared<const address>(bound);
    own_listeners::of_process().add(kept);
    return kept;
}

bool is_own_listener(const ip_address& ip, std::uint16_t port) {
    return own_listeners::of_process().has(ip, port);
}

}  // namespace seawall::io
