#include "proof/simulate/exchange.hpp"

#include <algorithm>
#include <variant>

#include "proof/simulate/backlog.hpp"

namespace seawall::simulate {

using route::ending;

void exchange::start(replica& home, const route_plan* route, const envelope& received, return_address from) {
    state_ = {.home = &home, .via = route, .received = received, .from = from, .arrived = now(), .starting = true};
    if (++home.connections > policy().inbound.max_connections) {
        finish(problem_reply(ending::overloaded));
    } else if (route == nullptr) {
        finish(problem_reply(ending::no_route));
    } else {
        const route::request_facts facts{.method = received.as->request.head.method,
                                         .has_key = received.as->has_key,
                                         .is_repeat = received.repeated,
                                         .deadline = received.deadline};
        state_.flow.emplace(*route, facts, static_cast<driver&>(*this));
        state_.to = route->to;
        if (const auto& trial = home.canaries[route->number]) state_.flow->use_canary(*trial, *this);
        proceed();
    }
    state_.starting = false;
}

void exchange::act() {
    switch (state_.at) {
        case phase::limits: return follow_limits();
        case phase::call: return follow();
        case phase::reply: return finish(state_.answer);
    }
}

bool exchange::abandon() {
    if (state_.flow) state_.flow->abandoned();
    cancel_call();
    quota_.reset();
    release();
    return true;
}

void exchange::take(const route::step& next) {
    using action = route::step::action;
    switch (next.what) {
        case action::identify:
            if (!origin().token) state_.flow->accepts_without_token(false);
            return proceed();
        // The model has no memory to run short of, no URLs to keep in order, no cache and no harmful requests.
        case action::check_pressure:
        case action::keep_order:
        case action::share:
        case action::divert:
        case action::cover_error: return proceed();
        case action::charge_limits: return charge_limits();
        case action::enqueue: return enqueue(next);
        case action::screen:
        case action::call: return start_call(state_.to, false);
        case action::call_substitute: return start_call(next.target, true);
        case action::serve_stale: return serve_stale(std::get<config::stale_fallback>(next.fallback->action));
        case action::respond:
            return finish(
                {.status = static_cast<unsigned>(std::get<config::static_response>(next.fallback->action).status),
                 .fallback = true});
        case action::give_fixed_answer:
            return finish({.status = static_cast<unsigned>(state_.via->settings.respond->status)});
        case action::refuse_token: return finish(problem_reply(ending::bad_token));
        case action::refuse_quota: return refuse_quota(policy().limits[next.target]);
        case action::refuse: return finish(problem_reply(next.why, next.retry_after));
        case action::give_queues_refusal:
            return relay({.retried = state_.failure.retried, .why = ending::queue_full}, false);
        case action::give_failure: return relay(state_.failure, false);
        case action::give_substitutes_failure: return relay(state_.substitutes_failure, true);
    }
}

std::optional<refusal> exchange::breaker_refusal(std::size_t dependency) const {
    return state_.home->links[dependency].guards.breaker().peek(now());
}

bool exchange::admits_optional_work(std::size_t dependency) {
    link& to = state_.home->links[dependency];
    return to.optional_work->admits(world_.is_overloaded(to.guards), now());
}

std::string_view exchange::canary_caller() {
    const config::route& settings = state_.via->settings;
    if (settings.canary->per_request) return session_key_ = std::to_string(++state_.home->requests_drawn);
    return state_.received.tenant != 0 ? tenant() : origin().canary_caller(settings, session_key_);
}

void exchange::change_side(route::side to) {
    state_.to = to == route::side::canary ? state_.via->canary_side->to : state_.via->to;
}

void exchange::announce(const route::canary_news& news) {
    if (!news.rolled_back) return;
    report::run& run = world_.seen.run;
    const duration at = now() - world::start;
    if (!run.detected && run.fault_began && at >= *run.fault_began) run.detected = at;
    if (world_.seen.canary_rollbacks++ == 0) run.marks.push_back({at, "canary rolled back"});
}

void exchange::charge_limits() {
    charges_.clear();
    charged_limits_.clear();
    keys_.resize(std::max(keys_.size(), state_.via->limits.size()));
    const std::int64_t cost = origin().cost(state_.via->settings.cost);
    for (const std::size_t index : state_.via->limits) {
        const config::limit& limit = policy().limits[index];
        if (!state_.flow->is_charged(limit) || !origin().is_counted_by(limit)) continue;
        charges_.push_back({state_.home->limits[index].get(), key(limit.key, keys_[charges_.size()]), cost});
        charged_limits_.push_back(index);
    }
    if (charges_.empty()) return proceed();
    quota_.emplace(charges_, state_.arrived, this, state_.flow->wait_deadline(state_.arrived));
    state_.at = phase::limits;
    follow_limits();
}

void exchange::follow_limits() {
    const quota decided = quota_->poll(now());
    if (decided.wait_until) return wake_at(*decided.wait_until);
    quota_.reset();
    if (decided) return proceed();
    state_.quota_due = decided.retry_after;
    take(state_.flow->over_limit(charged_limits_[decided.charge], decided.retry_after.has_value()));
}

void exchange::refuse_quota(const config::limit& limit) {
    reply refused = problem_reply(ending::rate_limited, state_.quota_due);
    if (limit.respond) refused.status = limit.respond->status;
    finish(refused);
}

void exchange::enqueue(const route::step& next) {
    if (!state_.home->queues[next.target]->accept(state_.received))
        return take(state_.flow->not_queued(ending::queue_full));
    finish({.status = 202, .fallback = next.why == ending::fallback_queue});
}

void exchange::start_call(std::size_t dependency, bool is_substitute) {
    link& to = state_.home->links[dependency];
    const route_plan& via = *state_.via;
    const route::request& sent = state_.received.as->request;
    call_options options = state_.flow->options_for(to.settings);
    options.priority = origin().priority_on(via.settings);
    options.retry = state_.home->retries[via.number].get();
    options.kind = via.kinds.name(sent.head.method, sent.target, false, now(), kind_);
    options.affinity = key(to.settings.hash_by, session_key_);
    options.key = key(via.settings.share_by, share_key_);
    if (options.key.empty()) {
        // Without tenants, all calls come from one address, as in a drill.
        options.caller = state_.received.tenant != 0 ? tenant() : "local";
        options.credential = origin().credential();
    }
    state_.at = phase::call;
    state_.calls_substitute = is_substitute;
    begin_call(to, options, state_.received, is_substitute ? now() : state_.arrived, &via.settings);
    follow();
}

void exchange::follow() {
    const std::optional<call_end> ended = follow_call();
    if (!ended) return;
    if (ended->delivered) {
        state_.flow->answered(ended->needed_a_retry);
        return relay(*ended, state_.calls_substitute);
    }
    (state_.calls_substitute ? state_.substitutes_failure : state_.failure) = *ended;
    take(state_.flow->failed({.sent = ended->sent, .has_response = ended->answer.has_value(), .why = ended->why}));
}

void exchange::serve_stale(const config::stale_fallback& rule) {
    const auto kept = state_.home->last_good.find(state_.received.as);
    if (kept == state_.home->last_good.end() || now() - kept->second > rule.max_age) return proceed();
    finish({.fallback = true});
}

void exchange::relay(const call_end& ended, bool from_substitute) {
    reply answer = ended.answer ? *ended.answer : problem_reply(ended.why, ended.retry_after);
    answer.no_retry |= ended.retried;
    answer.fallback |= from_substitute && ended.answer;
    const bool is_good = answer.is == reply::form::whole && answer.status / 100 == 2 && !answer.fallback;
    const request_kind* sent = state_.received.as;
    if (state_.via->keeps_stale && is_good && sent->is_plain_get) state_.home->last_good[sent] = now();
    finish(answer);
}

void exchange::finish(reply answer) {
    if (state_.starting) {
        state_.answer = answer;
        state_.at = phase::reply;
        return wake_at(now() + round_trip);
    }
    const return_address from = state_.from;
    release();
    from.to->hear(from.tag, answer);
}

void exchange::release() {
    wake_at(never);
    --state_.home->connections;
    return_to_pool();
}

std::string_view exchange::tenant() const {
    return {reinterpret_cast<const char*>(&state_.received.tenant), sizeof state_.received.tenant};
}

std::string_view exchange::key(const config::request_key& which, std::string& storage) const {
    if (which.from == config::request_key::source::global) return {};
    if (state_.received.tenant != 0) return tenant();
    if (which.from != config::request_key::source::claim) return origin().key(which, storage);
    return origin().head.fields.only(http::known::authorization).value_or("");
}

}  // namespace seawall::simulate
