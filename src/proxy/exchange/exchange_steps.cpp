// How an exchange takes each step of the route's flow.
#include <variant>

#include "http/text.hpp"
#include "proxy/cache/answer_keys.hpp"
#include "proxy/cache/stale.hpp"
#include "proxy/exchange/exchange.hpp"
#include "proxy/exchange/redirects.hpp"
#include "proxy/request/failures.hpp"
#include "route/session_cookie.hpp"
#include "supervisor/poison_tracker.hpp"
#include "telemetry/journal.hpp"

namespace seawall::proxy {

void exchange::take(const route_step& next) {
    using action = route_step::action;
    const plan& within = *state_.within;
    if (logging()) log_own_refusal();
    switch (next.what) {
        case action::identify: state_.at = phase::token; return;
        case action::check_pressure: return check_pressure();
        case action::charge_limits:
            gate_.start(request_, via(), *state_.flow, *this, home_.shared_quotas);
            state_.at = phase::limits;
            return;
        case action::keep_order:
            if (!order_.start(within, via(), wait_deadline(), now(), *this)) return proceed();
            state_.at = phase::order;
            return;
        case action::enqueue: return enqueue(next);
        case action::share: return start_sharing();
        case action::screen: return start_screening();
        case action::call: return start_call(primary_, via().to);
        case action::divert: {
            const std::uint64_t fingerprint = state_.screening.fingerprint();
            return fingerprint != 0 && via().to.suspects->is_dangerous(fingerprint, now()) ? divert() : proceed();
        }
        case action::cover_error: return cover_error();
        case action::call_substitute:
            return start_call(substitute_, within.dependencies[next.target],
                              !std::get<config::dependency_fallback>(next.fallback->action).keep_credentials);
        case action::serve_stale: return serve_stale(std::get<config::stale_fallback>(next.fallback->action));
        case action::respond:
            state_.out.serve_page(std::get<config::static_response>(next.fallback->action));
            return end();
        case action::give_fixed_answer: state_.out.give_fixed_answer(*via().settings.respond); return end();
        case action::refuse_token: state_.out.refuse_token(*request_.token_fault); return end();
        case action::refuse_quota:
            state_.out.refuse_quota(within.policy.limits[next.target], gate_.refusal());
            return end();
        case action::refuse:
            return refuse({.reason = next.why,
                           .dependency = within.dependencies[next.target].settings.name,
                           .retry_after = next.retry_after});
        case action::give_queues_refusal:
            return refuse(*state_.queue_refusal, status_of(*state_.queue_refusal) >= 500 && primary_.retried());
        case action::give_failure: return give_failure_of(primary_);
        case action::give_substitutes_failure: return give_failure_of(substitute_);
    }
}

std::optional<refusal> exchange::breaker_refusal(std::size_t dependency) const {
    return state_.within->dependencies[dependency].guards.breaker().peek(now());
}

bool exchange::admits_optional_work(std::size_t dependency) {
    const auto& to = state_.within->dependencies[dependency];
    return to.optional_work->admits(to.guards.overloaded(), now());
}

void exchange::change_side(route::side to) {
    state_.via = to == route::side::canary ? state_.matched->canary_side.get() : state_.matched;
    state_.screening = {};
    if (!state_.sharing) return;
    // The other side's cache was asked, and must not be given this side's answer.
    state_.sharing->remove_validators();
    state_.sharing->store_nothing();
}

void exchange::announce(const route::canary_news& news) {
    const std::string& name = via().settings.name;
    home_.journal->record({.severity = news.rolled_back ? telemetry::severity::critical : telemetry::severity::info,
                           .kind = news.rolled_back ? "canary_rolled_back" : "canary_stepped_up",
                           .subject = name,
                           .text = "route " + name + ": " + news.text,
                           .alert = news.rolled_back});
}

void exchange::follow_token() {
    using identity::finding;
    const std::optional<finding> found = state_.token.advance(request_, home_.tokens, wait_deadline(), now());
    if (!found) {
        state_.wake_at = state_.token.wake_at();
        return;
    }
    if (found == finding::no_keys) return refuse({.reason = ending::keys_unavailable, .detail = explain(*found)});
    if (!request_.token && !state_.flow->accepts_without_token(found != finding::missing)) request_.token_fault = found;
    proceed();
}

// It tries no fallback, which would take more room.
void exchange::check_pressure() {
    if (state_.within->pressure->admits(request_.priority_on(via().settings))) return proceed();
    caller().close_afterwards();
    refuse({.reason = ending::overloaded, .detail = "Seawall is short of memory or file descriptors"});
}

void exchange::follow_limits() {
    const quota verdict = gate_.poll(now());
    state_.out.note_delay(gate_.delay());
    if (verdict.wait_until) {
        state_.wake_at = *verdict.wait_until;
        return;
    }
    if (verdict) {
        if (via().settings.show_quota && gate_.has_limits())
            editor_.note_quota(gate_.limit_of(verdict).settings, verdict.remaining);
        charge_observed_limits();
        return proceed();
    }
    const limit& spent = gate_.limit_of(verdict);
    spent.most_limited->count(gate_.key_of(verdict), now());
    if (logging()) logging()->note_limit(spent.settings, verdict);
    take(state_.flow->over_limit(&spent - state_.within->limits.data(), verdict.retry_after.has_value()));
}

// Only once the others have admitted it, since a request that one limit refuses spends none of the rest.
void exchange::charge_observed_limits() {
    std::string decoded;
    for (const limit* each : via().observed_limits) {
        if (!state_.flow->is_charged(each->settings) || !request_.is_counted_by(each->settings)) continue;
        home_.observed.add(*each,
                           {.key = request_.key(each->settings.key, decoded),
                            .cost = request_.cost(via().settings.cost),
                            .arrived = request_.arrived,
                            .deadline = wait_deadline(),
                            .record = logging() ? logging()->pending() : nullptr},
                           home_.shared_quotas);
    }
}

void exchange::follow_order() {
    if (!order_.advance(now(), *this)) {
        state_.wake_at = order_.wake_at();
    } else if (order_.refusal()) {
        refuse(*order_.refusal());
    } else if (order_.behind() != nullptr) {
        take(state_.flow->behind(order_.behind() - state_.within->queues.data()));
    } else {
        proceed();
    }
}

void exchange::enqueue(const route_step& next) {
    // Only after a fallback may the body have to be read again.
    if (next.fallback == nullptr) request_.body.stop_keeping_if_read_to(0);
    enqueuer_.start(state_.within->queues[next.target], via(), now());
    state_.stored_as = next.why;
    state_.at = phase::enqueue;
}

void exchange::follow_enqueuer() {
    const bool over = enqueuer_.advance(now(), *this);
    if (request_.body.fault()) return check_caller();
    if (!over) {
        state_.wake_at = enqueuer_.wake_at();
    } else if (const auto& refused = enqueuer_.refusal()) {
        if (logging()) logging()->add_detail(*refused);
        // That one queue takes no message of this size is less use to the caller than that another is full.
        if (refused->reason != ending::too_large || !state_.queue_refusal) state_.queue_refusal = refused;
        take(state_.flow->not_queued(refused->reason));
    } else {
        state_.out.tell_stored(enqueuer_.target().settings.name, enqueuer_.id(), state_.stored_as);
        end();
    }
}

void exchange::start_screening() {
    // A stream's caller may wait for an answer before it sends more.
    if (via().settings.stream || request_.grpc) return start_call(primary_, via().to);
    state_.screening.start(request_, now());
    state_.at = phase::screening;
}

void exchange::follow_screening() {
    const bool over = state_.screening.advance(request_, now());
    if (request_.body.fault()) return check_caller();
    const std::uint64_t fingerprint = state_.screening.fingerprint();
    if (!over) {
        state_.wake_at = state_.screening.wake_at();
    } else if (fingerprint != 0 && via().to.suspects->is_quarantined(fingerprint, now())) {
        divert();
    } else {
        start_call(primary_, via().to);
    }
}

void exchange::divert() {
    const config::dependency& from = via().to.settings;
    ++via().to.suspects->diverted;
    state_.diverted = true;
    home_.journal->record(
        {.severity = telemetry::severity::warning,
         .kind = "request_quarantined",
         .subject = from.name,
         .text = from.name + ": a request that brings replicas down was sent to " + from.quarantine.to,
         .alert = true,
         .routine = true,
         .request_id = request_.id});
    // It is the same service, so it gets the caller's credentials.
    const plan& within = *state_.within;
    start_call(primary_, within.dependencies[route::position_of(within.policy.dependencies, from.quarantine.to)]);
}

void exchange::start_call(call& which, const dependency& to, bool drop_credentials) {
    // Every voter must be sent the whole body, or none any of it.
    const bool is_keepable = request_.head.body.length <= upload::max_kept;
    if (to.settings.options.quorum > 1 && is_keepable && !request_.body.reserve_next_part())
        return refuse(short_of_memory);
    const bool is_primary = &which == &primary_;
    if (is_primary && via().wired.keeps_stale && !state_.sharing && is_plain_read(request_))
        request_.version = via().to.versions->now(request_);

    call_terms terms{.to = &to,
                     .options = state_.flow->options_for(to.settings),
                     .route = &via().settings,
                     .worker = home_.index,
                     .drop_credentials = drop_credentials,
                     .recorder = state_.recorder.get(),
                     .fingerprint = is_primary && !state_.diverted ? state_.screening.fingerprint() : 0};
    call_options& options = terms.options;
    options.deadline = request_.deadline;  // a background refresh has none
    options.priority = request_.priority_on(via().settings);
    options.retry = via().retry.get();
    // `take_destination` has named it.
    options.kind = request_.destination
                       ? kind_
                       : via().kinds.name(request_.head.method, request_.target, request_.grpc, now(), kind_);
    if (logging()) logging()->note_kind(options.kind);
    state_.out.wait().set_kind(options.kind);
    if (to.settings.options.balance == balance::hash)
        options.affinity = request_.key(to.settings.hash_by, session_key_);
    options.key = request_.key(via().settings.share_by, share_key_);
    if (options.key.empty()) {
        options.caller = request_.client_network();
        options.credential = request_.credential();
        if (options.credential.empty()) options.credential = route::session_cookie(request_.head.fields);
    }
    // The first call's time runs from arrival. A substitute has its own, or a timeout would leave it none.
    which.start(terms, is_primary ? request_.arrived : now(), *this);
    state_.calling = &which;
    state_.at = phase::call;
}

void exchange::follow_call() {
    call& running = *state_.calling;
    const call::state reached = running.advance();
    if (request_.body.fault()) return check_caller();
    if (reached == call::state::running) {
        state_.wake_at = running.wake_at();
        return;
    }
    // A response can break off between being chosen and being relayed.
    const bool has_response = running.response() != nullptr;
    if (reached == call::state::delivered && has_response) {
        state_.flow->answered(running.needed_a_retry());
        if (&running == &primary_) note_live_answer(*state_.within, via(), request_, running.response()->head().status);
        // A call that was shed or diverted may be made again.
        if (&running == &primary_ && logging()) logging()->clear_detail();
        return relay_response_of(running);
    }
    if (logging()) logging()->add_detail(running.cause());
    if (request_.destination && !has_response && running.failure().reason == ending::destination_refused)
        return refuse(running.failure());
    take(state_.flow->failed({.sent = running.sent(),
                              .has_response = has_response,
                              .why = has_response ? ending::relayed : running.failure().reason,
                              .was_diverted = state_.diverted}));
}

void exchange::give_failure_of(const call& failed) {
    failed.response() != nullptr ? relay_response_of(failed) : refuse(failed.failure(), failed.retried());
}

void exchange::relay_response_of(const call& answered) {
    attempt& source = *answered.response();
    const http::response_head& head = source.head();
    const bool is_primary = &answered == &primary_;
    // The other call may still hold a slot, for an error that nobody will read.
    (is_primary ? substitute_ : primary_).reset();
    if (state_.sharing && answer_if_not_modified(head)) return;
    // A substitute's write outdates what the route's own dependency said.
    if (&source.settings() != &via().to.settings && head.status < 400 && !route::is_safe(request_.head.method))
        via().to.versions->note_write(request_);
    // An injected fault must not outlast its injection.
    if (source.is_spoiled() && state_.sharing) state_.sharing->store_nothing();
    const bool may_keep = is_primary && via().wired.keeps_stale && !source.is_spoiled() && !source.is_stream();
    state_.relay = {source, home_.stale, via(),
                    may_keep ? note_answer(home_.stale, request_, via(), head, now()) : nullptr};

    state_.out.begin_relayed(head, request_.grpc ? source.meaning() : head.status,
                             is_primary ? ending::relayed : ending::fallback_to);
    for (const http::field& line : head.fields) {
        const auto moved =
            names_a_url(line) && !request_.destination
                ? as_seen_by_caller(line, request_, {*state_.within, via(), source.settings(), source.where()})
                : std::nullopt;
        caller().add_field(line.name, moved ? std::string_view{*moved} : line.value);
    }
    if (!head.fields.has(http::known::date)) caller().add_field("Date", http::current_date());
    if (answered.retried() && !head.fields.has(http::known::seawall_no_retry))
        caller().add_field("Seawall-No-Retry", "?1");
    if (head.status == 101) return open_tunnel(source);
    caller().end_head(source.framing());
    state_.body_has_length = head.body.length && !source.is_stream();
    state_.at = phase::relay;
}

void exchange::open_tunnel(attempt& source) {
    if (!source.is_tcp()) {
        caller().add_field("Connection", "Upgrade");
        caller().add_field("Upgrade", source.head().upgrade);
    }
    caller().end_head({});
    caller().flush();
    const bool proven = !source.is_tcp() || via().settings.stream;
    tunnel_.emplace(*caller().bare_socket(), source, proven, now());
    state_.at = phase::tunnel;
}

void exchange::follow_tunnel() {
    const std::optional<ending> how = tunnel_->advance(now());
    if (how) return end(how == ending::relayed ? std::nullopt : how);
    state_.wake_at = tunnel_->wake_at();
}

}  // namespace seawall::proxy
