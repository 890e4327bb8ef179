// A key that checks signatures. It is tied to one algorithm, so a token never chooses how it is checked.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/types.h>

namespace seawall::identity {

struct key {
    bool verifies(std::string_view signed_text, std::string_view signature) const;

    std::string algorithm{};
    std::string id{};  // if empty, it is tried whatever key a token names
    std::string secret{};
    std::shared_ptr<EVP_PKEY> public_key{};
};

using key_set = std::vector<key>;

std::string hmac(std::string_view algorithm, std::string_view secret, std::string_view text);

// In each of these, an empty `algorithm` means the usual one for the key. They throw std::invalid_argument.
key_set keys_from_secret(const std::string& secret, std::string_view algorithm);
// Public keys or certificates.
key_set keys_from_pem(std::string_view text, std::string_view algorithm);
// It passes over the keys that it cannot use, as RFC 7517 asks, and throws only if that leaves none.
key_set keys_from_jwks(std::string_view text, std::string_view algorithm);

}  // namespace seawall::identity
