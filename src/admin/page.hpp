// The dashboard's files, which are built into the binary from web/.
#pragma once

#include <optional>
#include <string_view>

#include "net/message.hpp"

namespace seawall::admin {

std::optional<net::response> page_file(std::string_view path);

}  // namespace seawall::admin
