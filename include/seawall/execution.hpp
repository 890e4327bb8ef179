// One call's way through a pipeline, as a state machine without I/O. Read this only to write a driver:
// ask `next`, do what it says, report what happens, and ask again.
#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <seawall/admission.hpp>
#include <seawall/breaker.hpp>
#include <seawall/bulkhead.hpp>
#include <seawall/detail/flight.hpp>
#include <seawall/outcome.hpp>

namespace seawall {

class pipeline;
class retry_budget;

struct step {
    enum class action : std::uint8_t {
        start,    // begin `attempt` on `endpoint`; it has until `until`
        abort,    // stop `attempt`, and call `closed` once it has stopped. Its slot is held until then
        wait,     // ask again at `until`, when woken, or after reporting anything
        deliver,  // the call is over, and `attempt` has its answer
        fail,     // the call is over, for `reason`. If that is `failed`, `attempt` has the dependency's error
    };

    action what = action::wait;
    attempt_id attempt = 0;
    instant until = never;

    // With `start`. The address lasts until the attempt is closed. The index is its place in the current options.
    std::string_view endpoint{};
    std::size_t endpoint_index = 0;
    bool spoil = false;              // fault injection: make this attempt's answer wrong
    std::string_view traceparent{};  // to send, if the call is traced. It lasts as long as the execution

    // With `fail`.
    seawall::reason reason = seawall::reason::failed;
    bool sent = false;     // some attempt may have taken effect: ask `may_repeat` before a fallback
    bool retried = false;  // an outer layer must not retry
    int status = 0;        // the outcome's, of `attempt`
    std::optional<duration> retry_after{};
};

// Not thread-safe: one driver uses it at a time. The pipeline and `wakers` must outlive it.
// Dropping it at any point gives back all that it holds, unscored.
class execution {
public:
    // The call's `stop` is the driver's to watch. `outer_traceparent` is that of the attempt around the call.
    execution(const pipeline& guards, const call_options& call, instant now, waker_source& wakers,
              std::string_view outer_traceparent = {});
    // Takes over a call whose first attempt began on the library's own shortcut.
    execution(detail::shortcut& begun, const call_options& call, instant deadline, waker_source& wakers);
    execution(const execution&) = delete;
    execution& operator=(const execution&) = delete;
    ~execution();

    // Every attempt that lost is aborted before `deliver` or `fail`, which then repeats for ever.
    [[nodiscard]] step next(instant now);

    // The attempt has its answer, but its body is still coming, so it keeps its slot.
    void answered(attempt_id attempt, const outcome& how, instant now);

    // Before `answered` or `closed`: what went wrong, for the events that follow. It is kept only if somebody listens.
    void explain(attempt_id attempt, std::error_code error, const std::exception_ptr& exception);

    // An attempt that has answered is a stream: it needs no slot, but how it ends still counts.
    void give_slot_back(attempt_id attempt, instant now);

    // The attempt is over. If it had no `answered`, this is its answer too. After `answered`, only a failure counts:
    // the body broke off. After `abort`, only `sent` counts, and only when reported before the next `next`.
    void closed(attempt_id attempt, const outcome& how, instant now);

    // After `deliver`, for an answer that may stay open for hours: the breaker scores it now, and it keeps its slot.
    void vouch(instant now) { score(now); }

    // Before `answered`: even a probe is scored only by `vouch` or `closed`, since the start of this answer proves
    // little.
    void defer_score() { defers_score_ = true; }
    // After `deliver`: the breaker learns nothing from this call, if it has not yet.
    void drop_score() { permit_ = {}; }

    // Before `closed`: a stream that was delivered has stalled or broken. That is always counted. With `blame` it is a
    // failure for the endpoint and the breaker too, even after `vouch`.
    void stream_failed(attempt_id attempt, reason why, bool blame, instant now);

    // In place of the first `next`: a ceiling of the driver's own has no room for the call.
    void turn_away(const refusal& why, instant now);

    // The request's body is on the move. Until `uploaded`, only the caller's own deadline runs; then the attempt's
    // timeout starts afresh. The driver must bound the upload itself.
    void uploading(attempt_id attempt, instant now);
    void uploaded(attempt_id attempt, instant now);

    // The request can no longer be sent again, as when its body has outgrown the replay buffer.
    void forbid_repeats();

    // For a driver that runs one attempt at a time.
    void forbid_hedges() { hedgeable_ = false; }

    // For a driver whose timers are prompt. An answer that it reports after the deadline was only read late, because
    // this process was stopped or starved, and is not held against the dependency.
    void excuse_late_answers() { excuses_lateness_ = true; }

    // Brings the caller's deadline forward. Call it before the first `next`.
    void shorten(instant deadline) { call_.deadline = std::min(call_.deadline, deadline); }

    // For a driver that does its own tracing. Call it before the first `next`.
    void observe(std::unique_ptr<call_observer> observer) { observer_ = std::move(observer); }

    // The caller has left.
    void cancel(instant now);

    // The `deliver` or `fail` that `next` has given.
    [[nodiscard]] step ending() const;
    [[nodiscard]] int attempts() const { return attempts_; }
    [[nodiscard]] int retries() const { return retries_; }
    // When the total timeout runs out. An upload puts it off.
    [[nodiscard]] instant total_deadline(instant now);

    // Whether answers need a `vote`. Their attempts should then be `closed` whole, not `answered`.
    [[nodiscard]] bool voting() const { return quorum_ > 1; }

private:
    using flight = detail::flight;
    enum class purpose : std::uint8_t { first, retry, hedge, vote };

    execution(detail::pipeline_state& guards, const call_options& call, instant now, waker_source& wakers);

    [[nodiscard]] bool ended() const { return ending_ != step::action::wait; }
    step wait_step(instant now);
    void leave_stage(flight& attempt, flight::stage next, instant now);

    // Starting attempts.
    flight* admit(instant now);
    [[nodiscard]] bool may_start() const;
    bool pass_guards(detail::permits& held, instant now);
    bool pass_cool_down(instant now);
    bool wait_for_pace(instant now);
    bool pass_breaker(detail::permits& held, instant now);
    bool pass_throttle(instant now);
    bool pass_pacer(const detail::permits& held, instant now);
    bool pass_bulkhead(detail::permits& held, instant now);
    bool pass_budget(instant now);
    bool pass_balancer(detail::permits& held, instant now);
    bool begin_queueing();
    [[nodiscard]] bulkhead::request queue_request(instant now);
    template <class Permit>
    bool proceed(const admission<Permit>& answer, instant now);
    bool refuse(const refusal& why, instant now);
    flight& launch(detail::permits& held, instant now);
    flight& open_flight(bulkhead::slot slot, instant now);
    flight& vacant_flight();
    void set_deadline(flight& attempt, instant now);
    void plan_companion(instant now);
    void want(purpose why, instant at);
    void draw_faults(flight& attempt, instant now);
    step start(flight& attempt);

    // Finishing them.
    void expire(instant now);
    void take_answer(flight& attempt, const outcome& how, instant now);
    void learn(flight& attempt, const outcome& how, instant now);
    void time_out(flight& attempt, instant now);
    void give_up_on(flight& attempt, instant now);
    void abandon(flight& attempt, instant now);
    void record(const flight& attempt, const outcome& how, reason why);
    void stop(flight& attempt, instant now);
    void vacate(flight& attempt, instant now);

    // Deciding what follows.
    void decide(instant now);
    void drop_failed_answers(instant now);
    [[nodiscard]] bool may_send_again(bool sent) const;
    bool plan_retry(instant now);
    std::optional<duration> fixed_retry_delay(const retry_options& retry);
    std::optional<duration> auto_retry_delay(const retry_options& retry, instant now);
    retry_budget& budget();
    void leave_queue(instant now);
    bool count_vote(const outcome& how);
    void decide_vote(instant now);
    void deliver(const flight& winner, instant now);
    void fail(reason why, instant now);
    void end(step::action how, instant now, reason why = reason::failed);
    void score(instant now);
    [[nodiscard]] event with_cause(event happened) const;

    std::span<flight> flights();
    flight* find(attempt_id attempt);
    bool any_flight(bool (flight::*test)() const);
    [[nodiscard]] instant deadline(instant now);
    const pipeline_options& options();

    detail::pipeline_state& guards_;
    waker_source& wakers_;
    std::unique_ptr<call_observer> observer_;
    // What it needs of the call's options, whose views do not last.
    struct {
        bool repeatable;  // even once it has been sent
        bool once;
        bool has_fallback;
        seawall::priority priority;
        instant deadline;
        retry_rule* retry;
        std::uint64_t affinity;  // a hash; 0 for none
    } call_;
    bulkhead::owner owner_;
    bulkhead::origin origin_;
    breaker::subject subject_;
    instant began_;
    duration longer_attempt_{};  // in place of the attempt timeout, if the call lengthened its total
    duration total_timeout_;
    instant total_deadline_;
    instant upload_began_{};
    std::shared_ptr<const pipeline_options> options_;  // fetched on first need: a plain success never reads them

    flight only_;                  // most calls need no more, and so allocate nothing
    std::vector<flight> several_;  // replaces `only_` once attempts overlap
    std::uint64_t tried_ = 0;      // a bit for each endpoint that was asked

    // The attempt that is wanted next.
    instant next_start_;
    purpose purpose_ = purpose::first;
    std::unique_ptr<detail::queueing> queueing_;

    bool plain_ = true;
    attempt_id attempts_ = 0;
    int retries_ = 0;
    int hedges_ = 0;
    int sends_ = 0;  // attempts that may have taken effect
    duration last_delay_{};
    duration delayed_{};      // by all backoffs so far
    bool elsewhere_ = false;  // the retry must go to an endpoint that has not been tried
    bool repeatable_ = true;
    bool hedgeable_ = true;
    bool excuses_lateness_ = false;
    bool defers_score_ = false;
    bool retried_ = false;

    int quorum_ = 0;
    std::vector<std::uint64_t> votes_;

    breaker::permit permit_;
    detail::last_result last_;
    std::unique_ptr<detail::attempt_error> error_;
    bool undecided_ = false;
    step::action ending_ = step::action::wait;
    reason failed_for_ = reason::failed;
};

}  // namespace seawall
