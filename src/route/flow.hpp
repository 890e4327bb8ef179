// One request's way along its route, as a state machine without I/O. Told what happened, it answers with the next step.
// The sidecar and the simulator both drive it, and hold no route decision of their own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <seawall/outcome.hpp>

#include "route/canary.hpp"
#include "route/ending.hpp"
#include "route/wiring.hpp"

namespace seawall::route {

struct request_facts {
    std::string_view method{};
    bool has_key = false;  // the caller sent an Idempotency-Key
    bool is_grpc = false;
    bool is_repeat = false;    // of the layer before us
    instant deadline = never;  // the caller's own
};

// What only a driver knows. None of it may block.
class driver {
public:
    virtual instant now() const = 0;
    // `reason` is why the call failed.
    virtual bool meets(const config::condition& when, std::string_view reason) const = 0;
    virtual bool can_send_body_again() const = 0;
    // What calls to that dependency get because its breaker is open.
    virtual std::optional<refusal> breaker_refusal(std::size_t dependency) const = 0;
    virtual bool admits_optional_work(std::size_t dependency) = 0;

protected:
    ~driver() = default;
};

// What a driver adds on a route that has a canary.
class canary_driver {
public:
    // Asked once the caller has been identified.
    virtual std::string_view canary_caller() = 0;
    // From now on, "the route's dependency" is that side's.
    virtual void change_side(side to) = 0;
    virtual void announce(const canary_news& news) = 0;

protected:
    ~canary_driver() = default;
};

struct failed_call {
    bool sent = false;             // the dependency may have acted on it
    bool has_response = false;     // the dependency's own error
    ending why = ending::relayed;  // if it has none
    bool was_diverted = false;     // to the dependency's `quarantine`
};

struct step {
    // A step that answers the caller ends the flow. After any other, report as it says, or else call `proceed`.
    enum class action : std::uint8_t {
        identify,  // `accepts_without_token`, unless it has a valid one
        check_pressure,
        charge_limits,    // those that `is_charged`; `over_limit`
        keep_order,       // `behind`, if an earlier write to the URL is still queued
        enqueue,          // into `target`; `not_queued`
        share,            // answer from the cache or another request's call; `timed_out`
        screen,           // call the dependency, or its quarantine if the request is known to be harmful; `failed`
        call,             // the route's dependency; `failed`
        divert,           // call the quarantine if the request has just proved harmful; `failed`
        cover_error,      // answer from the cache, as `stale-if-error` allows
        call_substitute,  // `target`; `failed`
        serve_stale,
        // These always answer.
        respond,
        give_fixed_answer,
        refuse_token,
        refuse_quota,  // of the limit `target`
        refuse,        // for `why`, in the name of the dependency `target`
        give_queues_refusal,
        give_failure,  // of the call to the route's dependency
        give_substitutes_failure,
    };

    action what = action::call;
    std::size_t target = 0;
    const config::fallback* fallback = nullptr;  // the one that the step carries out
    ending why = ending::relayed;                // with `enqueue`, how the request ends if it is stored
    std::optional<duration> retry_after{};
};

class flow {
public:
    // The wiring, the driver and the text of the facts must outlive it.
    flow(const wiring& along, const request_facts& facts, driver& by) : route_{&along}, request_{facts}, driver_{&by} {}

    // Before the first step, on a route that has a canary. Both must outlive the flow.
    void use_canary(canary& trial, canary_driver& by) { canary_ = {.trial = &trial, .driver = &by, .main = route_}; }

    // The first step, or the one after a step that went well or had no answer to give.
    [[nodiscard]] step proceed();

    // For a caller with no valid token. If it is false, the request is refused once its limits have counted it.
    bool accepts_without_token(bool sent_a_bad_one);
    // `limit` is a position in the policy. `may_pass_later` is false if the request costs more than it ever allows.
    [[nodiscard]] step over_limit(std::size_t limit, bool may_pass_later);
    [[nodiscard]] step behind(std::size_t queue);
    [[nodiscard]] step not_queued(ending why);
    [[nodiscard]] step timed_out();
    [[nodiscard]] step failed(const failed_call& how);

    // A call has its answer, or its caller has left. Only a canary learns from these.
    void answered(bool after_a_retry);
    void abandoned();

    // What has overflowed one limit is still held to those that refuse outright.
    bool is_charged(const config::limit& limit) const { return !overflow_ || limit.overflow.empty(); }
    // The `refuse` that took the place of the call, even if a fallback then answered.
    const std::optional<step>& own_refusal() const { return refusal_; }
    // Whether a call that failed, or a queue that refused, may have taken the request all the same.
    bool may_have_acted() const {
        return primary_.sent || primary_.was_diverted || perhaps_queued_ || (substitute_ && substitute_->sent);
    }
    // How long the request may wait for anything before its call.
    instant wait_deadline(instant arrived) const;
    // For the call that a step asks for. The driver adds who is calling, the kind, the priority and the route's retry.
    call_options options_for(const config::dependency& to) const;

private:
    // Each names what comes next.
    enum class stage : std::uint8_t { identity, pressure, limits, order, queue, call, divert, cover, fallbacks };

    struct canary_part {
        canary* trial = nullptr;
        canary_driver* driver = nullptr;
        const wiring* main = nullptr;
        canary_call call{};
        bool is_calling = false;
    };

    step ask(const step& next);
    bool asked_for(auto... any) const { return ((asked_ == any) || ...); }
    step advance();
    void choose_side();
    void note_call_began();
    void note_call_ended(canary_call::ending how);
    bool may_turn_to_main() const;
    step call_dependency();
    step refuse_here(ending why, std::size_t dependency, std::optional<duration> retry_after = {});
    step fall_back();
    std::optional<step> step_for(std::size_t fallback) const;
    step give_up();

    bool can_be_queued() const;
    bool may_repeat(bool sent, repeat_to where) const;
    bool has_fallback_for_overload(std::size_t from) const;
    bool was_shed_for_nothing() const;

    const wiring* route_;
    request_facts request_;
    driver* driver_;
    canary_part canary_;

    stage next_ = stage::identity;
    std::optional<step::action> asked_;  // what the driver was last told to do
    bool token_is_bad_ = false;
    std::optional<std::size_t> overflow_;
    std::optional<step> refusal_;  // ours, in place of the call
    failed_call primary_;
    std::optional<failed_call> substitute_;  // once one has been called
    std::size_t next_fallback_ = 0;
    bool queue_refused_ = false;
    bool perhaps_queued_ = false;
    bool fallbacks_spent_ = false;
};

}  // namespace seawall::route
