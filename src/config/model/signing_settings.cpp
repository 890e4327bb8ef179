#include "config/model/signing_settings.hpp"

#include "net/base64.hpp"

namespace seawall::config {

std::optional<std::string> signing_key_in(std::string_view secret) {
    constexpr std::string_view prefix = "whsec_";
    if (!secret.starts_with(prefix)) return std::nullopt;
    secret.remove_prefix(prefix.size());
    std::string key = net::from_base64(secret);
    // Decoding stops at a mistake, and would give a shorter key than the customer's.
    const std::string again = net::to_base64(key);
    const bool is_whole = secret == again || secret == std::string_view{again}.substr(0, again.find('='));
    if (!is_whole || key.size() < 24 || key.size() > 64) return std::nullopt;
    return key;
}

}  // namespace seawall::config
