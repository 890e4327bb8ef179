// The encoding of tokens and of JSON Web Keys (RFC 7515, section 2).
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace seawall::identity {

std::string to_base64url(std::string_view bytes);

// Strict, so that no token has a second spelling: no padding, no spaces and no stray bits.
std::optional<std::string> from_base64url(std::string_view text);

}  // namespace seawall::identity
