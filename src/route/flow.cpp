#include "route/flow.hpp"

#include <algorithm>
#include <span>
#include <utility>
#include <variant>

#include "config/model/route_terms.hpp"
#include "core/assert.hpp"
#include "route/rules.hpp"

namespace seawall::route {
namespace {

using action = step::action;

step enqueue(std::size_t queue, ending how) {
    return {.what = action::enqueue, .target = queue, .why = how};
}

}  // namespace

step flow::ask(const step& next) {
    asked_ = next.what;
    return next;
}

step flow::proceed() {
    SEAWALL_ASSERT(!asked_ ||
                   asked_for(action::identify, action::check_pressure, action::charge_limits, action::keep_order,
                             action::share, action::divert, action::cover_error, action::serve_stale));
    return ask(advance());
}

step flow::advance() {
    const config::route& settings = route_->settings;
    switch (next_) {
        case stage::identity:
            next_ = stage::pressure;
            if (settings.auth != config::auth_mode::none) return {action::identify};
            [[fallthrough]];
        case stage::pressure:
            // Before the limits, so that a request that is shed spends no quota.
            next_ = stage::limits;
            return {action::check_pressure};
        case stage::limits:
            next_ = stage::order;
            if (!route_->limits.empty() || !settings.observed_limits.empty()) return {action::charge_limits};
            [[fallthrough]];
        case stage::order:
            // After the limits, so that bad tokens are counted too.
            if (token_is_bad_) return {action::refuse_token};
            if (settings.respond) return {action::give_fixed_answer};
            next_ = stage::queue;
            if (!route_->policy.queues.empty() && !route_->queue && can_be_queued()) return {action::keep_order};
            [[fallthrough]];
        case stage::queue:
            if (overflow_) return enqueue(*overflow_, ending::fallback_queue);
            if (route_->queue) return enqueue(*route_->queue, ending::queued);
            next_ = stage::call;
            // Before the cache, since each side has its own.
            if (canary_.trial != nullptr) choose_side();
            if (settings.cache || settings.collapse) return {action::share};
            [[fallthrough]];
        case stage::call: return call_dependency();
        case stage::divert:
        case stage::cover:
        case stage::fallbacks: break;
    }
    return fall_back();
}

bool flow::accepts_without_token(bool sent_a_bad_one) {
    SEAWALL_ASSERT(asked_for(action::identify));
    token_is_bad_ = sent_a_bad_one || route_->settings.auth == config::auth_mode::mandatory;
    return !token_is_bad_;
}

step flow::over_limit(std::size_t limit, bool may_pass_later) {
    SEAWALL_ASSERT(asked_for(action::charge_limits) && is_charged(route_->policy.limits[limit]));
    const std::string& queue = route_->policy.limits[limit].overflow;
    if (queue.empty() || !may_pass_later || token_is_bad_ || !can_be_queued())
        return ask({.what = action::refuse_quota, .target = limit});
    overflow_ = position_of(route_->policy.queues, queue);
    return ask({action::charge_limits});
}

step flow::behind(std::size_t queue) {
    SEAWALL_ASSERT(asked_for(action::keep_order));
    return ask(enqueue(queue, ending::fallback_queue));
}

step flow::not_queued(ending why) {
    SEAWALL_ASSERT(asked_for(action::enqueue));
    const bool callers_mistake = why == ending::key_reused || why == ending::bad_request;
    if (next_ != stage::fallbacks || callers_mistake) return ask({action::give_queues_refusal});
    // A store that failed may have kept it all the same.
    perhaps_queued_ |= why == ending::queue_unavailable;
    queue_refused_ |= why != ending::too_large;
    return ask(fall_back());
}

step flow::timed_out() {
    SEAWALL_ASSERT(asked_for(action::share));
    return ask(refuse_here(ending::timeout, route_->to));
}

step flow::failed(const failed_call& how) {
    SEAWALL_ASSERT(asked_for(action::screen, action::call, action::divert, action::call_substitute));
    if (next_ == stage::fallbacks) {
        substitute_ = how;
        // The cache may have been refreshed meanwhile.
        next_ = stage::cover;
    } else {
        primary_ = how;
        note_call_ended(how.sent ? canary_call::ending::failed : canary_call::ending::unsent);
        if (may_turn_to_main()) {
            route_ = canary_.main;
            canary_.call.side = side::main;
            canary_.driver->change_side(side::main);
            note_call_began();
            return ask({action::call});
        }
    }
    return ask(fall_back());
}

// A retry hides a failure from the caller, but must not hide it from the comparison.
void flow::answered(bool after_a_retry) {
    note_call_ended(after_a_retry ? canary_call::ending::failed : canary_call::ending::good);
}

void flow::abandoned() {
    note_call_ended(canary_call::ending::abandoned);
}

void flow::choose_side() {
    canary_.call.caller = canary_.trial->place_of(canary_.driver->canary_caller());
    canary_.call.side = canary_.trial->side_of(canary_.call.caller);
    if (canary_.call.side == side::main) return;
    route_ = route_->canary_side.get();
    canary_.driver->change_side(side::canary);
}

void flow::note_call_began() {
    if (canary_.trial == nullptr) return;
    canary_.is_calling = true;
    canary_.call.began = driver_->now();
}

void flow::note_call_ended(canary_call::ending how) {
    if (!std::exchange(canary_.is_calling, false)) return;
    canary_.call.how = how;
    if (const auto news = canary_.trial->record(canary_.call, driver_->now())) canary_.driver->announce(*news);
}

// A canary that is down costs its callers nothing. One that saw the request keeps it, as any dependency would.
bool flow::may_turn_to_main() const {
    return canary_.call.side == side::canary && canary_.main->settings.canary->judged && !primary_.sent &&
           !primary_.was_diverted && driver_->can_send_body_again() &&
           driver_->now() < wait_deadline(canary_.call.began);
}

step flow::call_dependency() {
    for (const std::size_t needed : route_->required) {
        if (const auto refused = driver_->breaker_refusal(needed))
            return refuse_here(ending::breaker_open, needed, refused->retry_after);
    }
    if (route_->settings.optional && !driver_->admits_optional_work(route_->to))
        return refuse_here(ending::overloaded, route_->to);
    next_ = stage::divert;
    note_call_began();
    return {route_->dependency().quarantine.to.empty() ? action::call : action::screen};
}

step flow::refuse_here(ending why, std::size_t dependency, std::optional<duration> retry_after) {
    refusal_ = {.what = action::refuse, .target = dependency, .why = why, .retry_after = retry_after};
    primary_ = {.why = why};
    next_ = stage::cover;
    return fall_back();
}

step flow::fall_back() {
    const config::route& settings = route_->settings;
    if (next_ == stage::divert) {
        next_ = stage::cover;
        if (!route_->dependency().quarantine.to.empty() && !primary_.was_diverted && primary_.sent &&
            may_repeat(true, repeat_to::other_dependency) && driver_->can_send_body_again()) {
            return {action::divert};
        }
    }
    if (next_ == stage::cover) {
        next_ = stage::fallbacks;
        if (settings.cache || settings.collapse) return {action::cover_error};
    }
    const std::string_view reason = primary_.has_response ? "failed" : name_of(primary_.why);
    while (next_fallback_ < settings.fallbacks.size()) {
        const std::size_t index = next_fallback_++;
        if (!driver_->meets(settings.fallbacks[index].when, reason)) continue;
        if (const auto chosen = step_for(index)) return *chosen;
    }
    return give_up();
}

// Nothing if the fallback cannot take this request.
std::optional<step> flow::step_for(std::size_t fallback) const {
    const config::fallback& choice = route_->settings.fallbacks[fallback];
    const std::size_t target = route_->fallback_targets[fallback];
    if (std::holds_alternative<config::stale_fallback>(choice.action))
        return step{.what = action::serve_stale, .fallback = &choice};
    if (std::holds_alternative<config::static_response>(choice.action))
        return step{.what = action::respond, .fallback = &choice};

    const bool sent_elsewhere = perhaps_queued_ || (substitute_ && substitute_->sent);
    if (!may_repeat(sent_elsewhere, repeat_to::other_dependency) || !driver_->can_send_body_again())
        return std::nullopt;
    if (std::holds_alternative<config::dependency_fallback>(choice.action)) {
        if (!may_repeat(primary_.sent, repeat_to::other_dependency) || driver_->now() >= request_.deadline)
            return std::nullopt;
        return step{.what = action::call_substitute, .target = target, .fallback = &choice};
    }
    const bool same = route_->policy.queues[target].to == route_->settings.to;
    if (!can_be_queued() || !may_repeat(primary_.sent, same ? repeat_to::same_dependency : repeat_to::other_dependency))
        return std::nullopt;
    return step{.what = action::enqueue, .target = target, .fallback = &choice, .why = ending::fallback_queue};
}

step flow::give_up() {
    if (was_shed_for_nothing()) {
        fallbacks_spent_ = true;
        next_fallback_ = 0;
        next_ = stage::divert;
        return {action::call};
    }
    // If a substitute may have acted on the request, the caller must not be told that nothing happened.
    if (substitute_ && !may_repeat(substitute_->sent, repeat_to::other_dependency))
        return {action::give_substitutes_failure};
    if (queue_refused_ && !primary_.has_response) return {action::give_queues_refusal};
    return refusal_.value_or(step{action::give_failure});
}

// The call gave up its place early for a fallback that then had nothing, as when no stale answer is stored. The request
// must fare no worse than on a route without one.
bool flow::was_shed_for_nothing() const {
    const bool was_shed = !refusal_ && !primary_.sent && !primary_.has_response && !primary_.was_diverted &&
                          primary_.why == ending::overloaded && route_->dependency().options.bulkhead.is_auto();
    return was_shed && !substitute_ && !queue_refused_ && has_fallback_for_overload(0) &&
           driver_->can_send_body_again();
}

bool flow::can_be_queued() const {
    return !request_.is_grpc && is_write(request_.method);
}

bool flow::may_repeat(bool sent, repeat_to where) const {
    return !sent || seawall::may_repeat(options_for(route_->dependency()), true, where);
}

bool flow::has_fallback_for_overload(std::size_t from) const {
    const auto may_answer = [this](const config::fallback& choice) {
        if (std::holds_alternative<config::stale_fallback>(choice.action) && request_.method != "GET") return false;
        if (std::holds_alternative<config::queue_fallback>(choice.action) && !can_be_queued()) return false;
        return driver_->meets(choice.when, "overloaded");
    };
    return !fallbacks_spent_ && std::ranges::any_of(std::span{route_->settings.fallbacks}.subspan(from), may_answer);
}

instant flow::wait_deadline(instant arrived) const {
    return std::min(request_.deadline, arrived + config::total_timeout(route_->settings, route_->dependency()));
}

call_options flow::options_for(const config::dependency& to) const {
    const bool has_key = request_.has_key || (route_->may_queue && !request_.is_grpc);
    return {.idempotent = is_idempotent_on(route_->settings, request_.method),
            .keyed = has_key && honours_keys(to),
            .once = request_.is_repeat,
            .deadline = request_.deadline,
            .total_timeout = route_->settings.timeout,
            .has_fallback = has_fallback_for_overload(next_fallback_)};
}

}  // namespace seawall::route
