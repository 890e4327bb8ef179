// A blocking HTTP/1.1 client: one request on one connection.
#pragma once

#include <chrono>

#include "net/address.hpp"
#include "net/message.hpp"

namespace seawall::net {

struct client_options {
    std::chrono::milliseconds timeout{10'000};  // to connect, send and receive, in all
    size_limits limits{.body = std::size_t{64} * 1024 * 1024};
};

// Any status is returned. Without a whole response it throws std::runtime_error that names the address and the cause.
response fetch(const address& to, const request& message, const client_options& options = {});

}  // namespace seawall::net
