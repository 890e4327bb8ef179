// What an exchange does for a caller that leaves HTTP behind, or never spoke it.
#include <utility>

#include "sidecar/exchange.hpp"
#include "sidecar/worker.hpp"

namespace seawall::sidecar {

// The connection passes for a request, and so meets the same limits, guards and fallbacks as one.
void exchange::serve_tcp(http::stream_ptr<http::server_stream> caller) {
    begin(std::move(caller));
    request_.head = {};
    request_.head.method = "CONNECT";
    request_.head.target = "/";
    start_recorder(&request_.head);
    stage_ = stage::greeting;
    on_ready();
}

// Until TLS has accepted the caller, it must cost no quota, no slot and no connection to the dependency.
void exchange::await_handshake() {
    wake_at_ = request_.arrived + plan_->policy.inbound.header_timeout;
    if (caller().bare_socket()->connected()) {
        request_.arrived = home_.loop.now();
        stage_ = stage::limits;
        find_route();
    } else if (home_.loop.now() >= wake_at_) {
        answer({.reason = ending::slow_request});
    }
}

void exchange::open_tunnel() {
    caller().add_field("Connection", "Upgrade");
    caller().add_field("Upgrade", source_->head().upgrade);
    caller().end_head({});
    caller().flush();
    const bool proven = !source_->settings().tcp || route_->settings.stream;
    tunnel_.emplace(*caller().bare_socket(), *source_, proven, home_.loop.now());
    stage_ = stage::tunnelling;
}

void exchange::follow_tunnel() {
    const auto how = tunnel_->advance(home_.loop.now());
    if (how) return end(*how == ending::relayed ? ending_ : *how);
    wake_at_ = tunnel_->wake_at();
}

}  // namespace seawall::sidecar
