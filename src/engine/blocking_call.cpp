#include <seawall/pipeline.hpp>

#include "core/wakeup.hpp"
#include "engine/running_attempt.hpp"

namespace seawall::detail {

blocking_call::blocking_call(const pipeline& guards, const call_options& call)
    : clock_{guards.clock()},
      stop_{call.stop},
      outer_{running_attempt},
      now_{clock_.now()},
      execution_{guards, call, now_, *this} {
    if (!outer_ || outer_->deadline() == never) return;
    execution_.shorten(&outer_->clock_ == &clock_ ? outer_->deadline() : now_ + outer_->remaining());
}

blocking_call::~blocking_call() {
    running_attempt = outer_;
}

attempt* blocking_call::next_attempt() {
    for (;;) {
        if (cancelled()) execution_.cancel(now_);
        step_ = execution_.next(now_);
        switch (step_.what) {
            case step::action::start:
                exception_ = nullptr;
                return running_attempt = &attempt_.emplace(step_, clock_, stop_, outer_);
            case step::action::abort: execution_.closed(step_.attempt, {}, now_); break;
            case step::action::wait: sleep(); break;
            case step::action::fail:
                if (outer_ && step_.retried) outer_->inner_retried_ = true;
                return nullptr;
            case step::action::deliver: return nullptr;
        }
    }
}

void blocking_call::finish(outcome& how) {
    now_ = clock_.now();
    // The inner call's error may reach us as any type, so the mark travels beside it.
    how.retried |= attempt_->inner_retried_;
    running_attempt = outer_;
    attempt_.reset();
    // A function that fails after its caller cancelled most likely failed because of that.
    if (how.verdict != verdict::success && cancelled()) execution_.cancel(now_);
    execution_.closed(step_.attempt, how, now_);
}

void blocking_call::sleep() {
    const std::stop_callback on_cancel{stop_, make_waker()};
    const std::stop_callback on_outer_stop{outer_ ? outer_->stop_token() : std::stop_token{}, make_waker()};
    clock_.sleep(step_.until, wakeup_);
    now_ = clock_.now();
}

bool blocking_call::cancelled() const {
    return stop_.stop_requested() || (outer_ && outer_->cancelled());
}

waker blocking_call::make_waker() {
    if (!wakeup_) wakeup_ = std::make_shared<wakeup>();
    return waker_for(wakeup_);
}

failure blocking_call::why() const {
    return {.reason = step_.reason,
            .sent = step_.sent,
            .retried = step_.retried,
            .attempts = execution_.attempts(),
            .retry_after = step_.retry_after,
            .exception = exception_};
}

}  // namespace seawall::detail
