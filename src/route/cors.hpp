// Which pages of other sites may read a route's answers, by the CORS protocol of the Fetch standard.
#pragma once

#include <optional>
#include <string_view>

#include "config/model/website_settings.hpp"
#include "http/message.hpp"

namespace seawall::route {

// If the request is a preflight, the method that it asks about.
std::optional<std::string_view> preflight_method(const http::request_head& head);
// Whether a preflight says that the request will have this header.
bool announces_header(const http::field_list& preflight, std::string_view name);

// The value for Access-Control-Allow-Origin, which is `*` or points into the request. Empty if it is not allowed.
std::string_view allowed_origin(const config::cors_settings& cors, const http::field_list& request);

}  // namespace seawall::route
