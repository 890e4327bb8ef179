// Guarded calls for any event loop or callback API: you start each attempt, and call `done` when it ends.
#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <system_error>
#include <type_traits>
#include <utility>

#include <seawall/detail/callback_call.hpp>

namespace seawall {

// Where a call's functions run. It must keep running until the call has been answered, and is never used after that.
// Neither member may throw.
struct event_loop {
    using task = std::function<void()>;

    // Runs the task on the loop, soon. It is called from any thread.
    std::function<void(task)> post{};

    // Optional, and called on the loop. Runs the task after the delay, and gives a function that cancels the timer.
    // That is called on the loop too, and not once the task has run. Without it, the pipeline's clock keeps the time.
    std::function<task(std::chrono::milliseconds, task)> set_timer{};
};

// The `done` of one attempt. It may be copied, and used on any thread at any time. The first report counts, and the
// attempt keeps its slot until then. If the last copy is destroyed without one, the attempt fails.
template <class Returned>
class completion {
public:
    // What the attempt came to. It is classified as if a blocking function had returned it.
    void operator()(detail::storable<Returned> returned) const {
        if (!reporter_ || !reporter_->control.claim()) return;
        auto& attempt = static_cast<detail::run_returning<Returned>&>(*reporter_->attempt);
        try {
            attempt.returned.emplace(std::move(returned));
        } catch (...) {
            attempt.exception = std::current_exception();
        }
        reporter_->report();
    }
    void operator()() const
        requires std::is_void_v<Returned>
    {
        (*this)({});
    }

    // As if a blocking function had thrown it. A code is thrown as a std::system_error.
    void fail(std::exception_ptr exception) const {
        if (reporter_) reporter_->fail(std::move(exception));
    }
    void fail(std::error_code error) const {
        if (reporter_) reporter_->fail(error ? std::make_exception_ptr(std::system_error{error}) : nullptr, error);
    }

    // How to stop the attempt, once it has timed out, lost or been cancelled, or its function has thrown.
    // Unless it has thrown, the attempt must still report.
    // `hook` replaces any earlier one, and runs once at most: on the loop, or here if the time has already come.
    void on_cancel(std::function<void()> hook) const {
        if (reporter_) reporter_->control.on_cancel(std::move(hook));
    }

private:
    template <class, class, class, class>
    friend class detail::callback_call_of;
    explicit completion(std::shared_ptr<detail::reporter> reporter) : reporter_{std::move(reporter)} {}

    std::shared_ptr<detail::reporter> reporter_;
};

// A call that has begun. `co_await` it once, in any coroutine. Destroying it cancels the call, and resumes nobody.
template <class Result>
class [[nodiscard]] awaitable_call : public detail::call_awaiter<Result> {
public:
    awaitable_call(awaitable_call&&) noexcept = default;
    awaitable_call& operator=(awaitable_call other) noexcept {
        std::swap(this->shared_, other.shared_);
        std::swap(call_, other.call_);
        return *this;
    }
    ~awaitable_call() {
        if (!this->shared_ || !this->shared_->abandon()) return;
        if (const auto call = call_.lock()) call->cancel();
    }

    // GCC before 13 copies an awaiter that it is given by reference.
    detail::call_awaiter<Result> operator co_await() const { return detail::call_awaiter<Result>{this->shared_}; }

private:
    friend class async_pipeline;
    awaitable_call() : detail::call_awaiter<Result>{std::make_shared<detail::awaited_result<Result>>()} {}

    std::weak_ptr<detail::callback_call> call_;
};

namespace detail {

#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
// These compilers destroy twice the members of a lambda or an aggregate that is written inside a co_await expression.
template <class Result>
struct [[nodiscard]] call_from_temporaries : awaitable_call<Result> {
    call_awaiter<Result> operator co_await() const& { return call_awaiter<Result>{this->shared_}; }
    // clang-format off
    [[deprecated("GCC before 13 destroys a lambda's captures, and options in braces, twice inside a co_await "
                 "expression: name the call first, and co_await that")]]
    call_awaiter<Result> operator co_await() && { return call_awaiter<Result>{this->shared_}; }
    // clang-format on
};

template <class Result, class... Arguments>
using awaitable_for = std::conditional_t<(std::is_trivially_destructible_v<Arguments> && ...), awaitable_call<Result>,
                                         call_from_temporaries<Result>>;
#else
template <class Result, class... Arguments>
using awaitable_for = awaitable_call<Result>;
#endif

}  // namespace detail

// A pipeline, and the loop on which its calls run. Thread-safe. It is a handle, and calls outlive it safely.
//
// `function` takes (attempt&, completion<Returned>), starts one attempt, and must not block. The attempt is valid until
// it reports or `function` throws. The caller is answered at the deadline even if an attempt goes on, so an attempt
// must own all that it touches; `function` itself is kept until the last attempt has ended.
class async_pipeline {
public:
    // With a loop, every function of a call runs on it. Without one, a first attempt that need not wait starts on the
    // caller's thread, and all else runs on the threads of the pipeline's clock. Throws invalid_options.
    explicit async_pipeline(pipeline guards, event_loop loop = {});

    // Gives `handler` what pipeline::try_call would return: exactly once, and never from inside `start` or `done`.
    template <class Returned, class Function, class Handler, class Classifier = detail::no_classifier>
    void start(const call_options& options, Function function, Handler handler, Classifier classifier = {}) const {
        make_call<Returned>(options, std::move(function), std::move(handler), std::move(classifier))->begin(false);
    }

    // Do not wait for it on the loop.
    template <class Returned, class Function, class Classifier = detail::no_classifier>
    [[nodiscard]] std::future<detail::result_for<Returned>> future(const call_options& options, Function function,
                                                                   Classifier classifier = {}) const {
        std::promise<detail::result_for<Returned>> promise;
        auto promised = promise.get_future();
        auto keep = [promise = std::move(promise)](detail::result_for<Returned> ended) mutable {
            promise.set_value(std::move(ended));
        };
        make_call<Returned>(options, std::move(function), std::move(keep), std::move(classifier))->begin(true);
        return promised;
    }

    // The coroutine resumes where a handler would run, unless the call has ended before it is awaited.
    template <class Returned, class Options = call_options, class Function, class Classifier = detail::no_classifier>
    detail::awaitable_for<detail::result_for<Returned>, Options, Function, Classifier> awaitable(
        Options&& options, Function&& function, Classifier&& classifier = {}) const {
        awaitable_call<detail::result_for<Returned>> awaited;
        auto resume = [shared = awaited.shared_](detail::result_for<Returned> ended) { shared->set(std::move(ended)); };
        const auto call = make_call<Returned>(std::forward<Options>(options), std::forward<Function>(function),
                                              std::move(resume), std::forward<Classifier>(classifier));
        awaited.call_ = call;
        call->begin(true);
        return {std::move(awaited)};
    }

    [[nodiscard]] const pipeline& guards() const { return guards_; }

private:
    template <class Returned, class Function, class Handler, class Classifier>
    std::shared_ptr<detail::callback_call> make_call(const call_options& options, Function function, Handler handler,
                                                     Classifier classifier) const {
        constexpr bool starts = std::is_invocable_v<Function&, attempt&, completion<Returned>>;
        constexpr bool handles = std::is_invocable_v<Handler, detail::result_for<Returned>>;
        static_assert(starts, "the function must take (seawall::attempt&, seawall::completion<T>), for the call's T");
        static_assert(handles, "the handler must take the seawall::result that try_call would return");
        detail::require_finished_work<detail::storable<Returned>>();
        detail::require_usable_classifier<Classifier, detail::storable<Returned>>();
        if constexpr (starts && handles) {
            return std::make_shared<detail::callback_call_of<Returned, Function, Handler, Classifier>>(
                guards_, options, loop_, std::move(function), std::move(handler), std::move(classifier));
        } else {
            return nullptr;
        }
    }

    pipeline guards_;
    std::shared_ptr<const event_loop> loop_;
};

}  // namespace seawall
