#include "proxy/server/worker.hpp"

#include <utility>

#include "core/entropy.hpp"
#include "http/server/raw_caller.hpp"

namespace seawall::proxy {

worker::worker(std::size_t position, response_store& store, std::function<void()> on_closed)
    : worker_services{position, store, random_source{detail::fresh_seed()}}, on_closed_{std::move(on_closed)} {
    tidying_.soon();
}

void worker::on_ready() {
    for (exchange& each : busy_) each.look_at_wait();
    // After a rush, the memory goes back.
    if (loop.now() >= next_tidying_) {
        io::buffer::free_unused_blocks();
        next_tidying_ = loop.now() + std::chrono::seconds{1};
    }
    tidying_.set(busy_.empty() ? next_tidying_ : loop.now() + caller_wait::look_every);
}

void worker::adopt(const std::shared_ptr<const plan>& next) {
    // Each request copies this pointer. A count of its own keeps the workers off each other's cache lines.
    current_plan = {std::make_shared<std::shared_ptr<const plan>>(next), next.get()};
    observed.keep_those_of(next->policy);
    const config::inbound_settings& settings = next->policy.inbound;
    callers.limits = {settings.header_timeout, settings.idle_timeout, settings.max_header,
                      static_cast<std::uint32_t>(settings.max_streams)};
}

void worker::serve(io::descriptor accepted, const http::peer& caller, std::shared_ptr<const tls::server_context> tls,
                   crowding crowd) {
    if (crowd != crowding::room && !callers.evict_stalled()) {
        // Over TLS an explanation would take a handshake, which is the last thing to spend on a flood.
        if (crowd == crowding::full && !tls) return turn_away(std::move(accepted), caller);
        unrouted.count_ending(ending::overloaded, true);
        return on_closed_();
    }
    if (!current_plan->policy.listeners[caller.listener].tcp)
        return callers.serve(std::move(accepted), caller, std::move(tls));
    auto stream = raw_stream(std::move(accepted), caller);
    if (tls) stream->bare_socket()->secure(std::make_unique<tls::session>(std::move(tls), caller.ip_text));
    fresh_exchange().serve_tcp(std::move(stream));
}

void worker::turn_away(io::descriptor accepted, const http::peer& caller) {
    if (!current_plan->policy.listeners[caller.listener].tcp) return callers.turn_away(std::move(accepted), caller);
    on_rejected(raw_stream(std::move(accepted), caller), http::rejection::too_many_connections, {});
}

http::stream_ptr<http::server_stream> worker::raw_stream(io::descriptor accepted, const http::peer& caller) {
    return http::stream_ptr<http::server_stream>{new http::raw_caller{loop, *this, std::move(accepted), caller}};
}

void worker::on_request(http::stream_ptr<http::server_stream> caller, http::request_head& head) {
    fresh_exchange().serve(std::move(caller), head);
}

void worker::on_rejected(http::stream_ptr<http::server_stream> caller, http::rejection why, std::string_view detail) {
    problem answer{.detail = detail};
    switch (why) {
        case http::rejection::malformed: answer.reason = ending::bad_request; break;
        case http::rejection::head_too_slow: answer.reason = ending::slow_request; break;
        case http::rejection::too_many_connections: answer.reason = ending::overloaded; break;
        case http::rejection::head_too_large: answer.reason = ending::too_large; answer.status = 431;
    }
    fresh_exchange().reject(std::move(caller), answer);
}

exchange& worker::fresh_exchange() {
    if (spare_.empty())
        spare_.push_back(std::make_unique<exchange>(*this, [this](exchange& done) { take_back(done); }));
    busy_.push_back(*spare_.back().release());
    spare_.pop_back();
    return busy_.back();
}

void worker::take_back(exchange& finished) {
    constexpr std::size_t max_spare = 256;
    busy_.erase(busy_.iterator_to(finished));
    std::unique_ptr<exchange> owned{&finished};
    if (spare_.size() < max_spare) spare_.push_back(std::move(owned));
}

void worker::drop_requests() {
    queued_calls.clear_and_dispose(std::default_delete<queued_call>{});
    busy_.clear_and_dispose(std::default_delete<exchange>{});
    observed.clear();
}

}  // namespace seawall::proxy
