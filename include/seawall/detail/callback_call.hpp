// The driver behind `async_pipeline`. Not part of the API.
#pragma once

#include <atomic>
#include <coroutine>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <seawall/detail/overlapping_call.hpp>

namespace seawall {

struct event_loop;
template <class Returned>
class completion;

namespace detail {

// Settles the race between an attempt's `done` and its cancellation. Thread-safe.
class attempt_control {
public:
    void on_cancel(std::function<void()> hook);
    void cancel();
    // True only the first time. No hook begins after it.
    bool claim();
    [[nodiscard]] bool cancelled();
    // These are for whoever has claimed it.
    void run_hook();
    void drop_hook();

private:
    std::mutex mutex_;
    std::function<void()> hook_;
    bool cancelled_ = false;
    bool claimed_ = false;
};

class reporter;

// It runs in turns, one at a time and under no lock. Whatever happens to it, on any thread, only asks for a turn.
// It is owned by its timer, its posted turn and the `done` of each attempt that has not ended.
class callback_call : public overlapping_call, public std::enable_shared_from_this<callback_call> {
public:
    callback_call(pipeline guards, const call_options& call, std::shared_ptr<const event_loop> loop);

    // Without a loop the first turn runs here, and may then answer only if `answers_inline`.
    void begin(bool answers_inline);

protected:
    // Ends the turn that answers. From then on the loop is not used, and late attempts end on their own threads.
    void retire();

private:
    friend class reporter;

    virtual attempt_control& control_of(run& attempt) = 0;
    virtual void perform(run& attempt, std::shared_ptr<reporter> done) = 0;
    virtual void judge(run& attempt) = 0;
    virtual void answer() = 0;
    virtual void drop_function() = 0;

    void launch(const std::shared_ptr<run>& attempt) override;
    void interrupt(run& attempt) override;
    void report(std::shared_ptr<run> attempt);
    void ask_for_turn(std::unique_lock<std::mutex> lock) noexcept;
    void post_turn() noexcept;
    void take_turn(bool may_answer);
    void finish_reported();
    void set_timer(instant until);
    void clear_timer();

    const std::shared_ptr<const event_loop> loop_;  // null for none
    std::recursive_mutex posting_;                  // held inside the loop's `post`, which may run the turn at once

    std::mutex mutex_;  // guards the next four
    std::vector<std::pair<std::shared_ptr<run>, instant>> reported_;
    bool in_turn_ = true;  // or one is posted
    bool again_ = false;
    bool answered_ = false;

    std::optional<instant> timer_at_;
    std::optional<time_source::alarm_id> alarm_;
    std::function<void()> cancel_timer_;
    std::uint64_t timers_ = 0;
    std::atomic<std::uint64_t> last_rung_{0};
};

// What the copies of one attempt's `done` share.
class reporter {
public:
    reporter(std::shared_ptr<callback_call> call, std::shared_ptr<run> reported);
    reporter(const reporter&) = delete;
    reporter& operator=(const reporter&) = delete;
    ~reporter();

    // For whoever has claimed the attempt, and filled it in. This reporter may be gone when it returns.
    void report();
    void fail(std::exception_ptr exception, std::error_code error = {});
    // The function has thrown, so whatever it had started is stopped.
    void fail_to_start(std::exception_ptr exception);

    const std::shared_ptr<run> attempt;
    attempt_control& control;

private:
    std::shared_ptr<callback_call> call_;
};

template <class Returned, class Function, class Handler, class Classifier>
class callback_call_of final : public callback_call {
public:
    callback_call_of(pipeline guards, const call_options& call, std::shared_ptr<const event_loop> loop,
                     Function function, Handler handler, Classifier classifier)
        : callback_call{std::move(guards), call, std::move(loop)},
          function_{std::move(function)},
          handler_{std::move(handler)},
          classifier_{std::move(classifier)} {
        expect<Returned, Classifier>();
    }

private:
    struct typed_run : run_returning<Returned> {
        attempt_control control;
    };

    std::shared_ptr<run> make_run() override { return std::make_shared<typed_run>(); }
    attempt_control& control_of(run& attempt) override { return static_cast<typed_run&>(attempt).control; }

    void perform(run& attempt, std::shared_ptr<reporter> done) override {
        std::invoke(*function_, *attempt.context, completion<Returned>{std::move(done)});
    }

    void judge(run& untyped) override {
        auto& attempt = static_cast<typed_run&>(untyped);
        if (!attempt.returned && !attempt.exception) return;  // cancelled, and then dropped
        try {
            if (attempt.exception) std::rethrow_exception(attempt.exception);
            attempt.how =
                judge_returned(*attempt.returned, *classifier_, *attempt.context, attempt.spoil, attempt.voting);
        } catch (...) {
            attempt.caught(
                [&](std::exception& error) { return classify_thrown(error, *classifier_, *attempt.context); });
        }
    }

    void answer() override {
        auto last = take_returned<Returned>();
        result_for<Returned> ended = result_of_call<Returned>(*this, last);
        Handler handler = std::move(*handler_);
        handler_.reset();
        classifier_.reset();
        retire();
        std::invoke(std::move(handler), std::move(ended));
    }

    void drop_function() override { function_.reset(); }

    std::optional<Function> function_;
    std::optional<Handler> handler_;
    std::optional<Classifier> classifier_;
};

// Where a call's result meets the coroutine that awaits it. Either may come first.
template <class Result>
struct awaited_result {
    enum class stage : std::uint8_t { pending, awaited, ready, abandoned };

    void set(Result ended) {
        result.emplace(std::move(ended));
        if (at.exchange(stage::ready) == stage::awaited) waiter.resume();
    }

    // False if the call had ended.
    bool abandon() { return at.exchange(stage::abandoned) != stage::ready; }

    std::atomic<stage> at{stage::pending};
    std::coroutine_handle<> waiter;
    std::optional<Result> result;
};

template <class Result>
class call_awaiter {
public:
    explicit call_awaiter(std::shared_ptr<awaited_result<Result>> shared) : shared_{std::move(shared)} {}

    [[nodiscard]] bool await_ready() const noexcept { return shared_->at == stage::ready; }
    bool await_suspend(std::coroutine_handle<> waiter) noexcept {
        shared_->waiter = waiter;
        stage expected = stage::pending;
        return shared_->at.compare_exchange_strong(expected, stage::awaited);
    }
    Result await_resume() { return std::move(*shared_->result); }

protected:
    std::shared_ptr<awaited_result<Result>> shared_;

private:
    using stage = typename awaited_result<Result>::stage;
};

}  // namespace detail
}  // namespace seawall
