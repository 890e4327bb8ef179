#include <algorithm>

#include <seawall/pipeline.hpp>

#include "core/wakeup.hpp"
#include "engine/pipeline_state.hpp"
#include "engine/running_attempt.hpp"

namespace seawall::detail {

pipeline_hold::pipeline_hold(pipeline_state& held)
    : state{held}, count_{held.counts.add(pipeline_state::holds)}, own_count_{this_threads_stripe != shared_stripe} {}

// `flatten` makes the shortcut one straight run of code, and `noinline` keeps the rest out of it.
[[gnu::flatten]] blocking_call::blocking_call(const pipeline& guards, const call_options& call)
    : guards_{*guards.state_},
      call_{call},
      clock_{guards_.state.clock},
      outer_{running_attempt},
      deadline_{call.deadline} {
    const instant now = clock_.now();
    if (outer_ && outer_->deadline() != never) {
        deadline_ = std::min(deadline_, &outer_->clock_ == &clock_ ? outer_->deadline() : now + outer_->remaining());
    }
    switch (cancelled() ? shortcut::entry::needs_execution : shortcut_.enter(guards, call, deadline_, now)) {
        case shortcut::entry::admitted: begin_attempt({.attempt = 1, .until = shortcut_.deadline}); break;
        case shortcut::entry::refused: reason_ = reason::breaker_open; break;
        case shortcut::entry::needs_execution: begin_execution(guards, now); break;
    }
}

[[gnu::flatten]] void blocking_call::finish(const outcome& how) {
    const instant now = clock_.now();
    const attempt_id number = attempt_->number();
    const attempt::inner_calls inner = attempt_->take_inner_calls();
    std::optional<std::error_code> error;
    if (attempt_->error_) [[unlikely]]
        error = *attempt_->error_;
    end_attempt();
    if (outer_ && !call_.idempotent && (how.sent || inner.sent)) outer_->inner_.sent = true;
    delivered_ = shortcut_.succeed(how, now);
    if (!delivered_) report(number, how, inner, error, now);
}

void blocking_call::reject(const type_key& returned) {
    // A quorum asks again.
    while (attempt_) {
        exception_ = unjudged_error(name(), returned);
        finish(not_run);
    }
}

void blocking_call::begin_attempt(const step& start) {
    running_attempt = &attempt_.emplace(start, clock_, call_.stop, outer_);
    attempt_->classifier_ = guards_.state.classifier.get();
}

void blocking_call::end_attempt() {
    running_attempt = outer_;
    attempt_.reset();
}

[[gnu::noinline]] void blocking_call::begin_execution(const pipeline& guards, instant now) {
    const std::string_view trace = outer_ ? outer_->traceparent() : std::string_view{};
    execution_.emplace(guards, call_, now, static_cast<waker_source&>(*this), trace).shorten(deadline_);
    execution_->forbid_hedges();
    drive(now);
}

[[gnu::noinline]] void blocking_call::report(attempt_id number, outcome how, attempt::inner_calls inner,
                                             const std::optional<std::error_code>& error, instant now) {
    if (!execution_) execution_.emplace(shortcut_, call_, deadline_, static_cast<waker_source&>(*this));
    how.retried |= inner.retried;
    how.sent |= inner.sent;
    // A function that fails after its caller cancelled most likely failed because of that.
    if (how.verdict != verdict::success && cancelled()) execution_->cancel(now);
    execution_->explain(number, error.value_or(std::error_code{}), exception_);
    execution_->closed(number, how, now);
    drive(now);
}

// Until there is an attempt to run, or the call is over.
void blocking_call::drive(instant now) {
    for (;;) {
        if (cancelled()) execution_->cancel(now);
        const step next = execution_->next(now);
        switch (next.what) {
            case step::action::abort: execution_->closed(next.attempt, {}, now); break;
            case step::action::wait: now = sleep(next.until); break;
            case step::action::start:
                exception_ = nullptr;
                spoil_ = next.spoil;
                return begin_attempt(next);
            case step::action::fail:
                if (outer_ && next.retried) outer_->inner_.retried = true;
                reason_ = next.reason;
                return;
            case step::action::deliver: delivered_ = true; return;
        }
    }
}

instant blocking_call::sleep(instant until) {
    const std::stop_callback on_cancel{call_.stop, make_waker()};
    const std::stop_callback on_outer_stop{outer_ ? outer_->stop_token() : std::stop_token{}, make_waker()};
    clock_.sleep(until, wakeup_);
    // The outer attempt may have run out on another clock, and would then cut every sleep short.
    const bool outer_is_over = outer_ && outer_->stop_requested();
    const instant now = clock_.now();
    if (outer_is_over) execution_->shorten(now);
    return now;
}

bool blocking_call::cancelled() const {
    return call_.stop.stop_requested() || (outer_ && outer_->cancelled());
}

waker blocking_call::make_waker() {
    if (!wakeup_) wakeup_ = std::make_shared<wakeup>();
    return waker_for(wakeup_);
}

std::string_view blocking_call::name() const {
    return guards_.state.name;
}

failure blocking_call::why() const {
    std::shared_ptr<call_meter> meter = guards_.state.shared_meter();
    if (!execution_ && !delivered_) {
        return {.reason = reason_, .sent = false, .retry_after = shortcut_.retry_after, .meter = std::move(meter)};
    }
    if (!execution_) return {.attempts = 1, .exception = exception_, .meter = std::move(meter)};
    const step end = execution_->ending();
    return {.reason = end.reason,
            .sent = end.sent,
            .retried = end.retried,
            .attempts = execution_->attempts(),
            .retry_after = end.retry_after,
            .exception = exception_,
            .status = end.status,
            .meter = std::move(meter)};
}

}  // namespace seawall::detail
