// The steps in which an exchange is answered without a call of its own: `cache`, `collapse` and `stale`.
#include <algorithm>
#include <chrono>
#include <utility>

#include "http/text.hpp"
#include "proxy/cache/answer_keys.hpp"
#include "proxy/cache/stale.hpp"
#include "proxy/exchange/exchange.hpp"

namespace seawall::proxy {

void exchange::start_sharing() {
    if (!sharing::suits(request_, via())) return proceed();
    state_.sharing = std::make_unique<proxy::sharing>(request_, via(), home_.loop);
    if (!via().settings.cache) return lead_or_follow();

    const cache_result found = state_.sharing->look_up();
    if (found == cache_result::miss && state_.sharing->may_ask_store()) return ask_store(nullptr);
    act_on_lookup(found);
}

void exchange::ask_store(const config::stale_fallback* rule) {
    // A fallback is worth having even when the call's time is up. The cache leaves the call most of its time.
    const instant deadline = rule != nullptr ? never : now() + (wait_deadline() - now()) / 10;
    state_.in_store = std::make_unique<store_lookup>(request_, via(), rule != nullptr ? &home_.stale : nullptr,
                                                     via().to.versions->now(request_), deadline);
    state_.stale_rule = rule;
    state_.at = phase::store;
}

void exchange::follow_store() {
    if (!state_.in_store->advance(now(), *this)) {
        state_.wake_at = state_.in_store->wake_at();
        return;
    }
    state_.in_store.reset();
    if (state_.stale_rule != nullptr) return serve_stale(*state_.stale_rule, false);
    act_on_lookup(state_.sharing->look_up());
}

void exchange::act_on_lookup(cache_result found) {
    state_.out.tally().count_lookup(found);
    if (found == cache_result::hit || found == cache_result::stale) {
        const bool refreshes = state_.sharing->claim_refresh();
        answer_from_cache(ending::cached);
        if (!refreshes) return;
        // The refresh must not wait for a slow caller. Only one request for each answer gets here.
        follow_replay(true);
        state_.sharing->detach_to_refresh();
        // It was counted when its caller was answered.
        state_.out.count_in(home_.uncounted);
        call_alone();
    } else if (state_.sharing->only_if_cached()) {
        refuse({.reason = ending::timeout,
                .detail = "the request is only-if-cached, and no answer is stored",
                .proxy_error = "proxy_internal_response"});
    } else {
        lead_or_follow();
    }
}

void exchange::lead_or_follow() {
    request_.version = via().to.versions->now(request_);
    state_.sharing->join_call(*this, wait_deadline() - now());
    if (!state_.sharing->seat().follows()) return call_alone();
    state_.at = phase::leader;
}

void exchange::call_alone() {
    // A leader keeps the version that its followers joined.
    if (!state_.sharing->seat().leads()) request_.version = via().to.versions->now(request_);
    state_.sharing->add_validators();
    proceed();
}

void exchange::follow_leader() {
    using news = shared_calls::news;
    const instant deadline = wait_deadline();
    const news latest = state_.sharing->seat().poll();
    const instant wake = std::min(deadline, latest.go_alone_at);
    if (latest.what == news::waiting && now() < wake) {
        state_.wake_at = wake;
        return;
    }
    state_.sharing->seat().leave();
    if (latest.what == news::answered && deadline - now() <= latest.answer->failed_within) {
        answer_as_leader_did(latest.answer);
    } else if (now() >= deadline) {
        take(state_.flow->timed_out());
    } else if (latest.what == news::start_again || latest.what == news::answered) {
        lead_or_follow();
    } else {
        call_alone();
    }
}

void exchange::answer_as_leader_did(const std::shared_ptr<const shared_response>& shared) {
    state_.sharing->note_collapsed(*shared);
    if (shared->refusal) {
        state_.out.note_own_answer();
        // Each visitor gets a page of their own, or all would come back in the same second.
        if (shared->is_page || state_.out.shows_page()) {
            state_.out.note_may_have_acted();
            state_.out.refuse_as_collapsed(*shared->refusal);
            return end();
        }
    }
    state_.out.begin(shared->status, ending::collapsed);
    for (const net::header& line : shared->fields) caller().add_field(line.name, line.value);
    start_replay({shared, &shared->body}, shared->framing.has_body ? std::nullopt : std::optional{shared->framing});
}

void exchange::answer_from_cache(ending how) {
    const std::shared_ptr<const cached_response> stored = state_.sharing->stored();
    const unsigned status = stored->is_held_by(request_.head.fields) ? 304 : stored->status;
    state_.out.begin(status, how);
    for (const net::header& line : stored->fields) caller().add_field(line.name, line.value);
    caller().add_field("Age", http::digits(stored->age_at(now()) / std::chrono::seconds{1}));
    start_replay({stored, &stored->body});
}

bool exchange::answer_if_not_modified(const http::response_head& head) {
    if (!state_.sharing->remove_validators() || head.status != 304) return false;
    // It passes for a new answer, and so is stored and shared by the same rules as one.
    const cached_response& stored = *state_.sharing->stored();
    state_.sharing->note_not_modified();
    state_.out.begin(stored.status, ending::cached, head.fields.has(http::known::x_request_id));
    for (const net::header& line : refreshed_fields(stored, head.fields)) caller().add_field(line.name, line.value);
    start_replay({state_.sharing->stored(), &stored.body});
    return true;
}

void exchange::cover_error() {
    if (!state_.sharing) return proceed();
    state_.sharing->remove_validators();
    if (state_.sharing->detached()) {
        // A refresh has nobody to answer. The stale response stays, and the next hit tries again.
        state_.at = phase::over;
        return;
    }
    const attempt* failed = primary_.response();
    if (!state_.sharing->covers_error(failed != nullptr ? failed->head().status : 0)) return proceed();
    answer_from_cache(ending::fallback_stale);
}

void exchange::serve_stale(const config::stale_fallback& rule, bool may_ask_store) {
    const auto stored = find_stale(home_.stale, request_, via(), rule, now());
    if (!stored && may_ask_store && via().stored && request_.head.method == "GET" && is_plain_read(request_))
        return ask_store(&rule);
    if (!stored) return proceed();
    const attempt* failed = primary_.response();
    state_.out.begin(stored->status, ending::fallback_stale);
    write_stale_fields(caller(), *stored, failed != nullptr ? failed->head().status : 0, now());
    start_replay({stored, &stored->body});
}

void exchange::start_replay(std::shared_ptr<const std::string> body, const std::optional<http::framing>& bodiless) {
    // A failed call may still hold a slot, for an error that nobody will read.
    state_.calling = nullptr;
    primary_.reset();
    substitute_.reset();
    caller().end_head(bodiless.value_or(http::framing{.has_body = true, .length = body->size()}));
    state_.replay = {std::move(body), via().to.settings.timeout.idle, now()};
    state_.at = phase::replay;
}

void exchange::follow_replay(bool all_at_once) {
    const http::progress body = state_.replay.advance(caller(), now(), all_at_once);
    end_or_wait(body, state_.replay.wake_at());
}

}  // namespace seawall::proxy
