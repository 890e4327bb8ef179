// Isolation for calls that cannot be interrupted: they run on the dependency's own threads, and the caller walks
// away at the timeout.
#pragma once

#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>
#include <vector>

#include <seawall/detail/overlapping_call.hpp>

namespace seawall {

struct thread_pool_options {
    int max_threads = 1024;                       // for a pipeline whose bulkhead is wider, or off
    duration idle_for = std::chrono::minutes{1};  // then a thread ends
};

std::optional<option_error> validate(const thread_pool_options& options);

struct thread_pool_status {
    int threads = 0;
    int running = 0;  // attempts, the abandoned ones included
};

namespace detail {

class pool_threads;

// One thread at a time drives it, and holds no lock while it does, since listeners run there. That is the caller's
// thread until the caller leaves, and then the thread of whichever abandoned attempt ends.
class isolated_call : public overlapping_call, public std::enable_shared_from_this<isolated_call> {
public:
    isolated_call(pipeline guards, const call_options& call, std::shared_ptr<pool_threads> threads)
        : overlapping_call{std::move(guards), call}, threads_{std::move(threads)} {}

    struct stop_driving {
        void operator()(isolated_call* call) const { call->finish_reported(true); }
    };

    // Blocks until the call has ended. The caller drives it for as long as it keeps what this gives.
    [[nodiscard]] std::unique_ptr<isolated_call, stop_driving> await_end();

private:
    friend class pool_threads;
    virtual void perform(run& attempt) const = 0;

    void launch(const std::shared_ptr<run>& attempt) override;
    void interrupt(run& attempt) override;
    void report(std::shared_ptr<run> attempt);
    void finish_reported(bool then_stop_driving);

    std::shared_ptr<pool_threads> threads_;
    std::shared_ptr<wakeup> wakeup_;
    std::mutex mutex_;  // guards the next two
    std::vector<std::pair<std::shared_ptr<run>, instant>> reported_;
    bool driven_ = true;
};

template <class Function, class Classifier>
class isolated_call_of final : public isolated_call {
public:
    static_assert(attempt_function<const Function>,
                  "several threads may run the function at once, so it must be callable as const");
    using returned = returned_by<const Function>;

    isolated_call_of(pipeline guards, const call_options& call, std::shared_ptr<pool_threads> threads,
                     Function function, Classifier classifier)
        : isolated_call{std::move(guards), call, std::move(threads)},
          function_{std::move(function)},
          classifier_{std::move(classifier)} {
        expect<returned, const Classifier>();
    }

private:
    std::shared_ptr<run> make_run() override {
        auto fresh = std::make_shared<run_returning<returned>>();
        fresh->stops_off_thread = true;
        return fresh;
    }

    void perform(run& untyped) const override {
        auto& attempt = static_cast<run_returning<returned>&>(untyped);
        try {
            invoke_into(attempt.returned, function_, *attempt.context);
            attempt.how =
                judge_returned(*attempt.returned, classifier_, *attempt.context, attempt.spoil, attempt.voting);
        } catch (...) {
            attempt.caught(
                [&](std::exception& error) { return classify_thrown(error, classifier_, *attempt.context); });
        }
    }

    Function function_;
    Classifier classifier_;
};

}  // namespace detail

// Thread-safe. The pipeline's bulkhead is the size of the pool: an attempt keeps its slot until its function returns,
// however long ago its caller left. Threads start when they are needed.
class thread_pool {
public:
    // Throws invalid_options.
    explicit thread_pool(pipeline guards, const thread_pool_options& options = {});
    thread_pool(const thread_pool&) = delete;
    thread_pool& operator=(const thread_pool&) = delete;

    // Does not wait for abandoned attempts, which may never end. See `drain`.
    ~thread_pool();

    // As pipeline::call. The function may outlive the call, so it must own all that it touches: never capture `[&]`.
    template <class Function, class Classifier = detail::no_classifier>
    auto call(const call_options& options, Function function, Classifier classifier = {}) const {
        using returned = detail::returned_by<const Function>;
        const auto driver = make_call(options, std::move(function), std::move(classifier));
        const auto driving = driver->await_end();
        auto last = driver->template take_returned<returned>();
        detail::raise_unless_returned(*driver, last);
        if constexpr (!std::is_void_v<returned>) return std::move(*last);
    }

    // As pipeline::try_call.
    template <class Function, class Classifier = detail::no_classifier>
    auto try_call(const call_options& options, Function function, Classifier classifier = {}) const {
        using returned = detail::returned_by<const Function>;
        const auto driver = make_call(options, std::move(function), std::move(classifier));
        const auto driving = driver->await_end();
        auto last = driver->template take_returned<returned>();
        return detail::result_of_call<returned>(*driver, last);
    }

    template <class Function>
    auto call(Function function) const {
        return call(call_options{}, std::move(function));
    }
    template <class Function>
    auto try_call(Function function) const {
        return try_call(call_options{}, std::move(function));
    }

    // Waits, in real time, until no attempt is running. False if some still are.
    [[nodiscard]] bool drain(duration patience) const;

    [[nodiscard]] thread_pool_status status() const;

private:
    template <class Function, class Classifier>
    auto make_call(const call_options& options, Function function, Classifier classifier) const {
        // Here, so that the error names the caller's line.
        using returned = detail::storable<detail::returned_by<const Function>>;
        detail::require_finished_work<returned>();
        detail::require_usable_classifier<const Classifier, returned>();
        return std::make_shared<detail::isolated_call_of<Function, Classifier>>(
            guards_, options, threads_, std::move(function), std::move(classifier));
    }

    pipeline guards_;
    std::shared_ptr<detail::pool_threads> threads_;
};

}  // namespace seawall
