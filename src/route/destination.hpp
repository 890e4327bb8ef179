// The URL that a request names for itself, and whether a dependency with `destinations` may be sent there.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <seawall/result.hpp>

#include "config/model/policy.hpp"
#include "http/message.hpp"
#include "io/address.hpp"
#include "route/problem.hpp"

namespace seawall::route {

inline constexpr std::string_view destination_field = "Seawall-Destination";

struct destination {
    config::endpoint where{};  // its `url` is the origin, and it has no base path
    std::string target{};      // the path and the query, which may be secret

    // scheme://host:port, in one spelling. The scheme of a CONNECT is tcp.
    const std::string& origin() const { return where.url; }
    // `judge_destination` reads it back as the same destination.
    std::string url() const { return where.url + target; }
};

// A refusal is `destination_refused`, or `bad_request` for what is no URL. Asking again changes neither.
// A name passes here on its spelling; its addresses are judged when they are dialled.
result<destination, problem> judge_destination(std::string_view url, const config::destination_settings& rules);

// The same for the target of a CONNECT; or else Seawall-Destination; or else the URL of a proxy request.
result<destination, problem> read_destination(const http::request_head& head,
                                              const config::destination_settings& rules);

// Whether a connection for `where` may go to this one of its addresses.
bool may_dial(const io::ip_address& ip, const config::endpoint& where, const config::destination_settings& rules);

}  // namespace seawall::route
