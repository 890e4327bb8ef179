// Who may use the admin port. A page of another site, open in the operator's browser, may neither read nor act.
#pragma once

#include <optional>
#include <string_view>

#include "net/message.hpp"

namespace seawall::admin {

// The answer to a request that may not go on. An empty token means that the port is on loopback.
std::optional<net::response> refuse_access(const net::request& request, std::string_view token);

// The answer to a request that is not fit for a path which only reads, or for one which changes something.
std::optional<net::response> refuse_unless_reading(const net::request& request);
std::optional<net::response> refuse_action(const net::request& request);

}  // namespace seawall::admin
