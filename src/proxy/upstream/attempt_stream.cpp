// What an attempt does with a stream: hold it until its first event, and tell the engine how it goes after that.
#include <algorithm>
#include <utility>

#include "proxy/request/failures.hpp"
#include "proxy/upstream/attempt.hpp"

namespace seawall::proxy {

// A stream that is open, or held for its first event, needs a place among the dependency's `streams`.
bool attempt::count_as_stream() {
    if (!call_.place.take()) {
        fail(too_many_streams, nobodys_fault);
        return false;
    }
    if (!std::exchange(counts_as_stream_, true)) call_.terms.to->open_streams->fetch_add(1, std::memory_order_relaxed);
    return true;
}

void attempt::accept_stream() {
    if (awaits_status_ || head_.status >= 300) return open_stream();
    const request& original = call_.original;
    watch_ = {call_.place.note_stream(call_.terms.options.kind, now()), route::is_safe(original.head.method), now()};
    // A caller may wait for the head before it sends more.
    if (!settings().timeout.first_event || !original.body.complete()) return open_stream();
    first_event_.emplace(head_);
    count_as_stream();
}

void attempt::hold_for_first_event() {
    using http::progress;
    progress state = progress::more;
    bool enough = false;
    for (int turn = 0; turn < parts_per_turn && state == progress::more && !enough; ++turn) {
        const http::body_part part = receive_part();
        if (part.state == progress::broken) return;
        held_.append(part.data);
        state = part.state;
        enough = first_event_->read(part.data) || held_.size() >= commit_size;
    }
    more_to_hold_ = state == progress::more;
    if (state == progress::done) {
        if (first_event_->lacks_data()) return fail(ended_without_event, transport_failure);
        watch_.finish();
        finish();
    } else if (enough) {
        open_stream();
    } else if (now() >= hold_until()) {
        fail(no_first_event, timed_out);
    } else if (now() >= body_deadline()) {
        time_out_body();
    }
}

// A stream trades its bulkhead slot for its place. A TCP connection keeps both.
// Either stays open in the engine, and so is part of its endpoint's load.
void attempt::open_stream() {
    if (!count_as_stream()) return;
    stage_ = stage::answered;
    if (watch_.is_on_trial()) call_.engine->defer_score();
    call_.engine->answered(id(), judged_, now());
    if (!is_tcp()) call_.engine->give_slot_back(id(), now());
}

void attempt::follow_stream() {
    if (now() < watch_.proves_at()) return;
    watch_.prove();
    vouch();
}

// A caller that is still sending, or is not reading, may be what the dependency waits for.
bool attempt::silence_is_the_dependencys() const {
    return is_watched() && watch_.waits_for_dependency() && sender_.done();
}

awaiting attempt::stream_wait() const {
    using enum awaiting::thing;
    if (!silence_is_the_dependencys()) return {nothing, call_.original.arrived};
    if (watch_.is_overdue(now())) return {body, watch_.last_heard()};
    return watch_.is_unexplained() ? awaiting{first_event, head_at_} : awaiting{nothing, call_.original.arrived};
}

// Leaving is how a stream ends, but callers who give up must not hide a hang.
void attempt::note_caller_left() {
    if (silence_is_the_dependencys() && watch_.is_overdue(now())) report_stream_failure(reason::timeout);
}

void attempt::report_stream_failure(reason why) {
    call_.engine->stream_failed(id(), why, watch_.fail(), now());
}

}  // namespace seawall::proxy
