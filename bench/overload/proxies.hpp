// The proxies that are compared, each in front of one service, on a loopback port of its own.
#pragma once

#include <cstdint>
#include <memory>

#include <seawall/time.hpp>

#include "net/address.hpp"

namespace seawall::bench {

// It stops when it is dropped.
struct running_proxy {
    net::address address;
    std::shared_ptr<void> process;
};

// An adaptive limit and no other tuning. /critical has that priority.
running_proxy start_seawall(std::uint16_t service_port);

// A fixed limit. What is over it is refused at once by nginx, and waits for `wait` in HAProxy.
running_proxy start_nginx(std::uint16_t service_port, int limit);
running_proxy start_haproxy(std::uint16_t service_port, int limit, duration wait);

}  // namespace seawall::bench
