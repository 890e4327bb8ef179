#include <algorithm>

#include <seawall/pipeline.hpp>

#include "core/checker.hpp"
#include "core/entropy.hpp"
#include "core/notify.hpp"
#include "engine/observing.hpp"
#include "engine/pipeline_state.hpp"

namespace seawall {
namespace detail {

pipeline_state::pipeline_state(std::string given_name, const pipeline_options& initial, environment around)
    : name{std::move(given_name)},
      clock{around.clock ? *around.clock : steady_time()},
      on_event{std::move(around.on_event)},
      tracer{std::move(around.tracer)},
      classifier{around.classifier ? std::make_unique<seawall::classifier>(std::move(around.classifier)) : nullptr},
      seed{random_source{around.seed ? *around.seed : fresh_seed()}.next()},
      secret{random_source{~seed}.next(), random_source{~seed - 1}.next()},
      breaker{initial.breaker, [this](const event& happened) { emit(happened); }, secret[0]},
      bulkhead{initial.bulkhead},
      balancer{[this](const event& happened) { emit(happened); }} {
    reconfigure(initial);
}

void pipeline_state::reconfigure(const pipeline_options& fresh) {
    const std::scoped_lock one_at_a_time{reconfiguring_};
    // First, because it alone can still refuse.
    bulkhead.reconfigure(fresh.bulkhead);
    breaker_options breaking = fresh.breaker;
    if (!breaking.is_auto() && !breaking.probe_timeout) breaking.probe_timeout = fresh.timeout.total;
    breaker.reconfigure(breaking);
    budget.reconfigure(fresh.retry);
    pacer.reconfigure(fresh.rate);
    balancer.reconfigure(fresh, clock.now());

    auto replaced = std::make_shared<const pipeline_options>(fresh);
    const std::scoped_lock lock{options_mutex_};
    if (!options_ || options_->faults != fresh.faults) injecting = fresh.faults.enabled == on;
    options_.swap(replaced);
    attempt_timeout = fresh.timeout.attempt;
    total_timeout = fresh.timeout.total;
    plain = !fresh.hedge.after && !fresh.hedge.percentile && fresh.quorum == 0 && fresh.throttle.enabled == off &&
            !fresh.timeout.adaptive.percentile && fresh.faults == fault_options{} && fresh.cool_down == off;
    cools_down = fresh.cool_down == on;
    if (!cools_down) cool_down_end = instant::min();
}

void pipeline_state::cool_down(duration asked, instant now) {
    if (!cools_down || asked <= duration::zero()) return;
    const instant until = now + std::min(asked, longest_cool_down);
    instant before = cool_down_end;
    while (before < until && !cool_down_end.compare_exchange_weak(before, until)) {
    }
    // The calls that were in flight all bring the same news.
    if (before <= now) emit({.kind = event_kind::cooling_down, .at = now, .delay = until - now});
}

std::shared_ptr<const pipeline_options> pipeline_state::current_options() {
    const std::scoped_lock lock{options_mutex_};
    return options_;
}

void pipeline_state::emit(event happened) {
    counts.add(first_event + static_cast<std::size_t>(happened.kind));
    happened.source = name;
    observing::tell(*this, happened);
    if (on_event) notify(on_event, happened);
}

void pipeline_state::note_refusal(int attempt, const refusal& why, instant now) {
    emit({.kind = event_kind::refused, .at = now, .attempt = attempt, .reason = why.reason, .delay = why.retry_after});
}

void pipeline_state::note_failure(event failed) {
    counts.add(first_failure + static_cast<std::size_t>(failed.reason));
    emit(std::move(failed));
}

counters pipeline_state::read_counters() const {
    counters totals{counts.sum(calls), counts.sum(attempts), counts.sum(delivered)};
    for (std::size_t i = 0; i < reason_count; ++i) totals.failures[i] = counts.sum(first_failure + i);
    for (std::size_t i = 0; i < event_kind_count; ++i) totals.events[i] = counts.sum(first_event + i);
    return totals;
}

void pipeline_state::start_meter() {
    const std::scoped_lock lock{options_mutex_};
    if (owned_meter_) return;
    owned_meter_ = std::make_shared<call_meter>();
    meter_.store(owned_meter_.get(), std::memory_order_release);
}

duration pipeline_state::adapted_timeout(const timeout_options& timeout) {
    const adaptive_timeout_options& rule = timeout.adaptive;
    const std::optional<duration> usual = rule.percentile ? latencies.percentile(*rule.percentile) : std::nullopt;
    return usual ? std::clamp(*usual + rule.padding, rule.floor, timeout.attempt) : timeout.attempt;
}

namespace {

// For when the last handle has gone. Blocking calls are counted by thread, since sharing ownership would cost each
// two locked instructions on a contended line. So none of them knows that it is the last, and an alarm looks again.
void delete_when_unheld(pipeline_state* state) {
    if (state->counts.sum(pipeline_state::holds) == 0) return delete state;
    time_source& clock = steady_time();
    clock.set_alarm(clock.now() + std::chrono::milliseconds{50}, [state] { delete_when_unheld(state); });
}

}  // namespace
}  // namespace detail

pipeline::pipeline(std::string name, const pipeline_options& options, environment around)
    : state_{new detail::pipeline_state{std::move(name), detail::validated(options), std::move(around)},
             detail::delete_when_unheld} {}

result<pipeline, option_error> pipeline::create(std::string name, const pipeline_options& options, environment around) {
    if (auto error = validate(options)) return std::move(*error);
    return pipeline{std::move(name), options, std::move(around)};
}

void pipeline::reconfigure(const pipeline_options& options) const {
    state_->reconfigure(detail::validated(options));
}

void pipeline::inject_faults(toggle state) const {
    state_->injecting = state == on;
}

bool pipeline::drain_endpoint(std::string_view address, toggle state) const {
    return state_->balancer.drain(address, state == on, std::max(1, state_->current_options()->quorum));
}

void pipeline::set_endpoints(const std::vector<listed_endpoint>& listed) const {
    state_->balancer.set_endpoints(listed, state_->clock.now());
}

void pipeline::cool_down_until(instant until) const {
    const instant now = state_->clock.now();
    if (until > now) state_->cool_down(until - now, now);
}

instant pipeline::cool_down_end() const {
    return state_->cool_down_end;
}

void pipeline::share_pace(std::shared_ptr<detail::shared_pace> with) const {
    state_->pacer.share(std::move(with));
}

bool pipeline::overloaded() const {
    const instant now = state_->clock.now();
    if (state_->bulkhead.overloaded(now)) return true;
    return !state_->plain && state_->throttle.refusal_share(priority::normal, now) > 0;
}

const std::string& pipeline::name() const {
    return state_->name;
}

pipeline_options pipeline::options() const {
    return *state_->current_options();
}

pipeline_status pipeline::status() const {
    const instant now = state_->clock.now();
    const counters totals = state_->read_counters();
    const instant cooled = state_->cool_down_end;
    return {.breaker = state_->breaker.status(now),
            .bulkhead = state_->bulkhead.status(now),
            .budget = state_->budget.status(now),
            .endpoints = state_->balancer.status(now),
            .attempt_timeout = state_->adapted_timeout(state_->current_options()->timeout),
            .throttled_share = state_->throttle.refusal_share(priority::normal, now),
            .injecting_faults = state_->injecting,
            .counters = totals,
            .cooling_down_for = now < cooled ? std::optional{cooled - now} : std::nullopt};
}

seawall::breaker& pipeline::breaker() const {
    return state_->breaker;
}

time_source& pipeline::clock() const {
    return state_->clock;
}

}  // namespace seawall
