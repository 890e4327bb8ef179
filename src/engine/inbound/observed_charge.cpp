#include "engine/inbound/observed_charge.hpp"

#include <atomic>
#include <optional>
#include <string>

namespace seawall::detail {
namespace {

// While it waits, its alarm is what keeps it alive.
class pending_charge final : public std::enable_shared_from_this<pending_charge>, private waker_source {
public:
    // Past this many in the process, a charge is decided at once and locally.
    static bool has_room() { return count_.load(std::memory_order_relaxed) < 16384; }

    pending_charge(const charge& owed, const observed_limit& limit, time_source& clock, instant deadline)
        : limiter_{limit.limiter},
          store_{limit.store},
          clock_{clock},
          deadline_{deadline},
          key_{owed.key},
          charge_{owed.limiter, key_, owed.cost} {
        ++count_;
    }
    ~pending_charge() { --count_; }

    void start() {
        waker_source& wakers = *this;
        if (store_) {
            remote_ = store_->ask({&charge_, 1}, clock_.now(), wakers, deadline_);
            remote_->only_observe();
        } else {
            local_.emplace(std::span{&charge_, 1}, clock_.now(), &wakers, deadline_).only_observe();
        }
        take_looks();
    }

private:
    // As in inbound_entry: the first thread to ask for a look takes them all, and after the decision there are none.
    void look() {
        if (looks_wanted_++ == 0) take_looks();
    }

    void take_looks() {
        do {
            if (alarm_) clock_.cancel_alarm(*alarm_);
            const quota answer = remote_ ? remote_->poll(clock_.now()) : local_->poll(clock_.now());
            if (!answer.wait_until) return;
            alarm_ = clock_.set_alarm(*answer.wait_until, [self = shared_from_this()] { self->look(); });
        } while (--looks_wanted_ > 0);
    }

    waker make_waker() override {
        return [weak = weak_from_this()] {
            if (const auto self = weak.lock()) self->clock_.set_alarm(instant{}, [self] { self->look(); });
        };
    }

    static inline std::atomic<int> count_{0};

    const std::shared_ptr<rate_limiter> limiter_;
    const std::shared_ptr<quota_store> store_;
    time_source& clock_;
    const instant deadline_;
    const std::string key_;
    const charge charge_;

    std::atomic<int> looks_wanted_{1};  // the first is for `start`: a store may wake it before `ask` returns
    std::optional<quota_request> local_;
    std::unique_ptr<quota_store::question> remote_;
    std::optional<time_source::alarm_id> alarm_;
};

}  // namespace

void observe_charge(const charge& owed, const observed_limit& limit, time_source& clock, instant deadline) {
    if ((limit.store || limit.has_queue) && pending_charge::has_room())
        return std::make_shared<pending_charge>(owed, limit, clock, deadline)->start();
    const instant now = clock.now();
    quota_request at_once{{&owed, 1}, now};
    at_once.only_observe();
    (void)at_once.poll(now);
}

}  // namespace seawall::detail
