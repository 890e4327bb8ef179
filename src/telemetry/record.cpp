#include "telemetry/record.hpp"

#include <algorithm>

namespace seawall::telemetry {
namespace {

constexpr std::size_t max_name = 256;

}  // namespace

attempt_record* call_record::find(int attempt) {
    const auto found = std::ranges::find(attempts, attempt, &attempt_record::number);
    return found == attempts.end() ? nullptr : &*found;
}

call_recorder::call_recorder(request_record& into, std::string_view dependency, instant now)
    : record_{into}, index_{into.calls.size()} {
    record_.calls.push_back({.dependency = printable(dependency, max_name),
                             .span = record_.trace ? record_.trace->child().span : 0,
                             .started = now,
                             .ended = now});
}

void call_recorder::call_named(std::string_view kind) noexcept {
    call().kind = printable(kind, max_name);
}

std::string_view call_recorder::attempt_started(int attempt, std::string_view endpoint, instant now) noexcept {
    call().ended = now;
    // Past the maximum an attempt still carries the trace on, as the last one that was recorded.
    if (call().attempts.size() < call_record::max_attempts) {
        attempt_record& added = call().attempts.emplace_back(attempt_record{
            .number = attempt, .endpoint = printable(public_address(endpoint), max_name), .started = now});
        if (record_.trace) {
            const trace_context own = record_.trace->child();
            added.span = own.span;
            traceparents_.push_front(own.traceparent());
        }
    }
    return traceparents_.empty() ? std::string_view{} : traceparents_.front();
}

void call_recorder::attempt_ended(int attempt, attempt_ending how, instant now) noexcept {
    call().ended = now;
    if (attempt_record* found = call().find(attempt)) {
        found->ended = now;
        found->ending = how;
    }
}

void call_recorder::guard_acted(const event& happened) noexcept {
    // The call's own status says that it failed.
    if (happened.kind == event_kind::call_failed || call().events.size() == call_record::max_events) return;
    event kept = happened;
    kept.source = kept.endpoint = kept.message_id = kept.detail = {};
    kept.exception = nullptr;  // its text may hold secrets
    call().events.push_back({kept, printable(public_address(happened.endpoint), max_name)});
}

void call_recorder::call_ended(std::optional<reason> failure, instant now) noexcept {
    call().ended = now;
    call().failure = failure;
}

void call_recorder::note_status(int attempt, unsigned status) {
    if (attempt_record* found = call().find(attempt)) found->status = status;
}

void call_recorder::note_error(int attempt, std::string_view word) {
    if (attempt_record* found = call().find(attempt)) found->error = word;
}

void call_recorder::note_detail(int attempt, std::string_view text) {
    if (attempt_record* found = call().find(attempt)) found->detail = printable(text, max_name);
}

}  // namespace seawall::telemetry
