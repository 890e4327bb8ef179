// Signs deliveries by the Standard Webhooks scheme.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <seawall/message.hpp>

#include "config/model/policy.hpp"
#include "http/message.hpp"

namespace seawall::proxy {

// What keeps the queue from signing a request as its sender means, if anything. The text never quotes a secret.
std::optional<std::string_view> signing_mistake(const http::field_list& fields, const config::queue_settings& queue);

// Whether the queue signs, or did when it took this message.
bool is_to_be_signed(const http::field_list& fields, const config::queue_settings& queue);

// The header lines for one try, which replace any of the same names. Nothing if there is no secret to sign with.
std::optional<std::string> signature_lines(const message& stored, const http::field_list& fields,
                                           const config::queue_settings& queue, timestamp now);

}  // namespace seawall::proxy
