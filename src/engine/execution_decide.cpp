// What follows an attempt that brought no answer to deliver: waiting for the others, a retry, or the end.
#include <algorithm>

#include <seawall/execution.hpp>

#include "core/assert.hpp"
#include "engine/pipeline_state.hpp"

namespace seawall {

void execution::decide(instant now) {
    undecided_ = false;
    if (quorum_ > 0) return decide_vote(now);
    if (!any_flight(&flight::pending) && !plan_retry(now)) return fail(last_.why, now);
    drop_failed_answers(now);
}

// No slot is held during a backoff, or for an answer that will not be used.
void execution::drop_failed_answers(instant now) {
    for (flight& attempt : flights()) {
        if (attempt.at == flight::stage::answered) stop(attempt, now);
    }
}

bool execution::may_send_again(bool sent) const {
    return repeatable_ && (!sent || call_.repeatable);
}

bool execution::plan_retry(instant now) {
    if (!last_.retry || call_.once || permit_.is_probe() || !may_send_again(sends_ > 0)) return false;
    const retry_options& retry = call_.retry ? call_.retry->options : options().retry;
    if (retry.enabled == off || retries_ + 1 >= retry.attempts) return false;
    const std::optional<duration> planned = retry.is_auto() ? auto_retry_delay(retry, now) : fixed_retry_delay(retry);
    if (!planned) return false;
    const duration delay = *planned;
    // There is no point in sleeping towards a deadline, or towards a breaker that will still be open.
    if (now + delay >= deadline(now) || guards_.breaker.peek(now + delay)) return false;
    // Nor towards a cool-down. One that would be over by then is not waited for if a fallback can answer at once.
    if (!plain_ && guards_.is_cooling_down(call_.has_fallback && retry.is_auto() ? now : now + delay)) return false;

    retried_ = true;
    if (!budget().try_retry(now)) {
        guards_.emit(with_cause({.kind = event_kind::retry_denied, .at = now, .attempt = attempts_ + 1}));
        return false;
    }
    ++retries_;
    last_delay_ = delay;
    delayed_ += delay;
    want(purpose::retry, now + delay);
    guards_.emit(with_cause(
        {.kind = event_kind::retry, .at = now, .attempt = attempts_ + 1, .reason = last_.why, .delay = delay}));
    return true;
}

std::optional<duration> execution::fixed_retry_delay(const retry_options& retry) {
    elsewhere_ = false;
    const duration hint = last_.retry_after.value_or(duration::zero());
    if (hint > retry.max_backoff) return std::nullopt;
    random_source random = guards_.draw();
    return std::max(hint, backoff_delay(retry, retries_ + 1, last_delay_, random));
}

// Repeats only what costs the caller and the dependency little.
std::optional<duration> execution::auto_retry_delay(const retry_options& retry, instant now) {
    constexpr duration little = std::chrono::seconds{1};
    // It would only take the place of a call that has had no attempt yet.
    if (last_.sent && guards_.bulkhead.holding_calls()) return std::nullopt;
    // Neither a hang nor a `Retry-After` says anything about another endpoint.
    elsewhere_ = guards_.balancer.has_untried(tried_, now);
    if (elsewhere_) return duration::zero();
    if (last_.sent && (last_.why == reason::timeout || last_.took > little)) return std::nullopt;
    const std::optional<duration> delay = fixed_retry_delay(retry);
    return delay && delayed_ + *delay <= little ? delay : std::nullopt;
}

retry_budget& execution::budget() {
    return call_.retry ? call_.retry->budget : guards_.budget;
}

// Whether this answer completes the quorum. One without a vote agrees with no other.
bool execution::count_vote(const outcome& how) {
    if (!how.vote) return false;
    votes_.push_back(*how.vote);
    return std::ranges::count(votes_, *how.vote) >= quorum_;
}

void execution::decide_vote(instant now) {
    if (!repeatable_ || now >= deadline(now)) {
        next_start_ = never;
        queueing_.reset();
    }
    std::ptrdiff_t possible = std::ranges::count_if(flights(), &flight::pending);
    if (next_start_ != never) possible += std::ssize(options().endpoints) - attempts_;
    std::ptrdiff_t most_agreed = 0;
    for (const std::uint64_t vote : votes_) most_agreed = std::max(most_agreed, std::ranges::count(votes_, vote));
    if (most_agreed + possible >= quorum_) return drop_failed_answers(now);

    // Answers that disagree are the dependency's failure. Too few, for want of room on our side, are not.
    if (std::ssize(votes_) > most_agreed) last_.scored = verdict::failure;
    if (last_.scored == verdict::success) last_.scored = verdict::neutral;
    fail(voting() ? reason::no_quorum : last_.why, now);
}

void execution::deliver(const flight& winner, instant now) {
    SEAWALL_ASSERT(winner.at == flight::stage::answered && winner.id == last_.attempt);
    // The losers are not scored. One that began before the winner was slow, though, and the hedge delay must know.
    for (const flight& loser : std::span{several_}) {
        if (!plain_ && loser.pending() && loser.started < winner.started)
            guards_.latencies.record(now - loser.started, now);
    }
    guards_.counts.add(detail::pipeline_state::delivered);
    end(step::action::deliver, now);
}

void execution::fail(reason why, instant now) {
    end(step::action::fail, now, why);
    guards_.note_failure(with_cause({.kind = event_kind::call_failed, .at = now, .attempt = attempts_, .reason = why}));
}

void execution::end(step::action how, instant now, reason why) {
    SEAWALL_ASSERT(!ended());
    SEAWALL_ASSERT(sends_ >= 0 && sends_ <= attempts_);
    ending_ = how;
    failed_for_ = why;
    // Refusals would make a dependency that is down look quick.
    if (attempts_ > 0) guards_.note_latency(now - began_);
    if (observer_) observer_->call_ended(how == step::action::fail ? std::optional{why} : std::nullopt, now);
    queueing_.reset();
    bool body_to_come = false;
    for (flight& attempt : flights()) {
        const bool open = attempt.at == flight::stage::answered;
        // The driver relays the last answer, good or bad, unless a guard ended the call.
        if (open && attempt.id == last_.attempt && why == reason::failed) {
            body_to_come = true;
        } else if (open || attempt.pending()) {
            stop(attempt, now);
        }
    }
    // A body may yet break off, so the score waits for it. A probe does not: a long download would hold the
    // breaker half open.
    if (!body_to_come || (permit_.is_probe() && !defers_score_)) score(now);
}

// Once per call, however many attempts it made.
void execution::score(instant now) {
    permit_.settle({last_.scored, last_.took, last_.why, last_.abandoned, last_.sent}, now);
}

}  // namespace seawall
