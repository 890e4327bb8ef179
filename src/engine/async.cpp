#include <algorithm>
#include <stdexcept>

#include <seawall/async.hpp>

#include "engine/running_attempt.hpp"

namespace seawall {
namespace detail {
namespace {

// What calls made on this thread inherit from, until it is destroyed.
class inheriting_from {
public:
    explicit inheriting_from(attempt* current) : before_{std::exchange(running_attempt, current)} {}
    inheriting_from(const inheriting_from&) = delete;
    inheriting_from& operator=(const inheriting_from&) = delete;
    ~inheriting_from() { running_attempt = before_; }

private:
    attempt* before_;
};

// A manual clock rings a due alarm inside `set_alarm`, so turns that lead to turns would otherwise grow the stack.
void run_unnested(event_loop::task turn) noexcept {
    static constinit thread_local std::vector<event_loop::task>* deferred = nullptr;
    if (deferred) return deferred->push_back(std::move(turn));
    std::vector<event_loop::task> later;
    deferred = &later;
    turn();
    while (!later.empty()) {
        for (const event_loop::task& each : std::exchange(later, {})) each();
    }
    deferred = nullptr;
}

// The caller must be answered whatever a hook does.
void run_cancel_hook(const std::function<void()>& hook) {
    try {
        if (hook) hook();
    } catch (...) {
        // A cancelled thread unwinds with an exception that cannot be held, and must go on.
        if (!std::current_exception()) throw;
    }
}

}  // namespace

void attempt_control::on_cancel(std::function<void()> hook) {
    std::unique_lock lock{mutex_};
    if (claimed_) return;
    if (!cancelled_) return hook_.swap(hook);
    lock.unlock();
    run_cancel_hook(hook);
}

void attempt_control::cancel() {
    std::unique_lock lock{mutex_};
    if (claimed_) return;
    cancelled_ = true;
    const std::function<void()> hook = std::exchange(hook_, nullptr);
    lock.unlock();
    run_cancel_hook(hook);
}

bool attempt_control::claim() {
    const std::scoped_lock lock{mutex_};
    return !std::exchange(claimed_, true);
}

bool attempt_control::cancelled() {
    const std::scoped_lock lock{mutex_};
    return cancelled_;
}

// Once the attempt is claimed nobody else touches the hook.
void attempt_control::run_hook() {
    run_cancel_hook(hook_);
}

void attempt_control::drop_hook() {
    hook_ = nullptr;
}

reporter::reporter(std::shared_ptr<callback_call> call, std::shared_ptr<run> reported)
    : attempt{std::move(reported)}, control{call->control_of(*attempt)}, call_{std::move(call)} {}

reporter::~reporter() {
    if (!call_) return;
    // Many clients cancel a request by dropping its callback. That is no mistake to tell the caller of.
    if (!control.cancelled()) {
        fail(std::make_exception_ptr(std::runtime_error{"the attempt's `done` was destroyed without being called"}));
    } else if (control.claim()) {
        report();
    }
}

void reporter::report() {
    std::exchange(call_, nullptr)->report(attempt);
}

void reporter::fail(std::exception_ptr exception, std::error_code error) {
    if (!control.claim()) return;
    if (!exception)
        exception = std::make_exception_ptr(std::runtime_error{"`done.fail` was given no exception or error"});
    attempt->exception = std::move(exception);
    attempt->error = error;
    report();
}

void reporter::fail_to_start(std::exception_ptr exception) {
    if (!control.claim()) return;
    attempt->exception = std::move(exception);
    control.run_hook();
    report();
}

callback_call::callback_call(pipeline guards, const call_options& call, std::shared_ptr<const event_loop> loop)
    : overlapping_call{std::move(guards), call}, loop_{std::move(loop)} {}

void callback_call::begin(bool answers_inline) {
    listen([weak = weak_from_this()] {
        if (const auto self = weak.lock()) self->ask_for_turn(std::unique_lock{self->mutex_});
    });
    if (loop_) return post_turn();
    take_turn(answers_inline);
}

void callback_call::launch(const std::shared_ptr<run>& attempt) {
    {
        // Kept here too, so that a function that throws fails with its own exception, and not for dropping `done`.
        const auto done = std::make_shared<reporter>(shared_from_this(), attempt);
        const inheriting_from scope{&*attempt->context};
        try {
            perform(*attempt, done);
        } catch (...) {
            if (!std::current_exception()) throw;
            // Whoever holds a copy of `done` may have sent the request, whatever the exception says.
            if (done.use_count() > 1) ++attempt->shared->sent;
            done->fail_to_start(std::current_exception());
        }
    }
    finish_reported();
}

void callback_call::interrupt(run& attempt) {
    control_of(attempt).cancel();
    // If the hook has reported that nothing was sent, the execution must hear it before it decides on a retry.
    finish_reported();
}

void callback_call::report(std::shared_ptr<run> attempt) {
    const instant now = guards().clock().now();
    std::unique_lock lock{mutex_};
    reported_.emplace_back(std::move(attempt), now);
    ask_for_turn(std::move(lock));
}

void callback_call::ask_for_turn(std::unique_lock<std::mutex> lock) noexcept {
    again_ = true;
    if (std::exchange(in_turn_, true)) return;
    const bool answered = answered_;
    lock.unlock();
    if (answered) return retire();
    post_turn();
}

void callback_call::post_turn() noexcept {
    if (!loop_) {
        time_source& clock = guards().clock();
        clock.set_alarm(clock.now(), [self = shared_from_this()] { run_unnested([self] { self->take_turn(true); }); });
        return;
    }
    const std::scoped_lock lock{posting_};
    loop_->post([self = shared_from_this()] { self->take_turn(true); });
}

void callback_call::take_turn(bool may_answer) {
    // The task that runs this turn may be destroyed by the handler.
    const std::shared_ptr<callback_call> self = shared_from_this();
    const inheriting_from nothing{nullptr};
    for (;;) {
        finish_reported();
        const std::optional<instant> until = advance();
        if (!until) break;
        set_timer(*until);
        const std::scoped_lock lock{mutex_};
        if (std::exchange(again_, false)) continue;
        in_turn_ = false;
        return;
    }
    clear_timer();
    if (!may_answer) return post_turn();
    {
        // The handler may destroy the loop, so whoever posted this turn must have left `post`.
        const std::scoped_lock left{posting_};
    }
    answer();
}

void callback_call::retire() {
    std::unique_lock lock{mutex_};
    answered_ = true;
    do {
        lock.unlock();
        finish_reported();
        if (!attempts_running()) drop_function();
        lock.lock();
    } while (!reported_.empty());
    in_turn_ = false;
}

void callback_call::finish_reported() {
    std::unique_lock lock{mutex_};
    const auto ended = std::exchange(reported_, {});
    const bool wanted = !answered_;
    lock.unlock();
    for (const auto& [attempt, at] : ended) {
        control_of(*attempt).drop_hook();
        if (wanted) judge(*attempt);
        finish(*attempt, at);
    }
}

// A timer that has rung is set again even for the same time, since a loop's timers may be early.
void callback_call::set_timer(instant until) {
    if (timer_at_ == until && last_rung_ != timers_) return;
    clear_timer();
    timer_at_ = until;
    event_loop::task ring = [self = shared_from_this(), serial = ++timers_] {
        // The turn may cancel the timer, and so destroy this function.
        const std::shared_ptr<callback_call> call = self;  // NOLINT(performance-unnecessary-copy-initialization)
        std::unique_lock lock{call->mutex_};
        call->last_rung_ = std::max(call->last_rung_.load(), serial);
        call->ask_for_turn(std::move(lock));
    };
    time_source& clock = guards().clock();
    if (loop_ && loop_->set_timer && &clock == &steady_time()) {
        const duration delay = std::max(until - clock.now(), duration::zero());
        cancel_timer_ = loop_->set_timer(std::chrono::ceil<std::chrono::milliseconds>(delay), std::move(ring));
    } else {
        alarm_ = clock.set_alarm(until, std::move(ring));
    }
}

void callback_call::clear_timer() {
    timer_at_.reset();
    if (alarm_) guards().clock().cancel_alarm(*std::exchange(alarm_, std::nullopt));
    const event_loop::task cancel_timer = std::exchange(cancel_timer_, nullptr);
    if (cancel_timer && last_rung_ != timers_) cancel_timer();
}

}  // namespace detail

async_pipeline::async_pipeline(pipeline guards, event_loop loop) : guards_{std::move(guards)} {
    if (loop.set_timer && !loop.post) detail::raise(option_error{"post", "is needed by a loop that has set_timer"});
    if (loop.post) loop_ = std::make_shared<const event_loop>(std::move(loop));
}

}  // namespace seawall
