// Where a request is to go, and how.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "io/address.hpp"
#include "tls/session.hpp"

namespace seawall::http {

enum class protocol : std::uint8_t {
    none,  // bare bytes
    http1,
    http2,
    negotiated,  // as TLS settles it; HTTP/1.1 without TLS
};

// It refers to things that need to last only as long as the streams that are opened with it.
struct destination {
    io::address peer{};
    http::protocol protocol = http::protocol::http1;
    tls::client_context* tls = nullptr;
    std::string_view server_name{};  // what the certificate must be for
    std::uint64_t owner = 0;         // if not 0, the connection is never again lent to another owner
    bool one_of_many = false;        // of any number of peers, so few of their connections are kept
};

// Only for one that has `tls`.
inline std::unique_ptr<tls::session> tls_session_for(const destination& where) {
    constexpr std::array offers{std::string_view{}, tls::alpn_http1, tls::alpn_http2, tls::alpn_either};
    return std::make_unique<tls::session>(*where.tls, where.server_name, where.peer,
                                          offers[static_cast<std::size_t>(where.protocol)]);
}

// The most that the head of a response may take.
inline constexpr std::size_t max_response_head = std::size_t{64} * 1024;

// Connections with equal keys can stand in for each other.
struct pool_key {
    io::address peer{};
    std::uint64_t tls_id = 0;
    std::uint64_t owner = 0;
    std::string server_name{};

    auto operator<=>(const pool_key&) const = default;
};

}  // namespace seawall::http
