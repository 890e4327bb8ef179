// The TLS of one connection. It does no I/O: it turns what came off the wire into plaintext, and plaintext into `wire`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "http/buffer.hpp"
#include "http/destination.hpp"
#include "http/tls_context.hpp"
#include "http/tls_failure.hpp"

struct bio_method_st;

namespace seawall::http {

class tls_session {
public:
    // So much, with what OpenSSL adds or has held back, still fits one block of a buffer.
    static constexpr std::size_t batch_size = std::size_t{48} * 1024;

    tls_session(std::shared_ptr<const tls_server> context, std::string peer);
    explicit tls_session(const destination& where);
    tls_session(const tls_session&) = delete;
    tls_session& operator=(const tls_session&) = delete;

    // What is to be sent.
    buffer wire;

    // Takes all of `received`, and takes the handshake as far as it goes.
    void decrypt(std::string_view received, buffer& into);
    // Gives how much it took of `first` and then `second`: at most a batch.
    std::size_t encrypt(std::string_view first, std::string_view second);
    void say_goodbye();
    // The connection has ended, or is given up, for this cause.
    void abandon(std::string_view cause);

    bool handshaking() const { return state_ == state::handshaking; }
    bool can_encrypt() const { return state_ == state::open || state_ == state::closed_by_peer; }
    bool closed_by_peer() const { return state_ == state::closed_by_peer; }
    bool broken() const { return state_ == state::broken; }
    bool within_record() const;
    // Set only if the peer cannot have read any plaintext.
    const tls_failure& failure() const { return failure_; }

    bool chose_http2() const;
    // The verified certificate of a caller, as base64 of its DER; or empty.
    std::string peer_certificate() const;

    static int on_new_session(ssl_st* connection, ssl_session_st* session);

private:
    enum class state : std::uint8_t { handshaking, open, closed_by_peer, broken };

    static const bio_method_st* transport();
    bool set_up(ssl_ctx_st* context);
    void shake_hands();
    void handle(int result);
    void refuse(tls_failure why);

    std::shared_ptr<const tls_server> server_;
    std::weak_ptr<tls_client> client_;
    std::shared_ptr<handshake_tally> tally_;
    std::string peer_;
    openssl_ptr<ssl_st> ssl_;
    std::string_view unread_;
    tls_failure failure_;
    state state_ = state::handshaking;
    bool heard_ = false;
    bool heard_plaintext_ = false;
};

// The protocols to offer, in ALPN's form.
std::string_view alpn_list(protocol wanted);

}  // namespace seawall::http
