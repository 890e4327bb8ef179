#include "queue/tokens.hpp"

#include <array>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string_view>

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

namespace seawall {
namespace {

std::array<std::uint64_t, 2> secret_bits() {
    std::array<std::uint64_t, 2> bits{};
    if (RAND_bytes(reinterpret_cast<unsigned char*>(bits.data()), sizeof bits) != 1) {
        throw std::runtime_error{"the system gives no random numbers"};
    }
    return bits;
}

// The length keeps ("ab", "c") apart from ("a", "bc").
std::string digest_of_pair(std::string_view first, std::string_view second) {
    constexpr std::size_t kept_bytes = 20;
    const std::string length = fmt::format("{}:", first.size());
    const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash{EVP_MD_CTX_new(), EVP_MD_CTX_free};
    std::array<unsigned char, EVP_MAX_MD_SIZE> sum{};
    bool good = hash && EVP_DigestInit_ex(hash.get(), EVP_sha256(), nullptr) == 1;
    for (const std::string_view part : {std::string_view{length}, first, second}) {
        good = good && EVP_DigestUpdate(hash.get(), part.data(), part.size()) == 1;
    }
    if (!good || EVP_DigestFinal_ex(hash.get(), sum.data(), nullptr) != 1) throw std::runtime_error{"SHA-256 failed"};
    return {sum.begin(), sum.begin() + kept_bytes};
}

}  // namespace

std::string make_idempotency_key() {
    const auto [high, low] = secret_bits();
    return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xffff, high & 0xfff,
                       0x8000 | (low >> 50), low & 0xffff'ffff'ffff);
}

std::string queue::make_message_id(timestamp now) {
    const auto [high, low] = secret_bits();
    return fmt::format("{:012x}{:016x}{:016x}", now.time_since_epoch().count(), high, low);
}

queue::digests queue::digests_of(const new_message& offered) {
    if (offered.fresh_key) return {};
    return {digest_of_pair(offered.caller, offered.key), digest_of_pair(offered.subject, offered.payload)};
}

}  // namespace seawall
