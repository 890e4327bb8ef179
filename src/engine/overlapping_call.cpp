#include <algorithm>

#include <seawall/detail/overlapping_call.hpp>

#include "engine/pipeline_state.hpp"
#include "engine/running_attempt.hpp"

namespace seawall::detail {

overlapping_call::overlapping_call(pipeline guards, const call_options& call, std::shared_ptr<shared_attempt> outer)
    : guards_{std::move(guards)},
      idempotent_{call.idempotent},
      outer_{outer && !outer->over ? std::move(outer) : inherit_from_thread()},
      stop_{call.stop},
      execution_{guards_, call, guards_.clock().now(), *this, outer_traceparent()} {
    // From now, because the outer attempt may end, and be retried, while this call is queued or in flight.
    if (outer_ && !idempotent_) ++outer_->sent;
    if (!outer_ || outer_->deadline == never) return;
    time_source& clock = guards_.clock();
    execution_.shorten(&clock == &outer_->clock ? outer_->deadline
                                                : clock.now() + (outer_->deadline - outer_->clock.now()));
}

overlapping_call::~overlapping_call() = default;

std::shared_ptr<shared_attempt> overlapping_call::inherit_from_thread() {
    return running_attempt ? running_attempt->share() : nullptr;
}

std::string_view overlapping_call::outer_traceparent() const {
    return outer_ ? outer_->traceparent : std::string_view{};
}

const classifier* overlapping_call::pipeline_classifier() const {
    return guards_.state_->classifier.get();
}

void overlapping_call::listen(waker wake) {
    wake_ = std::move(wake);
    if (stop_.stop_possible()) on_stop_.emplace(stop_, wake_);
    if (outer_) on_outer_stop_.emplace(outer_->stop, wake_);
}

void overlapping_call::cancel() {
    cancelled_ = true;
    wake_();
}

// The outer attempt also stops at its deadline, but that is a timeout, which the execution finds by itself.
bool overlapping_call::cancelled() const {
    if (cancelled_ || stop_.stop_requested()) return true;
    return outer_ && outer_->stop.stop_requested() && outer_->clock.now() < outer_->deadline;
}

std::optional<instant> overlapping_call::advance() {
    for (;;) {
        const instant now = guards_.clock().now();
        if (cancelled()) execution_.cancel(now);
        const step order = execution_.next(now);
        switch (order.what) {
            case step::action::start: start(order); break;
            case step::action::abort: abort(order.attempt); break;
            case step::action::wait: return order.until;
            case step::action::deliver:
            case step::action::fail: conclude(); return std::nullopt;
        }
    }
}

void overlapping_call::start(const step& order) {
    const bool alone = std::ranges::all_of(runs_, [](const auto& other) { return other->finished || other->aborted; });
    // At once, because the outer attempt may time out before this call fails.
    if (order.attempt > 1 && alone) mark_retrying(true);
    // The call's result will now come from a later attempt.
    std::erase_if(runs_, [](const auto& other) { return other->finished; });

    const std::shared_ptr<run> fresh = runs_.emplace_back(make_run());
    fresh->id = order.attempt;
    fresh->spoil = order.spoil;
    fresh->voting = execution_.voting();
    fresh->shared =
        std::make_shared<shared_attempt>(guards_.clock(), order.until, fresh->stop.get_token(),
                                         order.traceparent.empty() ? outer_traceparent() : order.traceparent);
    attempt& context = fresh->context.emplace(order, guards_.clock(), fresh->shared->stop);
    context.stops_off_thread_ = fresh->stops_off_thread;
    context.shared_ = fresh->shared;
    context.traceparent_ = fresh->shared->traceparent;
    context.classifier_ = pipeline_classifier();
    if (!unjudged_) return launch(fresh);
    fresh->how = not_run;
    fresh->exception = unjudged_error(name(), *unjudged_);
    finish(*fresh, guards_.clock().now());
}

void overlapping_call::abort(attempt_id id) {
    run& attempt = *find(id);
    attempt.aborted = true;
    if (attempt.shared->retrying > 0) execution_.forbid_repeats();
    attempt.stop.request_stop();
    interrupt(attempt);
}

void overlapping_call::finish(run& attempt, instant now) {
    const attempt::inner_calls inner = attempt.context->take_inner_calls();
    execution_.explain(attempt.id, attempt.context->error_.value_or(attempt.error), attempt.exception);
    attempt.context.reset();
    attempt.finished = true;
    attempt.how.retried |= inner.retried;
    attempt.how.sent |= inner.sent;
    // A function that fails after its caller cancelled most likely failed because of that.
    if (attempt.how.verdict != verdict::success && !attempt.aborted && cancelled()) execution_.cancel(now);
    execution_.closed(attempt.id, attempt.how, now);
}

void overlapping_call::conclude() {
    if (std::exchange(concluded_, true)) return;
    const step end = execution_.ending();
    mark_retrying(!delivered() && end.retried);
    if (outer_ && !idempotent_ && !end.sent) --outer_->sent;
}

void overlapping_call::mark_retrying(bool retrying) {
    if (outer_ && std::exchange(marked_retrying_, retrying) != retrying) outer_->retrying += retrying ? 1 : -1;
}

bool overlapping_call::attempts_running() const {
    return std::ranges::any_of(runs_, [](const auto& each) { return !each->finished; });
}

run* overlapping_call::find(attempt_id id) const {
    const auto found = std::ranges::find_if(runs_, [id](const auto& each) { return each->id == id; });
    return found == runs_.end() ? nullptr : found->get();
}

run* overlapping_call::last_run() const {
    run* last = find(execution_.ending().attempt);
    return last && last->finished ? last : nullptr;
}

failure overlapping_call::why() const {
    const step end = execution_.ending();
    const run* last = last_run();
    return {.reason = end.reason,
            .sent = end.sent,
            .retried = end.retried,
            .attempts = execution_.attempts(),
            .retry_after = end.retry_after,
            .error = last ? last->error : std::error_code{},
            .exception = last ? last->exception : nullptr,
            .status = end.status,
            .meter = guards_.state_->shared_meter()};
}

}  // namespace seawall::detail
