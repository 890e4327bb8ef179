// The forms of the admin port's answers.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <boost/json/value.hpp>

#include <seawall/time.hpp>

#include "net/message.hpp"

namespace seawall::admin {

net::response text_reply(int status, std::string text);

net::response data_reply(const boost::json::object& data);

// Rounded up. Null for nothing.
boost::json::value in_milliseconds(std::optional<duration> span);

// As application/problem+json.
net::response problem_reply(int status, std::string_view reason, std::string_view detail);

}  // namespace seawall::admin
