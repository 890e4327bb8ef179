// What the Asio driver and the thread pool share: a call whose attempts run elsewhere, side by side, and end when
// they please. Not part of the API.
#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include <seawall/detail/shared_attempt.hpp>
#include <seawall/pipeline.hpp>

namespace seawall::detail {

// One attempt. Whoever runs it fills in `how` and `exception`, and then reports it as finished.
struct run {
    virtual ~run() = default;

    attempt_id id = 0;
    bool spoil = false;
    bool voting = false;
    bool aborted = false;
    bool finished = false;
    bool stops_off_thread = false;  // the callbacks of its stop token may block, and its caller must not
    std::stop_source stop;
    std::optional<attempt> context;
    std::shared_ptr<shared_attempt> shared;

    outcome how;
    std::exception_ptr exception;
    std::error_code error;  // the exception's code, where only the driver can read it
};

template <class Returned>
struct run_returning : run {
    // In a `catch` block. A classifier that throws in its turn has no caller to throw to.
    template <class Classify>
    void caught(Classify classify_error) {
        returned.reset();
        exception = std::current_exception();
        how = plain_failure;
        try {
            try {
                throw;
            } catch (std::exception& thrown) {
                how = classify_error(thrown);
            }
        } catch (...) {
            // A cancelled thread unwinds with an exception that cannot be held, and must go on.
            if (!exception) throw;
        }
    }

    std::optional<storable<Returned>> returned;
};

// One thread at a time may use it, except for `cancel`.
class overlapping_call : waker_source {
public:
    // It inherits from `outer`, or else from the blocking attempt that this thread is running.
    overlapping_call(pipeline guards, const call_options& call, std::shared_ptr<shared_attempt> outer = {});
    overlapping_call(const overlapping_call&) = delete;
    overlapping_call& operator=(const overlapping_call&) = delete;
    virtual ~overlapping_call();

    void cancel();

    // These need the call to have ended.
    [[nodiscard]] bool delivered() const { return execution_.ending().what == step::action::deliver; }
    [[nodiscard]] bool ended_by_function() const { return execution_.ending().reason == reason::failed; }
    [[nodiscard]] failure why() const;

    template <class Returned>
    std::optional<storable<Returned>> take_returned() {
        auto* last = static_cast<run_returning<Returned>*>(last_run());
        if (!last) return std::nullopt;
        return std::move(last->returned);
    }

    [[nodiscard]] const pipeline& guards() const { return guards_; }
    [[nodiscard]] std::string_view name() const { return guards_.name(); }

protected:
    // In the driver's constructor. If nothing could judge what the function returns, the call fails and runs nothing.
    template <class Returned, class Classifier>
    void expect() {
        unjudged_ = judging::unjudged<storable<Returned>, Classifier>(pipeline_classifier());
    }

    // Before anything else. `wake` must lead to an `advance`.
    void listen(waker wake);

    // Does all that the execution asks. Gives when to advance again, or nothing once the call has ended.
    std::optional<instant> advance();

    void finish(run& attempt, instant now);
    [[nodiscard]] bool attempts_running() const;

private:
    virtual std::shared_ptr<run> make_run() = 0;
    virtual void launch(const std::shared_ptr<run>& attempt) = 0;
    virtual void interrupt(run& attempt) = 0;

    static std::shared_ptr<shared_attempt> inherit_from_thread();
    [[nodiscard]] std::string_view outer_traceparent() const;
    [[nodiscard]] const classifier* pipeline_classifier() const;
    void start(const step& order);
    void abort(attempt_id id);
    void conclude();
    void mark_retrying(bool retrying);
    [[nodiscard]] bool cancelled() const;
    [[nodiscard]] run* find(attempt_id id) const;
    [[nodiscard]] run* last_run() const;
    waker make_waker() override { return wake_; }

    pipeline guards_;
    bool idempotent_;
    const type_key* unjudged_ = nullptr;
    std::shared_ptr<shared_attempt> outer_;
    bool marked_retrying_ = false;
    bool concluded_ = false;
    std::atomic<bool> cancelled_{false};
    std::stop_token stop_;
    waker wake_;
    std::optional<std::stop_callback<waker>> on_stop_;
    std::optional<std::stop_callback<waker>> on_outer_stop_;
    execution execution_;
    std::vector<std::shared_ptr<run>> runs_;
};

}  // namespace seawall::detail
