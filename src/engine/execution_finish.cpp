// How an attempt ends, and what each guard learns from it.
#include <seawall/execution.hpp>

#include "core/assert.hpp"
#include "engine/pipeline_state.hpp"

namespace seawall {

using sample_ending = bulkhead::sample::ending;

namespace {

attempt_ending attempt_ending_of(const outcome& how) {
    if (how.timed_out) return attempt_ending::timeout;
    if (how.verdict == verdict::failure) return attempt_ending::failure;
    return how.verdict == verdict::success && !how.retry ? attempt_ending::success : attempt_ending::neutral;
}

}  // namespace

void execution::expire(instant now) {
    bool pending = false;
    for (flight& attempt : flights()) {
        if (!attempt.pending()) continue;
        if (now >= attempt.deadline) {
            time_out(attempt, now);
            record(attempt, {.verdict = verdict::failure, .retry = true}, reason::timeout);
            stop(attempt, now);
        } else if (attempt.inject_error && now >= attempt.held_until) {
            // It counts as sent, so that the call is repeated only where a real error would be.
            ++sends_;
            attempt.scored = verdict::failure;
            attempt.ending = attempt_ending::injected_fault;
            record(attempt, {.verdict = verdict::failure, .retry = true}, reason::injected_fault);
            vacate(attempt, now);
        } else {
            pending = true;
        }
    }
    if (pending || now < deadline(now)) return;
    // Out of time with nothing in flight: in a queue, in a backoff, or just now.
    leave_queue(now);
    if (attempts_ == 0) return fail(reason::timeout, now);
    undecided_ = true;
}

void execution::take_answer(flight& attempt, const outcome& how, instant now) {
    const bool late = now >= attempt.deadline && !excuses_lateness_;
    const bool good = how.verdict == verdict::success && !how.retry;
    if (how.over_quota && how.retry_after) guards_.cool_down(*how.retry_after, now);
    if (late) {
        time_out(attempt, now);
    } else {
        learn(attempt, how, now);
    }
    leave_stage(attempt, flight::stage::answered, now);
    if (!how.sent && std::exchange(attempt.counted_as_sent, false)) --sends_;

    // A late success is still delivered, since the work was done. It is scored as the timeout that it was.
    record(attempt, how, late || how.timed_out ? reason::timeout : reason::failed);
    if (good && (!voting() || count_vote(how))) deliver(attempt, now);
}

void execution::learn(flight& attempt, const outcome& how, instant now) {
    // An answer in the middle of an upload says how slow the caller was, not the dependency.
    const bool timed = !attempt.is_uploading();
    attempt.took = timed ? now - attempt.started : duration::zero();
    attempt.scored = how.verdict;
    attempt.ending = attempt_ending_of(how);
    if (how.verdict == verdict::success) guards_.note_success(now);

    if (how.overloaded) {
        attempt.overloaded = true;
        attempt.sampled_as = sample_ending::turned_away;
    } else if (how.timed_out) {
        attempt.sampled_as = sample_ending::abandoned;
        guards_.emit({.kind = event_kind::timeout,
                      .at = now,
                      .attempt = attempt.id,
                      .delay = attempt.took,
                      .endpoint = attempt.address()});
    } else if (how.verdict == verdict::success && timed) {
        attempt.sampled_as = sample_ending::answered;
    } else if (how.sent && timed) {
        attempt.sampled_as = sample_ending::failed;
    }
    if (plain_) return;
    // Errors are often far quicker than real work.
    if (attempt.sampled_as == sample_ending::answered || attempt.sampled_as == sample_ending::abandoned)
        guards_.latencies.record(attempt.took, now);
    if (options().throttle.enabled == on && (how.sent || how.overloaded)) guards_.throttle.record(!how.overloaded, now);
}

void execution::stream_failed(attempt_id attempt, reason why, bool blame, instant now) {
    const detail::observing scope{guards_, observer_.get()};
    flight* found = find(attempt);
    if (!found || found->at != flight::stage::answered) return;
    guards_.emit({.kind = event_kind::stream_failed,
                  .at = now,
                  .attempt = attempt,
                  .reason = why,
                  .endpoint = found->address()});
    found->ending = why == reason::timeout ? attempt_ending::timeout : attempt_ending::failure;
    if (!blame) return drop_score();
    found->scored = verdict::failure;
    // A call that was vouched for is scored a second time. Its own success must not excuse it, so it took no time.
    const duration took = permit_ ? now - found->started : duration::zero();
    if (permit_ || guards_.breaker.try_pass(permit_, subject_, now)) permit_.settle(verdict::failure, now, took, why);
}

void execution::time_out(flight& attempt, instant now) {
    attempt.ending = attempt_ending::timeout;
    if (attempt.had_fair_time && !attempt.is_uploading()) {
        attempt.took = now - attempt.started;
        attempt.scored = verdict::failure;
        attempt.sampled_as = sample_ending::abandoned;
        // Without the attempts that it cut short, an adaptive timeout could only ever shrink.
        if (!plain_) guards_.latencies.record(attempt.took, now);
    } else {
        give_up_on(attempt, now);
    }
    guards_.emit({.kind = event_kind::timeout,
                  .at = now,
                  .attempt = attempt.id,
                  .delay = now - attempt.started,
                  .endpoint = attempt.address()});
}

// The caller would not wait for it. That is neutral, unless it would hide a hang.
void execution::give_up_on(flight& attempt, instant now) {
    if (attempt.is_uploading()) return;
    attempt.took = now - attempt.started;
    attempt.abandoned = true;
    attempt.sampled_as = sample_ending::abandoned;
    if (attempt.hung(guards_.last_success)) attempt.scored = verdict::failure;
}

void execution::abandon(flight& attempt, instant now) {
    give_up_on(attempt, now);
    record(attempt, {}, reason::timeout);
    stop(attempt, now);
}

// The call gets this attempt's result, unless another follows.
void execution::record(const flight& attempt, const outcome& how, reason why) {
    // An attempt that was merely cut short does not wipe out the failure before it.
    const bool says_nothing = attempt.abandoned && attempt.scored == verdict::neutral;
    last_ = {.attempt = attempt.id,
             .why = why,
             .scored = says_nothing ? last_.scored : attempt.scored,
             .retry = how.retry,
             .abandoned = attempt.abandoned && last_.scored != verdict::failure,
             .sent = how.sent,
             .took = attempt.took,
             .retry_after = how.retry_after,
             .status = how.status};
    if (how.retried) retried_ = call_.once = true;
    undecided_ = true;
}

void execution::stop(flight& attempt, instant now) {
    SEAWALL_ASSERT(attempt.pending() || attempt.at == flight::stage::answered);
    if (attempt.at == flight::stage::held_back) return vacate(attempt, now);
    leave_stage(attempt, flight::stage::to_abort, now);
}

void execution::vacate(flight& attempt, instant now) {
    SEAWALL_ASSERT(attempt.at != flight::stage::vacant);
    attempt.at = flight::stage::vacant;
    if (observer_) observer_->attempt_ended(attempt.id, attempt.ending, now);
    if (attempt.target) guards_.balancer.release(*std::exchange(attempt.target, nullptr), attempt, now);
    attempt.release_slot(origin_.kind, now);
}

}  // namespace seawall
