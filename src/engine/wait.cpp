#include <algorithm>

#include <seawall/wait.hpp>

#include "core/wakeup.hpp"

namespace seawall {
namespace {

class sleeper final : public waker_source {
public:
    sleeper(time_source& clock, const std::stop_token& stop) : clock_{clock}, stop_{stop} {}

    waker make_waker() override {
        if (!wakeup_) wakeup_ = std::make_shared<detail::wakeup>();
        return detail::waker_for(wakeup_);
    }

    // False once the caller has cancelled.
    bool sleep(instant until) {
        const std::stop_callback on_cancel{stop_, make_waker()};
        clock_.sleep(until, wakeup_);
        return !stop_.stop_requested();
    }

private:
    time_source& clock_;
    const std::stop_token& stop_;
    std::shared_ptr<detail::wakeup> wakeup_;
};

}  // namespace

quota wait_for_quota(std::span<const charge> charges, const call_options& call, time_source& clock) {
    sleeper thread{clock, call.stop};
    quota_request request{charges, clock.now(), &thread, call.deadline};
    for (;;) {
        const quota answer = request.poll(clock.now());
        if (!answer.wait_until) return answer;
        if (!thread.sleep(*answer.wait_until)) return {.charge = answer.charge};
    }
}

admission<bulkhead::slot> wait_for_slot(bulkhead& guard, const call_options& call, time_source& clock) {
    const bulkhead::owner owner{call.key};
    if (bulkhead::slot free = guard.try_acquire(owner)) return {.permit = std::move(free)};
    sleeper thread{clock, call.stop};
    bulkhead::ticket ticket = guard.enqueue({call.priority, owner, call.deadline}, clock.now(), thread.make_waker());
    for (;;) {
        admission<bulkhead::slot> answer = ticket.poll(clock.now());
        if (!answer.wait_until) return answer;
        if (clock.now() >= call.deadline) return {.refusal = {reason::timeout}};
        if (!thread.sleep(std::min(*answer.wait_until, call.deadline))) return {.refusal = {reason::cancelled}};
    }
}

}  // namespace seawall
