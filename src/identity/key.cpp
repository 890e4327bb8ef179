#include "identity/key.hpp"

#include <algorithm>

#include <openssl/crypto.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rsa.h>

#include "identity/openssl.hpp"

namespace seawall::identity {
namespace {

// None for EdDSA, which has its own.
const EVP_MD* digest_of(std::string_view algorithm) {
    if (algorithm.ends_with("256")) return EVP_sha256();
    if (algorithm.ends_with("384")) return EVP_sha384();
    return algorithm.ends_with("512") ? EVP_sha512() : nullptr;
}

// A token holds ECDSA's two numbers side by side, and OpenSSL wants them in DER. Empty if the size is wrong.
std::string ecdsa_in_der(std::string_view signature, const EVP_PKEY* signer) {
    const int half = (EVP_PKEY_get_bits(signer) + 7) / 8;
    if (std::ssize(signature) != std::ptrdiff_t{2} * half) return {};
    const auto pair = own(ECDSA_SIG_new(), ECDSA_SIG_free);
    ECDSA_SIG_set0(pair.get(), BN_bin2bn(bytes_of(signature), half, nullptr),
                   BN_bin2bn(bytes_of(signature) + half, half, nullptr));
    std::string der(static_cast<std::size_t>(EVP_PKEY_get_size(signer)) + 8, '\0');
    auto* end = reinterpret_cast<unsigned char*>(der.data());
    der.resize(static_cast<std::size_t>(std::max(i2d_ECDSA_SIG(pair.get(), &end), 0)));
    return der;
}

}  // namespace

std::string hmac(std::string_view algorithm, std::string_view secret, std::string_view text) {
    std::string sum(EVP_MAX_MD_SIZE, '\0');
    unsigned size = 0;
    HMAC(digest_of(algorithm), secret.data(), static_cast<int>(secret.size()), bytes_of(text), text.size(),
         reinterpret_cast<unsigned char*>(sum.data()), &size);
    sum.resize(size);
    return sum;
}

bool key::verifies(std::string_view signed_text, std::string_view signature) const {
    const error_sweeper sweeper;
    if (!public_key) {
        const std::string sum = hmac(algorithm, secret, signed_text);
        return !sum.empty() && sum.size() == signature.size() &&
               CRYPTO_memcmp(sum.data(), signature.data(), sum.size()) == 0;
    }
    const std::string given =
        algorithm.starts_with("ES") ? ecdsa_in_der(signature, public_key.get()) : std::string{signature};
    const auto context = own(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    EVP_PKEY_CTX* settings = nullptr;
    if (EVP_DigestVerifyInit(context.get(), &settings, digest_of(algorithm), nullptr, public_key.get()) != 1)
        return false;
    if (algorithm.starts_with("PS") && (EVP_PKEY_CTX_set_rsa_padding(settings, RSA_PKCS1_PSS_PADDING) <= 0 ||
                                        EVP_PKEY_CTX_set_rsa_pss_saltlen(settings, RSA_PSS_SALTLEN_DIGEST) <= 0)) {
        return false;
    }
    return EVP_DigestVerify(context.get(), bytes_of(given), given.size(), bytes_of(signed_text), signed_text.size()) ==
           1;
}

}  // namespace seawall::identity
