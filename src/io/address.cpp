#include "io/address.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include <fmt/core.h>

namespace seawall::io {

using net::v4_mapped;
using net::v4_offset;

address address::from_native(const sockaddr& native) {
    address result{.ip = v4_mapped};
    if (native.sa_family == AF_UNIX) {
        result.ip.bytes[v4_offset] = 127;
        result.ip.bytes.back() = 1;
    } else if (native.sa_family == AF_INET) {
        const auto& v4 = reinterpret_cast<const sockaddr_in&>(native);
        std::memcpy(&result.ip.bytes[v4_offset], &v4.sin_addr, sizeof v4.sin_addr);
        result.port = ntohs(v4.sin_port);
    } else {
        const auto& v6 = reinterpret_cast<const sockaddr_in6&>(native);
        std::memcpy(result.ip.bytes.data(), &v6.sin6_addr, sizeof v6.sin6_addr);
        result.port = ntohs(v6.sin6_port);
    }
    return result;
}

socklen_t address::to_native(sockaddr_storage& native) const {
    native = {};
    if (!path.empty()) {
        auto& local = reinterpret_cast<sockaddr_un&>(native);
        local.sun_family = AF_UNIX;
        path.copy(local.sun_path, sizeof local.sun_path - 1);
        return sizeof local;
    }
    if (ip.is_v4()) {
        auto& v4 = reinterpret_cast<sockaddr_in&>(native);
        v4.sin_family = AF_INET;
        v4.sin_port = htons(port);
        std::memcpy(&v4.sin_addr, &ip.bytes[v4_offset], sizeof v4.sin_addr);
        return sizeof v4;
    }
    auto& v6 = reinterpret_cast<sockaddr_in6&>(native);
    v6.sin6_family = AF_INET6;
    v6.sin6_port = htons(port);
    std::memcpy(&v6.sin6_addr, ip.bytes.data(), sizeof v6.sin6_addr);
    return sizeof v6;
}

std::string address::text() const {
    if (!path.empty()) return "unix:" + path;
    return ip.is_v4() ? fmt::format("{}:{}", ip.text(), port) : fmt::format("[{}]:{}", ip.text(), port);
}

std::vector<ip_address> look_up(const std::string& name) {
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* first = nullptr;
    if (::getaddrinfo(name.c_str(), nullptr, &hints, &first) != 0) return {};
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> answer{first, ::freeaddrinfo};
    std::vector<ip_address> found;
    for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
        found.push_back(address::from_native(*entry->ai_addr).ip);
    }
    return found;
}

}  // namespace seawall::io
