// Ownership of OpenSSL's objects and of its errors.
#pragma once

#include <memory>
#include <string_view>

#include <openssl/err.h>

namespace seawall::identity {

template <class Object>
std::unique_ptr<Object, void (*)(Object*)> own(Object* made, void (*release)(Object*)) {
    return {made, release};
}

inline const unsigned char* bytes_of(std::string_view text) {
    return reinterpret_cast<const unsigned char*>(text.data());
}

// An error left in this thread's queue would be blamed on its next TLS connection.
struct error_sweeper {
    error_sweeper() = default;
    error_sweeper(const error_sweeper&) = delete;
    error_sweeper& operator=(const error_sweeper&) = delete;
    ~error_sweeper() { ERR_clear_error(); }
};

}  // namespace seawall::identity
