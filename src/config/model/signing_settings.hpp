// How a queue signs its deliveries, by the Standard Webhooks scheme.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace seawall::config {

// In a request to a queue that signs. It never leaves Seawall.
inline constexpr std::string_view signing_secret_field = "Seawall-Signing-Secret";

struct signing_settings {
    static constexpr std::size_t max_secrets = 8;

    std::vector<std::string> secrets{};  // as written, for the messages that bring none of their own
};

// The key in `whsec_BASE64`, if it has 24 to 64 bytes.
std::optional<std::string> signing_key_in(std::string_view secret);

}  // namespace seawall::config
