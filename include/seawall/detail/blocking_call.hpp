// The driver behind `call` and `try_call`: it runs attempts on the caller's thread. Not part of the API.
#pragma once

#include <exception>
#include <memory>
#include <optional>

#include <seawall/attempt.hpp>
#include <seawall/detail/returned.hpp>
#include <seawall/execution.hpp>

namespace seawall::detail {

class blocking_call final : waker_source {
public:
    blocking_call(const pipeline& guards, const call_options& call);
    blocking_call(const blocking_call&) = delete;
    blocking_call& operator=(const blocking_call&) = delete;
    ~blocking_call();

    // Runs the call to its end, and gives what the last attempt returned, if it returned.
    template <class Function, class Classifier>
    auto run(Function& function, Classifier& classifier) {
        std::optional<storable<returned_by<Function>>> returned;
        while (attempt* current = next_attempt()) {
            returned.reset();
            outcome how;
#if defined(__cpp_exceptions)
            try {
                how = run_once(function, classifier, *current, returned);
            } catch (const std::exception& error) {
                exception_ = std::current_exception();
                how = classify_thrown(error, classifier);
            } catch (...) {
                exception_ = std::current_exception();
                // A cancelled thread unwinds with an exception that cannot be held, and must go on.
                if (!exception_) throw;
                how = plain_failure;
            }
#else
            how = run_once(function, classifier, *current, returned);
#endif
            finish(how);
        }
        if (exception_) returned.reset();
        return returned;
    }

    // Whether the call ended on the function's own answer, good or bad, and not on a guard's word.
    [[nodiscard]] bool function_had_last_word() const { return delivered() || step_.reason == reason::failed; }
    [[nodiscard]] bool delivered() const { return step_.what == step::action::deliver; }
    [[nodiscard]] failure why() const;

private:
    template <class Function, class Classifier, class Stored>
    outcome run_once(Function& function, Classifier& classifier, attempt& current, std::optional<Stored>& returned) {
        if constexpr (std::is_void_v<returned_by<Function>>) {
            invoke_attempt(function, current);
            returned.emplace();
        } else {
            returned.emplace(invoke_attempt(function, current));
        }
        if (step_.spoil) spoil(*returned);
        outcome how = classify_returned(*returned, classifier);
        if (execution_.voting() && !how.vote) how.vote = vote_of(*returned);
        return how;
    }

    // Waits through backoffs and queues. Null when the call is over.
    attempt* next_attempt();
    void finish(outcome& how);
    void sleep();
    [[nodiscard]] bool cancelled() const;
    waker make_waker() override;

    time_source& clock_;
    const std::stop_token& stop_;
    attempt* outer_;
    instant now_;
    std::shared_ptr<wakeup> wakeup_;
    execution execution_;
    step step_;
    std::optional<attempt> attempt_;
    std::exception_ptr exception_;
};

}  // namespace seawall::detail
