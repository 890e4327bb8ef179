#include <algorithm>
#include <new>

#include <seawall/detail/shortcut.hpp>

#include "engine/origin.hpp"
#include "engine/pipeline_state.hpp"
#include "policy/bulkhead/compartment.hpp"

namespace seawall::detail {

shortcut::entry shortcut::enter(const pipeline& through, const call_options& call, instant callers_deadline,
                                instant now) {
    const entry way = try_enter(through, call, callers_deadline, now);
    if (way == entry::needs_execution) permit = {};
    return way;
}

shortcut::entry shortcut::try_enter(const pipeline& through, const call_options& call, instant callers_deadline,
                                    instant now) {
    pipeline_state& state = *through.state_;
    if (call.total_timeout || call.retry) return entry::needs_execution;
    duration timeout = std::min(state.attempt_timeout.load(std::memory_order_relaxed),
                                state.total_timeout.load(std::memory_order_relaxed));
    if (call.timeout) timeout = std::min(timeout, *call.timeout);
    const instant until = std::min(now + timeout, callers_deadline);
    if (!state.plain.load(std::memory_order_relaxed) || state.tracer || until <= now) return entry::needs_execution;

    // The breaker asks who is calling only of a call that fails or waits, and its execution works that out.
    const breaker::subject subject = state.breaker.identify(call.kind, 0, now);
    kind = subject.kind;
    if (!state.breaker.try_pass(permit, subject, now)) {
        const std::optional<refusal> closed_door = state.breaker.fixed_refusal(now);
        if (!closed_door) return entry::needs_execution;
        retry_after = closed_door->retry_after;
        state.counts.add(pipeline_state::calls);
        state.note_refusal(1, *closed_door, now);
        state.note_failure({.kind = event_kind::call_failed, .at = now, .reason = reason::breaker_open});
        return entry::refused;
    }
    if (!state.balancer.empty() || !state.pacer.try_acquire(now)) return entry::needs_execution;
    // In place of the empty one, since moving a slot that was just written stalls the processor.
    new (&slot) bulkhead::slot{state.bulkhead.try_acquire(bulkhead::owner{call.key})};
    if (!slot) {
        state.pacer.refund();
        return entry::needs_execution;
    }
    if (names_its_caller(call)) compartment::note_served(slot, caller_of(call, state.secret), now);
    guards = &state;
    started = now;
    deadline = until;
    state.counts.add(pipeline_state::calls);
    state.counts.add(pipeline_state::attempts);
    state.budget.record_call(now);
    return entry::admitted;
}

bool shortcut::succeed(const outcome& how, instant now) {
    if (!guards || how.verdict != verdict::success || how.retry || how.overloaded || how.timed_out || now >= deadline)
        return false;
    guards->note_success(now);
    guards->counts.add(pipeline_state::delivered);
    guards->note_latency(now - started);
    permit.settle(verdict::success, now, now - started);
    slot.release({.took = now - started, .kind = kind}, now);
    return true;
}

}  // namespace seawall::detail
