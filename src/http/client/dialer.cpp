#include "http/client/dialer.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace seawall::http {

void dialer::start(const io::host& host, reuse policy, instant deadline) {
    handshake_ = {};
    host_ = &host;
    policy_ = policy;
    deadline_ = deadline;
    alternative_ = 0;
    moves_ = 0;
    error_ = 0;
    barred_ = false;
}

progress dialer::advance(stream_ptr<client_stream>& stream, instant now) {
    // The handshake, or the limit of streams, can send a request on to another connection, but not for ever.
    constexpr int max_moves = 8;
    for (;;) {
        if (!stream) {
            choice_ = host_->choose(alternative_, now);
            if (choice_.pending && now < deadline_) {
                wake_at_ = std::min(deadline_, now + std::chrono::milliseconds{5});
                return progress::wait;
            }
            if (!choice_.ip) return progress::broken;
            if (may_dial && !may_dial(*choice_.ip)) {
                barred_ = true;
                if (choice_.last) return progress::broken;
                ++alternative_;
                continue;
            }
            // An address that swallows packets must leave time for the next one.
            wake_at_ = choice_.last ? deadline_ : now + (deadline_ - now) / 2;
            to.peer.ip = *choice_.ip;
            stream = connections_.open(to, policy_, user_);
        }
        const progress state = stream->connecting();
        if (state == progress::more && ++moves_ <= max_moves) {
            stream.reset();
            continue;
        }
        if (state == progress::done && alternative_ > 0) host_->prefer(*choice_.ip);
        if (state == progress::done || (state == progress::wait && now < wake_at_)) return state;

        error_ = state == progress::broken ? stream->error() : state == progress::wait ? ETIMEDOUT : EAGAIN;
        if (const auto failed = stream->handshake_failure()) handshake_ = failed;
        stream.reset();
        if (choice_.last) return progress::broken;
        ++alternative_;
    }
}

dial_failure explain(const tls::failure& handshake) {
    using enum tls::failure::kind;
    if (handshake.what == certificate) return {handshake.cause, "tls_certificate_error"};
    return {handshake.cause, handshake.what == alert ? "tls_alert_received" : "tls_protocol_error"};
}

dial_failure dialer::failure() const {
    if (our_fault()) return {"the sidecar is out of file descriptors", "proxy_internal_error"};
    if (handshake_) return explain(handshake_);
    switch (error_) {
        case 0: return {"the endpoint's name has no address", "dns_error"};
        case ECONNREFUSED: return {"the connection was refused", "connection_refused"};
        case ENOENT: return {"the Unix socket does not exist", "connection_refused"};
        case EACCES: return {"permission to connect was denied", "destination_ip_prohibited"};
        case EPROTONOSUPPORT: return {"the endpoint does not speak HTTP/2", "http_protocol_error"};
        case ETIMEDOUT: return {"there was no connection within timeout.connect", "connection_timeout"};
        default: return {};
    }
}

std::string dialer::cause() const {
    if (error_ == 0 && choice_.pending) return "DNS did not answer within timeout.connect";
    if (error_ == 0 && choice_.unanswered) return "the DNS servers failed, or did not answer";
    const std::string_view known = failure().detail;
    if (handshake_ && !our_fault()) return std::string{"TLS failed: "}.append(known);
    return known.empty() ? "no connection could be made: " + std::system_category().message(error_)
                         : std::string{known};
}

}  // namespace seawall::http
