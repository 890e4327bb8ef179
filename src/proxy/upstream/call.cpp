#include "proxy/upstream/call.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "proxy/request/failures.hpp"

namespace seawall::proxy {

void call::start(const call_terms& terms, instant since, waker_source& wakers) {
    reset();
    context_.terms = terms;
    // An upgraded connection goes to one endpoint only, so it is never hedged.
    const bool upgrade = !context_.original.head.upgrade.empty();
    call_options& options = context_.terms.options;
    if (upgrade && terms.to->settings.options.quorum > 1) options.idempotent = options.keyed = false;
    const std::string_view kind = options.kind;
    const pipeline* chosen = &terms.to->guards;
    if (terms.to->hosts && context_.original.destination) {
        began_ = context_.loop.now();
        context_.host.emplace(*terms.to->hosts, context_.original.destination->where, began_);
        // A table of kinds would triple a host's memory.
        options.kind = {};
        // The dependency's own breaker is open only when it is forced, which holds for every host.
        if (!chosen->breaker().peek(began_)) chosen = &context_.host->guards();
    }
    context_.engine.emplace(*chosen, options, since, wakers);
    // What one host's streams are like says nothing of another's.
    options.kind = kind;
    if (context_.original.asks_for_tunnel) context_.engine->forbid_hedges();
    context_.engine->excuse_late_answers();
    context_.place.start(context_.original, *terms.to, *terms.route, options.kind, context_.loop.now());
    placing_ = true;
    if (upgrade) context_.engine->forbid_hedges();
    if (terms.recorder == nullptr) return;
    auto recorder = terms.recorder->follow_call(terms.to->settings.name, since);
    context_.recorder = recorder.get();
    context_.engine->observe(std::move(recorder));
}

call::state call::advance() {
    if (placing_ && !find_place()) return state::running;
    for (const auto& running : started()) running->advance();
    if (context_.original.body.fault()) return state::running;
    carry_out();
    if (last_.what == step::action::wait) return state::running;
    if (context_.host) tell_host();
    attempt* const winner = last_.what == step::action::deliver ? find(last_.attempt) : nullptr;
    if (winner == nullptr || !winner->is_stream()) context_.place.leave();
    if (winner == nullptr) return state::failed;
    if (winner->is_judged_by_head() && !winner->is_on_trial()) winner->vouch();
    return state::delivered;
}

// A request for a stream that has no room is refused before it is sent, and billed. False while that is not known.
bool call::find_place() {
    using forecast = stream_place::forecast;
    const forecast expected = context_.place.foresee(context_.original, context_.loop.now());
    if (expected == forecast::pending) return false;
    placing_ = false;
    found_no_place_ = expected == forecast::stream && !context_.place.take();
    if (found_no_place_)
        context_.engine->turn_away({reason::bulkhead_full, std::chrono::seconds{1}}, context_.loop.now());
    return true;
}

void call::carry_out() {
    for (;;) {
        last_ = context_.engine->next(context_.loop.now());
        if (last_.what == step::action::start) {
            if (started().size() == attempts_.size()) attempts_.push_back(std::make_unique<attempt>(context_));
            context_.started = std::span{attempts_}.first(started().size() + 1);
            attempt& begun = *started().back();
            begun.start(last_);
            begun.advance();
        } else if (last_.what == step::action::abort) {
            find(last_.attempt)->abort();
        } else {
            return;
        }
    }
}

// A tunnel tells it later, by its first byte.
void call::tell_host() {
    const instant now = context_.loop.now();
    if (last_.what != step::action::deliver) {
        // Neither of these is the host's doing.
        if (!found_no_place_ && failure().reason != ending::destination_refused) context_.host->note_failure(now);
        return;
    }
    if (needed_a_retry() || find(last_.attempt)->head().status == 429) context_.host->note_trouble(now);
    if (!context_.original.asks_for_tunnel) context_.host->note_success(now);
}

instant call::wake_at() const {
    instant wake = placing_ ? context_.place.wake_at() : last_.until;
    for (const auto& running : started()) wake = std::min(wake, running->wake_at());
    return wake;
}

void call::cancel() {
    if (!context_.engine || last_.what != step::action::wait) return;
    const instant now = context_.loop.now();
    // Callers often leave a host that hangs before any timeout ends their call.
    if (context_.host && now - began_ >= std::chrono::seconds{1}) context_.host->note_failure(now);
    context_.engine->cancel(now);
    carry_out();
}

void call::reset() {
    constexpr std::size_t attempts_kept = 3;
    if (!context_.engine) return;
    for (const auto& used : started()) used->reset();
    if (attempts_.size() > attempts_kept) attempts_.resize(attempts_kept);
    context_.started = {};
    context_.place.leave();
    placing_ = found_no_place_ = false;
    context_.engine.reset();
    context_.host.reset();
    context_.recorder = nullptr;
    last_ = {};
}

attempt* call::find(attempt_id id) const {
    const auto all = started();
    const auto found = std::ranges::find(all, id, &attempt::id);
    return found == all.end() ? nullptr : found->get();
}

// The caller gets the result of the last attempt that reached the dependency. If a later one was refused, or could
// not connect, saying so would suggest that the dependency never saw the request.
attempt* call::last_word() const {
    if (last_.reason == reason::no_quorum) return nullptr;
    attempt* const named = last_.reason == reason::failed ? find(last_.attempt) : nullptr;
    if (named != nullptr && named->has_news()) return named;
    for (std::size_t index = started().size(); index-- > 0;) {
        if (attempts_[index]->has_news()) return attempts_[index].get();
    }
    return named;
}

attempt* call::response() const {
    attempt* const speaker = last_.what == step::action::deliver ? find(last_.attempt) : last_word();
    return speaker != nullptr && speaker->has_response() ? speaker : nullptr;
}

problem call::failure() const {
    if (found_no_place_) {
        problem full = too_many_streams;
        full.dependency = context_.terms.to->settings.name;
        return full;
    }
    for (const auto& voter : last_.reason == reason::no_quorum ? started() : started().first(0)) {
        if (voter->fault() && voter->fault()->reason == ending::overloaded) return *voter->fault();
    }
    const attempt* const speaker = last_word();
    if (speaker != nullptr && speaker->fault()) return *speaker->fault();
    // An attempt with neither a response nor a fault of its own was stopped for taking too long.
    return route::problem_for(speaker != nullptr ? reason::timeout : last_.reason, context_.terms.to->settings.name,
                              last_.retry_after);
}

std::string call::cause() {
    const std::string& name = context_.terms.to->settings.name;
    if (const attempt* answered = response()) return fmt::format("{} answered {}", name, answered->meaning());
    const problem why = failure();
    const attempt* speaker = last_word();
    // One that timed out while it connected never reached the dependency.
    if (speaker == nullptr && why.reason == ending::timeout && !started().empty()) speaker = started().back().get();
    if (speaker != nullptr && !speaker->cause().empty()) return fmt::format("{}: {}", name, speaker->cause());
    if (why.reason == ending::timeout && started().empty())
        return fmt::format("{}: {} ran out before an attempt could start", name, context_.spent_timeout());
    return fmt::format("{}: {}", name, detail_of(why));
}

}  // namespace seawall::proxy
