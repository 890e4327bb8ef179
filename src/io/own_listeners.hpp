// Where this process listens, so that it can decline to connect to itself. Thread-safe.
#pragma once

#include <memory>

#include "io/address.hpp"

namespace seawall::io {

// The address counts for as long as the result is kept.
std::shared_ptr<const address> note_own_listener(const address& bound);

// Whether a connection would arrive at one of them.
bool is_own_listener(const ip_address& ip, std::uint16_t port);

}  // namespace seawall::io
