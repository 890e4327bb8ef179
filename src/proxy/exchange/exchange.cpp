#include "proxy/exchange/exchange.hpp"

#include <algorithm>
#include <utility>

#include "config/model/signing_settings.hpp"
#include "proxy/cache/header_watch.hpp"
#include "proxy/upstream/forwarding.hpp"
#include "route/cors.hpp"

namespace seawall::proxy {

exchange::exchange(worker_services& home, std::function<void(exchange&)> on_done)
    : home_{home},
      on_done_{std::move(on_done)},
      timer_{home.loop, *this},
      primary_{home.loop, home.connections, *this, request_},
      substitute_{home.loop, home.connections, *this, request_} {}

void exchange::serve(http::stream_ptr<http::server_stream> caller, http::request_head& head) {
    std::swap(request_.head, head);
    begin(std::move(caller), &request_.head);
    find_route();
    on_ready();
}

// The connection passes for a request, and so meets the same limits, guards and fallbacks as one.
void exchange::serve_tcp(http::stream_ptr<http::server_stream> caller) {
    request_.head = {};
    request_.head.method = "CONNECT";
    request_.head.target = "/";
    begin(std::move(caller), &request_.head);
    state_.at = phase::handshake;
    on_ready();
}

void exchange::reject(http::stream_ptr<http::server_stream> caller, const problem& why) {
    begin(std::move(caller), nullptr);
    refuse(why);
    on_ready();
}

void exchange::begin(http::stream_ptr<http::server_stream> caller, http::request_head* head) {
    request_.caller = std::move(caller);
    request_.caller->observe(*this);
    request_.arrived = now();
    state_.within = home_.current_plan;
    const telemetry_options& options = state_.within->policy.telemetry;
    if (telemetry::follows_requests(options))
        state_.recorder = std::make_unique<request_recorder>(options, head, request_.arrived);
    state_.out = {request_, home_.loop, home_.unrouted, state_.recorder.get()};
    if (logging()) logging()->note_client(state_.within->policy.logged, request_.caller->caller().ip);
}

void exchange::on_ready() {
    const serving scope{request_};
    if (state_.at != phase::over && state_.at != phase::tunnel) check_caller();
    // A phase either sets when to look again, or leads to another.
    state_.wake_at = instant::min();
    while (state_.at != phase::over && state_.wake_at == instant::min()) follow_phase();
    if (state_.at != phase::over) return timer_.set(state_.wake_at);
    reset();
    on_done_(*this);
}

void exchange::follow_phase() {
    switch (state_.at) {
        case phase::handshake: return follow_handshake();
        case phase::lookup: return follow_lookup();
        case phase::routed: return proceed();
        case phase::token: return follow_token();
        case phase::limits: return follow_limits();
        case phase::order: return follow_order();
        case phase::enqueue: return follow_enqueuer();
        case phase::store: return follow_store();
        case phase::leader: return follow_leader();
        case phase::screening: return follow_screening();
        case phase::call: return follow_call();
        case phase::relay: {
            const http::progress body = state_.relay.advance(request_, now());
            if (request_.body.fault() && caller().caller_left()) return end(ending::caller_left);
            return end_or_wait(body, state_.relay.wake_at());
        }
        case phase::replay: return follow_replay();
        case phase::tunnel: return follow_tunnel();
        case phase::over: return;
    }
}

waker exchange::make_waker() {
    if (!wake_target_) wake_target_ = std::make_shared<exchange*>(this);
    return [&loop = home_.loop, target = wake_target_] {
        loop.post([target] {
            if (*target != nullptr) (*target)->on_ready();
        });
    };
}

void exchange::check_caller() {
    const bool left = caller().caller_left();
    const std::optional<problem>& fault = request_.body.fault();
    if (!left && !fault) return;
    if (state_.calling != nullptr) state_.calling->cancel();
    if (left && state_.flow) state_.flow->abandoned();
    if (left) return end(ending::caller_left);
    if (state_.at == phase::relay) state_.relay.explain_abort(caller(), fault);
    if (state_.at == phase::relay || state_.at == phase::replay) return end(ending::aborted);
    refuse(*fault);
}

awaiting exchange::callers_wait() const {
    using enum awaiting::thing;
    const instant began = request_.arrived + state_.out.delay();
    switch (state_.at) {
        case phase::limits: return {own_turn, began};
        case phase::relay:
            if (state_.body_has_length && !caller().congested()) return {body, caller().last_activity()};
            if (const awaiting stream = state_.relay.source().stream_wait(); stream.what != nothing) return stream;
            return {nothing, began};
        case phase::replay: return {nothing, began};
        case phase::tunnel: {
            const std::optional<instant> asked = tunnel_->unanswered_since();
            return asked ? awaiting{answer, *asked} : awaiting{nothing, began};
        }
        case phase::call:
            if (state_.calling != nullptr && state_.calling->waits_for_upload()) return {own_turn, began};
            break;
        case phase::enqueue:
            if (!request_.body.complete()) return {own_turn, began};
            break;
        default: break;
    }
    // The wait begins with the last byte that the caller sent.
    return {answer, request_.head.body.has_body ? std::max(began, caller().last_activity()) : began};
}

void exchange::look_at_wait() {
    if (state_.at != phase::over) state_.out.wait().look(callers_wait(), now());
}

// Until TLS has accepted the caller, it must cost no quota, no slot and no connection to the dependency.
void exchange::follow_handshake() {
    if (caller().bare_socket()->connected()) {
        request_.arrived = now();
        return find_route();
    }
    const instant deadline = request_.arrived + state_.within->policy.inbound.header_timeout;
    if (now() >= deadline) return refuse({.reason = ending::slow_request});
    state_.wake_at = deadline;
}

void exchange::find_route() {
    const plan& within = *state_.within;
    const http::request_head& head = request_.head;
    const auto malformed = request_.interpret(caller().caller(), within.policy.trusted_proxies, home_.random);
    if (logging()) logging()->note_head(within.policy.logged, request_);
    state_.out.offer_page(within.policy.error_page, home_.random);
    if (malformed) return refuse(*malformed);
    if (!within.queues.empty() && start_lookup()) return;
    if (head.method == "OPTIONS" && answer_preflight()) return;
    const auto match = match_route();
    if (!match && logging()) logging()->note_kind(route::unrouted_kind(head.method, request_.target));
    if (!match && request_.asks_for_tunnel) return refuse({.detail = "CONNECT needs a route at / to `destinations`"});
    if (!match) return refuse({.reason = ending::no_route});

    state_.via = state_.matched = &within.routes[match->route];
    if (logging()) log_route();
    request_tally& tally = (*via().tallies)[home_.index];
    state_.out.count_in(tally, {tally, *via().waits, via().settings.stream});
    const config::route& on = via().settings;
    if (on.error_page) state_.out.offer_page(*on.error_page, home_.random);
    if (on.idempotent == false) state_.out.note_unrepeatable();
    // A preflight that comes this far asks about another route, for which this one's `cors` must not speak.
    if (response_editor::is_needed(on))
        start_editing(on, on.cors && !route::preflight_method(head) ? &*on.cors : nullptr);
    request_.stripped_path = via().settings.strip_prefix ? match->prefix_end : 0;
    request_.body.start(caller(), head.body, via().settings.max_body.value_or(within.policy.inbound.max_body));
    if (request_.body.fault()) return refuse(*request_.body.fault());
    if (!via().wired.queue && head.fields.has(config::signing_secret_field))
        return refuse({.detail = "Seawall-Signing-Secret was given, but only a route to a queue with `sign` signs"});
    if (const auto refused = via().to.hosts ? take_destination() : std::nullopt) return refuse(*refused);
    if (request_.grpc && via().wired.queue) return refuse({.detail = "a gRPC call cannot be queued", .status = 404});
    if (const auto mistake = via().wired.may_queue && !request_.grpc ? prepare_for_queue(request_) : std::nullopt)
        return refuse(*mistake);
    home_.untrusted_proxies.see(request_, via(), within.notices);
    if (via().headers) via().headers->see(request_, via().settings, within.notices);
    if (!on.respond && forwards_left(head) == 0U)
        return refuse({.detail = "Max-Forwards is 0, and Seawall only forwards"});

    const route::request_facts facts{.method = head.method,
                                     .has_key = !head.fields.only(http::known::idempotency_key).value_or("").empty(),
                                     .is_grpc = request_.grpc,
                                     .is_repeat = request_.attempt > 1,
                                     .deadline = request_.deadline};
    state_.flow.emplace(via().wired, facts, static_cast<driver&>(*this));
    if (via().canary) state_.flow->use_canary(*via().canary, *this);
    state_.at = phase::routed;
}

// A queue that is not ours may be the next sidecar's, so its path is routed like any other.
bool exchange::start_lookup() {
    const auto parts = request_.target.segments();
    if (parts.size() != 4 || parts[0].name != "_seawall" || parts[1].name != "queues") return false;
    const message_queue* asked = state_.within->find_queue(parts[2].name);
    if (asked == nullptr) return false;

    if (logging()) logging()->note_kind(route::unrouted_kind(request_.head.method, request_.target));
    if (const config::route* on = route_for_lookup()) {
        if (route::preflight_method(request_.head)) {
            answer_preflight_for(*on);
            return true;
        }
        start_editing(*on, &*on->cors);
    }
    request_.body.start(caller(), {}, 0);
    if (request_.head.method != "GET" && request_.head.method != "HEAD") {
        refuse({.detail = "a message's state can only be read"});
        return true;
    }
    asked->stored->look_up(std::string{parts[3].name}, state_.lookup.expect(make_waker()));
    state_.lookup_deadline = now() + asked->to.settings.options.timeout.total;
    state_.at = phase::lookup;
    return true;
}

void exchange::follow_lookup() {
    const seawall::lookup* given = state_.lookup.arrived();
    if (given == nullptr && now() < state_.lookup_deadline) {
        state_.wake_at = state_.lookup_deadline;
        return;
    }
    if (given == nullptr || !given->available) return refuse({.reason = ending::queue_unavailable});
    if (!given->found) return refuse({.reason = ending::no_message});
    state_.out.tell_progress(*given->found);
    end();
}

void exchange::refuse(const problem& why, bool retried) {
    const bool was_cut_short = state_.calling != nullptr && request_.body.fault();
    if (was_cut_short || why.reason == ending::queue_unavailable || (state_.flow && state_.flow->may_have_acted()))
        state_.out.note_may_have_acted();
    if (state_.sharing) state_.sharing->note_refusal(why, state_.out.shows_page());
    state_.out.refuse(why, retried);
    end();
}

void exchange::end(std::optional<ending> how) {
    if (logging()) log_abort(how);
    if (how == ending::caller_left) state_.out.wait().left(callers_wait(), now());
    if (how == ending::caller_left && state_.at == phase::relay) state_.relay.note_caller_left();
    state_.out.end(how);
    state_.at = phase::over;
}

// A response that is left unfinished is reset.
void exchange::end_or_wait(http::progress body, instant wake_at) {
    if (body == http::progress::done) return end();
    if (body == http::progress::broken) return end(ending::aborted);
    state_.wake_at = wake_at;
}

void exchange::reset() {
    timer_.cancel();
    if (wake_target_) *std::exchange(wake_target_, nullptr) = nullptr;
    gate_.reset();
    enqueuer_.reset();
    tunnel_.reset();
    primary_.reset();
    substitute_.reset();
    // Only now does the caller get the last of its response, so its next request finds the slot free.
    request_.caller.reset();
    // It refers to the plan, which the assignment would let go of first.
    state_.sharing.reset();
    if (state_.recorder) state_.recorder->submit(*home_.outputs, request_.id, state_.via, now());
    request_.reset();
    state_ = {};
}

}  // namespace seawall::proxy
