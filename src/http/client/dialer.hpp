// Gets a connection to a host: a pooled one, or a new one to the first of its addresses that accepts.
#pragma once

#include <cerrno>
#include <functional>
#include <string>
#include <string_view>

#include "http/client/outbound.hpp"
#include "io/host.hpp"

namespace seawall::http {

// Why there is no connection. Both are literals, and empty if nothing more is known.
struct dial_failure {
    std::string_view detail{};
    std::string_view proxy_error{};  // an RFC 9209 token
};

dial_failure explain(const tls::failure& handshake);

class dialer {
public:
    dialer(outbound& connections, io::observer& user) : connections_{connections}, user_{user} {}

    // Set before `start`, but for its IP address, which is one of the host's.
    destination to;
    // If it is set, only the addresses that it accepts get a connection, whether new or pooled.
    std::function<bool(const io::ip_address&)> may_dial;

    // `host` must outlive the dialling.
    void start(const io::host& host, reuse policy, instant deadline);
    // `done` with a connected `stream`, `wait`, or `broken` with a `failure`.
    progress advance(stream_ptr<client_stream>& stream, instant now);
    instant wake_at() const { return wake_at_; }
    dial_failure failure() const;
    // More exactly than a caller is told: with what DNS or the system said.
    std::string cause() const;
    // An errno; 0 if the name has no address.
    int error() const { return error_; }
    // The host has addresses, and `may_dial` accepted none.
    bool all_barred() const { return barred_ && error_ == 0 && !choice_.pending; }
    // This process has run out of something, which says nothing about the host.
    bool our_fault() const { return error_ == EMFILE || error_ == ENFILE; }

private:
    outbound& connections_;
    io::observer& user_;
    const io::host* host_ = nullptr;
    reuse policy_ = reuse::any;
    instant deadline_;
    instant wake_at_;
    std::size_t alternative_ = 0;
    int moves_ = 0;
    io::host::choice choice_;
    int error_ = 0;
    bool barred_ = false;
    tls::failure handshake_;
};

}  // namespace seawall::http
