// The admin port's answers that are not data.
#pragma once

#include <string>
#include <string_view>

#include "net/message.hpp"

namespace seawall::admin {

net::response text_reply(int status, std::string text);

// As application/problem+json.
net::response problem_reply(int status, std::string_view reason, std::string_view detail);

}  // namespace seawall::admin
