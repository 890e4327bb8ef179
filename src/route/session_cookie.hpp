// What tells apart the browsers behind one address.
#pragma once

#include <string_view>

#include "http/message.hpp"

namespace seawall::route {

// The value of the first cookie that is named like a session's. Empty if there is none. Other cookies are no use: all
// visitors may share one, and analytics change theirs with every page.
std::string_view session_cookie(const http::field_list& fields);

}  // namespace seawall::route
