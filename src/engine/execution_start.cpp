// How an attempt gets in: cool-down, breaker, throttle, outbound rate, bulkhead, endpoint, and then its timeout.
#include <algorithm>

#include <seawall/execution.hpp>

#include "core/assert.hpp"
#include "engine/pipeline_state.hpp"
#include "policy/bulkhead/compartment.hpp"

namespace seawall {

// Null when the attempt waits or was refused.
detail::flight* execution::admit(instant now) {
    if (!may_start()) {
        queueing_.reset();
        next_start_ = never;
        undecided_ = true;
        return nullptr;
    }
    detail::permits held;
    if (!pass_guards(held, now)) return nullptr;
    queueing_.reset();
    return &launch(held, now);
}

// Asked at the last moment, because repeats may have been forbidden since the attempt was planned.
bool execution::may_start() const {
    if (purpose_ == purpose::hedge) return hedgeable_ && !call_.once && may_send_again(true);
    return purpose_ == purpose::first || may_send_again(sends_ > 0);
}

// Whatever `held` has gathered is dropped when this fails, so a call that waits holds nothing, and a call that wakes
// asks every guard again.
bool execution::pass_guards(detail::permits& held, instant now) {
    // A call that waits is in exactly one queue.
    SEAWALL_ASSERT(!queueing_ || static_cast<bool>(queueing_->ticket) != (queueing_->pace.home != nullptr));
    if (!plain_ && !pass_cool_down(now)) return false;
    bool paced = false;
    if (queueing_ && queueing_->ticket) {
        admission<bulkhead::slot> answer = queueing_->ticket.poll(now);
        if (!proceed(answer, now)) return false;
        held.slot = std::move(answer.permit);
        queueing_->waited = now - queueing_->waiting_since;
    } else if (queueing_) {
        paced = wait_for_pace(now);
        if (!paced) return false;
    }

    if (pass_breaker(held, now) && pass_throttle(now)) {
        paced = paced || pass_pacer(held, now);
        if (paced && (held.slot || pass_bulkhead(held, now)) && pass_budget(now) && pass_balancer(held, now))
            return true;
    }
    if (paced) guards_.pacer.refund();
    if (queueing_ && held.permit.is_probe() && held.permit.is_automatic()) {
        held.permit.note_waiting(now);
        queueing_->probe = std::move(held.permit);
    }
    return false;
}

bool execution::pass_cool_down(instant now) {
    const instant until = guards_.cool_down_end;
    return now >= until || !guards_.cools_down || refuse({reason::rate_limited, until - now}, now);
}

bool execution::pass_breaker(detail::permits& held, instant now) {
    // One probe covers all the attempts of a vote.
    if (purpose_ == purpose::vote && permit_.is_probe()) return true;
    if (queueing_ && queueing_->probe && !guards_.breaker.fixed_refusal(now)) {
        held.permit = std::move(queueing_->probe);
        return true;
    }
    admission<breaker::permit> answer =
        guards_.breaker.try_acquire(subject_, now, guards_.bulkhead.limiting() && guards_.bulkhead.overloaded(now));
    if (!answer) {
        guards_.bulkhead.keep_limiting(now);
        return refuse(answer.refusal, now);
    }
    const bool alongside = purpose_ == purpose::hedge || purpose_ == purpose::vote;
    if (alongside && answer.permit.is_probe()) return refuse({reason::breaker_open}, now);
    if (!alongside) held.permit = std::move(answer.permit);
    return true;
}

bool execution::pass_throttle(instant now) {
    // The throttle judged this call before it waited, so don't ask it again.
    if (plain_ || queueing_ || options().throttle.enabled == off) return true;
    if (!guards_.draw().chance(guards_.throttle.refusal_share(call_.priority, now))) return true;
    guards_.throttle.record(false, now);
    return refuse({reason::throttled, std::chrono::seconds{1}}, now);
}

bool execution::pass_pacer(const detail::permits& held, instant now) {
    // A slot comes from the bulkhead's queue. If that call queued here again, calls could swap queues for ever.
    if (guards_.pacer.try_acquire(now, static_cast<bool>(held.slot))) return true;
    if (purpose_ == purpose::hedge) {
        if (guards_.pacer.may_have_spare(now)) {
            next_start_ = now + std::chrono::milliseconds{1};
            return false;
        }
        // The shared pace may have answered just now, or have left the matter to this process.
        if (guards_.pacer.try_acquire(now)) return true;
    }
    if (!begin_queueing()) return refuse({reason::throttled}, now);
    return wait_for_pace(now);
}

bool execution::wait_for_pace(instant now) {
    const admission<bool> answer = guards_.pacer.wait(queueing_->pace, queue_request(now), now, wakers_);
    if (answer.wait_until && !queueing_->pace.asking && !std::exchange(queueing_->told_paced, true))
        guards_.emit({.kind = event_kind::paced, .at = now, .attempt = attempts_ + 1});
    return proceed(answer, now);
}

bool execution::pass_bulkhead(detail::permits& held, instant now) {
    // With a backlog, slowness is not chance, and a free slot is only a place in the dependency's queue.
    if (purpose_ == purpose::hedge && guards_.bulkhead.limiting()) return refuse({reason::overloaded}, now);
    held.slot = guards_.bulkhead.try_acquire(owner_);
    if (held.slot) {
        detail::compartment::note_served(held.slot, origin_, now);
        return true;
    }
    if (!begin_queueing()) return refuse({reason::bulkhead_full}, now);
    queueing_->waiting_since = now - queueing_->waited;
    queueing_->ticket = guards_.bulkhead.enqueue(queue_request(now), queueing_->waiting_since, wakers_.make_waker());
    admission<bulkhead::slot> answer = queueing_->ticket.poll(now);
    if (answer.wait_until) guards_.emit({.kind = event_kind::queued, .at = now, .attempt = attempts_ + 1});
    if (!proceed(answer, now)) return false;
    held.slot = std::move(answer.permit);
    return true;
}

// A retry paid before its backoff. A hedge pays last, so that one with no room costs nothing.
bool execution::pass_budget(instant now) {
    return purpose_ != purpose::hedge || guards_.budget.try_hedge(now) || refuse({}, now);
}

bool execution::pass_balancer(detail::permits& held, instant now) {
    if (guards_.balancer.empty()) return true;
    held.endpoint =
        guards_.balancer.pick(tried_, purpose_ == purpose::vote || (purpose_ == purpose::retry && elsewhere_),
                              guards_.bulkhead.limiting(), now, call_.affinity);
    return held.endpoint.target || refuse({reason::no_endpoint, std::chrono::seconds{1}}, now);
}

// A hedge uses spare capacity or none: in a queue it would only add to the delay that it is meant to hide.
bool execution::begin_queueing() {
    if (purpose_ == purpose::hedge) return false;
    if (!queueing_) queueing_ = std::make_unique<detail::queueing>();
    return true;
}

bulkhead::request execution::queue_request(instant now) {
    return {.priority = call_.priority,
            .owner = owner_,
            .deadline = deadline(now),
            .origin = origin_,
            .has_fallback = call_.has_fallback};
}

template <class Permit>
bool execution::proceed(const admission<Permit>& answer, instant now) {
    if (answer) return true;
    if (!answer.wait_until) return refuse(answer.refusal, now);
    queueing_->ask_again = *answer.wait_until;
    return false;
}

// Always false, so that a guard can return it.
bool execution::refuse(const refusal& why, instant now) {
    queueing_.reset();
    next_start_ = never;
    if (purpose_ == purpose::hedge) {
        guards_.emit({.kind = event_kind::hedge_denied, .at = now, .attempt = attempts_ + 1});
    } else if (purpose_ != purpose::vote || why.reason != reason::no_endpoint) {
        guards_.note_refusal(attempts_ + 1, why, now);
    }
    if (purpose_ == purpose::first) last_.retry_after = why.retry_after;
    // A refused retry leaves the dependency's own error standing, which tells the caller more.
    if (purpose_ == purpose::first || purpose_ == purpose::retry) {
        fail(purpose_ == purpose::first ? why.reason : last_.why, now);
    } else {
        undecided_ = true;
    }
    return false;
}

detail::flight& execution::launch(detail::permits& held, instant now) {
    SEAWALL_ASSERT(!ended() && held.slot);
    SEAWALL_ASSERT((purpose_ == purpose::first) == (attempts_ == 0));
    // A probe is judged by itself, not by the attempts that the call made before the breaker opened.
    if (held.permit.is_probe()) last_.scored = verdict::neutral;
    if (held.permit) permit_ = std::move(held.permit);
    if (purpose_ == purpose::first) guards_.budget.record_call(now);
    if (purpose_ == purpose::first && call_.retry) call_.retry->budget.record_call(now);
    guards_.counts.add(detail::pipeline_state::attempts);

    flight& attempt = open_flight(std::move(held.slot), now);
    if (held.endpoint.target) {
        attempt.target = std::move(held.endpoint.target);
        attempt.target_index = held.endpoint.index;
        tried_ |= attempt.target->bit;
    }
    if (observer_) attempt.traceparent = observer_->attempt_started(attempt.id, attempt.address(), now);
    if (plain_) return attempt;

    if (purpose_ == purpose::hedge) {
        ++hedges_;
        guards_.emit({.kind = event_kind::hedge, .at = now, .attempt = attempt.id});
    }
    if (guards_.injecting) draw_faults(attempt, now);
    plan_companion(now);
    return attempt;
}

detail::flight& execution::open_flight(bulkhead::slot slot, instant now) {
    flight& attempt = vacant_flight();
    attempt.id = ++attempts_;
    attempt.at = flight::stage::held_back;
    attempt.started = attempt.held_until = now;
    attempt.waited = now - began_;
    attempt.slot = std::move(slot);
    set_deadline(attempt, now);
    next_start_ = never;
    return attempt;
}

detail::flight& execution::vacant_flight() {
    if (attempts_ == 0) return only_;
    for (flight& each : flights()) {
        if (each.at == flight::stage::vacant) return each = flight{};
    }
    if (several_.empty()) several_.push_back(std::move(only_));
    return several_.emplace_back();
}

void execution::set_deadline(flight& attempt, instant now) {
    const duration timeout = std::max(longer_attempt_, plain_ ? guards_.attempt_timeout.load(std::memory_order_relaxed)
                                                              : guards_.adapted_timeout(options().timeout));
    const instant own = std::min(now + timeout, total_deadline(now));
    attempt.deadline = std::min(own, call_.deadline);
    // A caller's haste, or our own queues and backoffs, are not the dependency's fault.
    const duration due = std::min(timeout, total_timeout_);
    attempt.had_fair_time = own <= call_.deadline && own - now >= due / 2;
}

// Schedules the next attempt that runs beside this one: another vote at once, or a hedge after its delay.
void execution::plan_companion(instant now) {
    if (quorum_ > 0) {
        if (attempts_ < std::ssize(options().endpoints)) want(purpose::vote, now);
        return;
    }
    const hedge_options& hedge = options().hedge;
    if (hedges_ + 1 >= hedge.attempts || permit_.is_probe()) return;
    std::optional<duration> delay = hedge.after;
    if (hedge.percentile) delay = std::max(delay, guards_.latencies.percentile(*hedge.percentile));
    if (delay) want(purpose::hedge, now + *delay);
}

void execution::want(purpose why, instant at) {
    purpose_ = why;
    next_start_ = at;
}

void execution::draw_faults(flight& attempt, instant now) {
    const fault_options& faults = options().faults;
    random_source random = guards_.draw();
    if (random.chance(faults.latency.share)) attempt.held_until += faults.latency.delay;
    // One draw for both, so that each has its stated share.
    const double draw = random.unit();
    attempt.inject_error = draw < faults.errors;
    attempt.spoil = !attempt.inject_error && draw < faults.errors + faults.wrong_results;
    if (attempt.inject_error || attempt.spoil || attempt.held_until > now) {
        guards_.emit(
            {.kind = event_kind::fault_injected, .at = now, .attempt = attempt.id, .delay = attempt.held_until - now});
    }
}

step execution::start(flight& attempt) {
    SEAWALL_ASSERT(attempt.at == flight::stage::held_back && retries_ + hedges_ < attempts_);
    SEAWALL_ASSERT(sends_ == 0 || call_.repeatable);
    attempt.at = flight::stage::running;
    attempt.counted_as_sent = true;
    ++sends_;
    return {.what = step::action::start,
            .attempt = attempt.id,
            .until = attempt.deadline,
            .endpoint = attempt.address(),
            .endpoint_index = attempt.target_index,
            .spoil = attempt.spoil,
            .traceparent = attempt.traceparent};
}

}  // namespace seawall
