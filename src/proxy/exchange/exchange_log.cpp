// What an exchange tells the request log, where it alone knows. Each is called only if the request is logged.
#include <fmt/core.h>

#include "proxy/exchange/exchange.hpp"

namespace seawall::proxy {

// A call names its kind again. Logging must not change what the guards learn of paths, but a queue's route has none.
void exchange::log_route() {
    if (via().to.hosts) return logging()->note_kind(request_.head.method);
    const std::optional<instant> learned_at = via().wired.queue ? std::optional{now()} : std::nullopt;
    logging()->note_kind(via().kinds.name(request_.head.method, request_.target, request_.grpc, learned_at, kind_));
}

// A fallback may answer in its place, and the log must still say why there was no call.
void exchange::log_own_refusal() {
    const std::optional<route_step>& refused = state_.flow->own_refusal();
    if (!refused || logging()->has_detail()) return;
    logging()->add_detail(
        problem{.reason = refused->why, .dependency = state_.within->dependencies[refused->target].settings.name});
}

// For a request that ends after its response has begun.
void exchange::log_abort(std::optional<ending> how) {
    if (how != ending::aborted && how != ending::timeout) return;
    request_recorder& log = *logging();
    if (const std::optional<problem>& fault = request_.body.fault()) {
        log.add_detail(*fault);
    } else if (state_.at == phase::relay) {
        const attempt& source = state_.relay.source();
        log.add_detail(fmt::format("{}: {}", source.settings().name, source.cause()));
    } else if (state_.at == phase::replay) {
        log.add_detail("the caller stopped reading");
    } else if (state_.at == phase::tunnel) {
        log.add_detail(how == ending::timeout ? "the connection was silent for too long"
                                              : "the dependency broke the connection off");
    }
}

}  // namespace seawall::proxy
