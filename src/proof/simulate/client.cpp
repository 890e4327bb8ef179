#include "proof/simulate/client.hpp"

#include <algorithm>
#include <utility>

#include "route/judgement.hpp"
#include "route/problem.hpp"

namespace seawall::simulate {

client::client(world& around) : actor{around.times}, world_{around} {}

// Only a waiter that still holds its place is woken, so the client is still at the same work.
waker client::make_waker() {
    return [this] { wake_at(now()); };
}

void client::begin_call(link& to, const call_options& options, const envelope& content, instant since,
                        const config::route* on) {
    static const config::route no_route;
    link_ = &to;
    terms_ = on != nullptr ? on : &no_route;
    content_ = content;
    content_.connect_timeout = to.settings.timeout.connect;
    tries_.clear();
    engine_.emplace(to.guards, options, since, *this);
}

std::optional<call_end> client::follow_call() {
    if (link_->quota) link_->guards.cool_down_until(link_->quota->cool_down_end);
    for (;;) {
        const step order = engine_->next(now());
        switch (order.what) {
            case step::action::start: send(order); break;
            case step::action::abort: hang_up(*find(order.attempt)); break;
            case step::action::wait: wake_at(order.until); return std::nullopt;
            case step::action::deliver:
            case step::action::fail: return end_of(order);
        }
    }
}

void client::cancel_call() {
    if (!engine_) return;
    engine_->cancel(now());
    follow_call();
}

void client::send(const step& order) {
    const bool forwarded = link_->settings.forwarded;
    envelope sent = content_;
    sent.repeated = forwarded && (sent.repeated || order.attempt > 1);
    sent.deadline = forwarded ? order.until : never;
    responder& other = world_.send(*link_, order.endpoint_index, sent, {this, order.attempt});
    tries_.push_back({.id = order.attempt, .awaited = &other, .spoil = order.spoil});
}

void client::hang_up(try_out& attempt) {
    if (attempt.awaited != nullptr) attempt.reached = std::exchange(attempt.awaited, nullptr)->abandon();
    engine_->closed(attempt.id, {.verdict = verdict::neutral, .sent = attempt.reached}, now());
}

void client::hear(attempt_id tag, reply heard) {
    try_out& attempt = *find(tag);
    attempt.awaited = nullptr;
    attempt.reached = heard.is != reply::form::unreachable;
    // A vote is never committed before its end.
    if (heard.is == reply::form::cut_after_commit && engine_->voting()) heard.is = reply::form::oversized;
    const config::valid_answer& valid = link_->settings.valid;
    if (heard.foreign && (valid.json || !valid.content_types.empty())) heard.is = reply::form::broken;
    attempt.heard = heard;
    if (heard.is == reply::form::cut_after_commit) {
        engine_->answered(tag, {}, now());
    } else {
        engine_->closed(tag, judge(attempt), now());
        if (link_->quota)
            link_->quota->cool_down_end = std::max(link_->quota->cool_down_end, link_->guards.cool_down_end());
    }
    act();
}

outcome client::judge(const try_out& attempt) const {
    const reply& heard = *attempt.heard;
    if (heard.is != reply::form::whole)
        return {.verdict = verdict::failure, .retry = heard.is != reply::form::oversized, .sent = attempt.reached};

    outcome judged = route::judge(heard.status, {}, *terms_, link_->settings);
    if (judged.verdict != verdict::success || judged.over_quota) {
        judged.retry_after = heard.retry_after;
        judged.retried = heard.no_retry && link_->settings.forwarded;
    }
    judged.vote = heard.digest + heard.status + (attempt.spoil ? 1000 * attempt.id : 0);
    return judged;
}

// As in the sidecar, the last attempt that reached the dependency speaks for a call that failed.
call_end client::end_of(const step& last) {
    call_end ended{.delivered = last.what == step::action::deliver, .sent = last.sent, .retried = last.retried};
    const try_out* speaker = ended.delivered || last.reason == reason::failed ? find(last.attempt) : nullptr;
    if (speaker == nullptr || !speaker->reached) {
        for (const try_out& each : tries_) speaker = each.reached ? &each : speaker;
    }

    if (speaker == nullptr || last.reason == reason::no_quorum) {
        ended.why = route::problem_for(last.reason, {}, {}).reason;
        ended.retry_after = last.retry_after;
    } else if (!speaker->heard) {
        ended.why = route::ending::timeout;
    } else if (speaker->heard->is == reply::form::whole) {
        ended.answer = speaker->heard;
    } else if (speaker->heard->is == reply::form::cut_after_commit) {
        ended.answer = speaker->heard;
        engine_->closed(speaker->id, {.verdict = verdict::failure}, now());
    } else {
        ended.why = speaker->reached ? route::ending::bad_response : route::ending::connect_failed;
    }
    ended.needed_a_retry = engine_->retries() > 0;
    engine_.reset();
    wake_at(never);
    return ended;
}

client::try_out* client::find(attempt_id id) {
    const auto found = std::ranges::find(tries_, id, &try_out::id);
    return found != tries_.end() ? &*found : nullptr;
}

reply problem_reply(route::ending why, std::optional<duration> retry_after) {
    constexpr duration least_hint = std::chrono::seconds{1};
    reply made{.status = route::status_of({.reason = why}), .problem = true};
    if (made.status == 503 || retry_after) {
        const duration hint = std::chrono::ceil<std::chrono::seconds>(retry_after.value_or(least_hint));
        made.retry_after = std::max(hint, least_hint);
    }
    return made;
}

}  // namespace seawall::simulate
