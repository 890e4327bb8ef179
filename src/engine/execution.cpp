// The execution's side of the conversation with its driver. Its parts: execution_start.cpp admits attempts,
// execution_finish.cpp scores them, and execution_decide.cpp chooses what follows.
#include <algorithm>

#include <seawall/detail/shortcut.hpp>
#include <seawall/execution.hpp>

#include "engine/observing.hpp"
#include "engine/origin.hpp"
#include "engine/pipeline_state.hpp"

namespace seawall {

using stage = detail::flight::stage;

std::string_view detail::flight::address() const {
    return target ? std::string_view{target->address} : std::string_view{};
}

void detail::flight::release_slot(std::uint32_t kind, instant now) {
    if (!sampled_as) return slot.release();
    slot.release({*sampled_as, took, waited, kind, started}, now);
}

execution::execution(detail::pipeline_state& guards, const call_options& call, instant now, waker_source& wakers)
    : guards_{guards},
      wakers_{wakers},
      call_{.repeatable = may_repeat(call, true),
            .once = call.once,
            .has_fallback = call.has_fallback,
            .priority = call.priority,
            .deadline = call.deadline,
            .retry = call.retry,
            .affinity = detail::affinity_of(call.affinity)},
      owner_{call.key},
      origin_{detail::caller_of(call, guards.secret)},
      subject_{guards.breaker.identify(call.kind, origin_.caller ^ origin_.credential, now)},
      began_{now},
      total_timeout_{guards.total_timeout_for(call)},
      total_deadline_{now + total_timeout_},
      next_start_{now} {
    origin_.kind = subject_.kind;
    if (total_timeout_ > guards.total_timeout.load(std::memory_order_relaxed)) longer_attempt_ = total_timeout_;
}

execution::execution(const pipeline& guards, const call_options& call, instant now, waker_source& wakers,
                     std::string_view outer_traceparent)
    : execution{*guards.state_, call, now, wakers} {
    if (guards_.tracer)
        observer_ = guards_.tracer(guards_.name, call.traceparent.empty() ? outer_traceparent : call.traceparent, now);
    if (observer_ && !call.kind.empty()) observer_->call_named(call.kind);
    plain_ = guards_.plain.load(std::memory_order_relaxed);
    guards_.counts.add(detail::pipeline_state::calls);
    // A call that may not be repeated goes to one endpoint, like any other.
    if (!plain_ && call_.repeatable) quorum_ = options().quorum;
}

execution::execution(detail::shortcut& begun, const call_options& call, instant deadline, waker_source& wakers)
    : execution{*std::exchange(begun.guards, nullptr), call, begun.started, wakers} {
    shorten(deadline);
    permit_ = std::move(begun.permit);
    permit_.held_.call.caller = subject_.caller;
    start(open_flight(std::move(begun.slot), begun.started));
}

execution::~execution() {
    for (flight& attempt : flights()) {
        if (attempt.target) guards_.balancer.release_unscored(*attempt.target);
    }
}

step execution::next(instant now) {
    const detail::observing scope{guards_, observer_.get()};
    for (;;) {
        if (!ended()) expire(now);
        for (flight& attempt : flights()) {
            if (attempt.at != stage::to_abort) continue;
            attempt.at = stage::aborting;
            return {.what = step::action::abort, .attempt = attempt.id};
        }
        if (ended()) return ending();
        // Only now, because the driver may have said that an aborted attempt was never sent.
        if (undecided_) {
            decide(now);
            continue;
        }
        for (flight& attempt : flights()) {
            if (attempt.at == stage::held_back && now >= attempt.held_until && !attempt.inject_error)
                return start(attempt);
        }
        if (now < next_start_) return wait_step(now);
        flight* admitted = admit(now);
        if (admitted && admitted->held_until <= now && !admitted->inject_error) return start(*admitted);
        if (queueing_) return wait_step(now);
    }
}

step execution::wait_step(instant now) {
    instant until = queueing_ ? queueing_->ask_again : next_start_;
    until = std::min(until, any_flight(&flight::is_uploading) ? call_.deadline : deadline(now));
    for (const flight& attempt : flights()) {
        if (attempt.pending()) until = std::min(until, attempt.deadline);
        if (attempt.at == stage::held_back) until = std::min(until, attempt.held_until);
    }
    return {.until = until};
}

step execution::ending() const {
    return {.what = ending_,
            .attempt = last_.attempt,
            .reason = failed_for_,
            .sent = sends_ > 0,
            .retried = retried_,
            .status = ending_ == step::action::fail ? last_.status : 0,
            .retry_after = last_.retry_after};
}

void execution::answered(attempt_id attempt, const outcome& how, instant now) {
    const detail::observing scope{guards_, observer_.get()};
    flight* found = find(attempt);
    if (!found || !found->pending()) return;
    permit_.note_progress(now);
    take_answer(*found, how, now);
}

void execution::explain(attempt_id attempt, std::error_code error, const std::exception_ptr& exception) {
    if ((!error && !exception) || (!guards_.on_event && !observer_)) return;
    const flight* found = find(attempt);
    if (!found || !found->pending()) return;
    error_ = std::make_unique<detail::attempt_error>(detail::attempt_error{attempt, error, exception});
}

event execution::with_cause(event happened) const {
    happened.status = last_.status;
    if (error_ && error_->attempt == last_.attempt) {
        happened.error = error_->code;
        happened.exception = error_->exception;
    }
    return happened;
}

void execution::give_slot_back(attempt_id attempt, instant now) {
    const detail::observing scope{guards_, observer_.get()};
    flight* found = find(attempt);
    if (found && found->at == stage::answered) found->release_slot(origin_.kind, now);
}

void execution::closed(attempt_id attempt, const outcome& how, instant now) {
    const detail::observing scope{guards_, observer_.get()};
    flight* found = find(attempt);
    if (!found) return;
    if (found->pending()) {
        take_answer(*found, how, now);
    } else if (found->at == stage::answered) {
        if (how.verdict == verdict::failure) {
            found->scored = verdict::failure;
            found->ending = how.timed_out ? attempt_ending::timeout : attempt_ending::failure;
        }
        if (how.verdict == verdict::failure && last_.attempt == attempt) last_.scored = verdict::failure;
    } else if (!how.sent && std::exchange(found->counted_as_sent, false)) {
        --sends_;
    }
    vacate(*found, now);
    if (ended() && last_.attempt == attempt) score(now);
}

void execution::uploading(attempt_id attempt, instant now) {
    flight* found = find(attempt);
    if (!found || found->at != stage::running) return;
    if (!any_flight(&flight::is_uploading)) upload_began_ = now;
    found->at = stage::uploading;
    permit_.note_progress(now);
    found->deadline = call_.deadline;
    // A hedge would only race the caller's own upload.
    if (purpose_ == purpose::hedge) next_start_ = never;
}

void execution::uploaded(attempt_id attempt, instant now) {
    flight* found = find(attempt);
    if (!found || !found->is_uploading()) return;
    leave_stage(*found, stage::running, now);
    found->started = now;
    set_deadline(*found, now);
    if (!plain_ && next_start_ == never) plan_companion(now);
}

void execution::forbid_repeats() {
    repeatable_ = false;
}

void execution::turn_away(const refusal& why, instant now) {
    const detail::observing scope{guards_, observer_.get()};
    if (!ended() && attempts_ == 0) refuse(why, now);
}

void execution::cancel(instant now) {
    const detail::observing scope{guards_, observer_.get()};
    if (ended()) return;
    for (flight& attempt : flights()) {
        if (attempt.pending()) abandon(attempt, now);
    }
    leave_queue(now);
    fail(reason::cancelled, now);
}

// The caller will wait no longer, which the bulkhead needs to know.
void execution::leave_queue(instant now) {
    if (queueing_ && purpose_ == purpose::first) queueing_->ticket.abandon(now);
}

void execution::leave_stage(flight& attempt, stage next, instant now) {
    const bool was_uploading = attempt.is_uploading();
    attempt.at = next;
    if (was_uploading && !any_flight(&flight::is_uploading)) total_deadline_ += now - upload_began_;
}

std::span<detail::flight> execution::flights() {
    return several_.empty() ? std::span{&only_, 1} : std::span{several_};
}

detail::flight* execution::find(attempt_id attempt) {
    for (flight& each : flights()) {
        if (each.id == attempt && each.at != stage::vacant) return &each;
    }
    return nullptr;
}

bool execution::any_flight(bool (flight::*test)() const) {
    return std::ranges::any_of(flights(), test);
}

// The total timeout stands still while any attempt uploads.
instant execution::total_deadline(instant now) {
    return any_flight(&flight::is_uploading) ? total_deadline_ + (now - upload_began_) : total_deadline_;
}

instant execution::deadline(instant now) {
    return std::min(total_deadline(now), call_.deadline);
}

const pipeline_options& execution::options() {
    if (!options_) options_ = guards_.current_options();
    return *options_;
}

}  // namespace seawall
