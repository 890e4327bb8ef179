// The driver behind `call` and `try_call`: it runs attempts on the caller's thread. Not part of the API.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string_view>

#include <seawall/attempt.hpp>
#include <seawall/detail/returned.hpp>
#include <seawall/detail/shortcut.hpp>
#include <seawall/execution.hpp>

namespace seawall::detail {

// Keeps a pipeline's state alive for one call, even if the pipeline is destroyed or assigned to meanwhile.
class pipeline_hold {
public:
    explicit pipeline_hold(pipeline_state& held);
    pipeline_hold(const pipeline_hold&) = delete;
    pipeline_hold& operator=(const pipeline_hold&) = delete;
    ~pipeline_hold() {
        if (own_count_) {
            count_.store(count_.load(std::memory_order_relaxed) - 1, std::memory_order_release);
        } else {
            count_.fetch_sub(1, std::memory_order_release);
        }
    }

    pipeline_state& state;

private:
    std::atomic<std::uint64_t>& count_;
    bool own_count_;  // no other thread writes it
};

class blocking_call final : waker_source {
public:
    // Blocks until the first attempt may start, or the call is over.
    blocking_call(const pipeline& guards, const call_options& call);
    blocking_call(const blocking_call&) = delete;
    blocking_call& operator=(const blocking_call&) = delete;
    ~blocking_call() {
        if (attempt_) end_attempt();
    }

    // Runs the call to its end. `returned` is left with what the last attempt returned, if it returned.
    template <class Function, class Classifier, class Stored>
    void run(Function& function, Classifier& classifier, std::optional<Stored>& returned) {
        run(function, classifier, returned, [](const outcome&) {});
    }

    // `note` is told the outcome of each attempt.
    template <class Function, class Classifier, class Stored, class Note>
    void run(Function& function, Classifier& classifier, std::optional<Stored>& returned, const Note& note) {
        if (!attempt_) return;
        if (const type_key* type = judging::unjudged<Stored, Classifier>(attempt_->classifier_)) [[unlikely]] {
            note(not_run);
            return reject(*type);
        }
        do {
            const outcome how = run_catching(function, classifier, returned);
            note(how);
            finish(how);
        } while (attempt_);
    }

    // Whether the call ended on the function's own answer, good or bad, and not on a guard's word.
    [[nodiscard]] bool ended_by_function() const { return reason_ == reason::failed; }
    [[nodiscard]] bool delivered() const { return delivered_; }
    [[nodiscard]] failure why() const;
    [[nodiscard]] std::string_view name() const;

private:
    template <class Function, class Classifier, class Stored>
    outcome run_catching(Function& function, Classifier& classifier, std::optional<Stored>& returned) {
#if defined(__cpp_exceptions)
        try {
            return run_once(function, classifier, returned);
        } catch (std::exception& error) {
            returned.reset();
            exception_ = std::current_exception();
            return classify_thrown(error, classifier, *attempt_);
        } catch (...) {
            returned.reset();
            exception_ = std::current_exception();
            // A cancelled thread unwinds with an exception that cannot be held, and must go on.
            if (!exception_) throw;
            return plain_failure;
        }
#else
        return run_once(function, classifier, returned);
#endif
    }

    template <class Function, class Classifier, class Stored>
    outcome run_once(Function& function, Classifier& classifier, std::optional<Stored>& returned) {
        // First, because the last answer may hold something that this attempt needs, such as a connection.
        returned.reset();
        invoke_into(returned, function, *attempt_);
        return judge_returned(*returned, classifier, *attempt_, spoil_, execution_ && execution_->voting());
    }

    // Blocks until the next attempt may start, or the call is over.
    void finish(const outcome& how);
    void reject(const type_key& returned);

    void begin_attempt(const step& start);
    void end_attempt();
    void begin_execution(const pipeline& guards, instant now);
    void report(attempt_id number, outcome how, attempt::inner_calls inner, const std::optional<std::error_code>& error,
                instant now);
    void drive(instant now);
    instant sleep(instant until);
    [[nodiscard]] bool cancelled() const;
    waker make_waker() override;

    pipeline_hold guards_;  // first, so that it outlasts every permit
    const call_options& call_;
    time_source& clock_;
    attempt* outer_;
    instant deadline_;
    bool delivered_ = false;
    bool spoil_ = false;
    reason reason_ = reason::failed;
    std::exception_ptr exception_;
    std::shared_ptr<wakeup> wakeup_;
    shortcut shortcut_;
    std::optional<execution> execution_;
    std::optional<attempt> attempt_;
};

}  // namespace seawall::detail
