// Outbound pacing: spaces attempts evenly, and makes those that come too fast wait their turn.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include <seawall/bulkhead.hpp>

#include "policy/shared_pace.hpp"

namespace seawall::detail {

// Thread-safe. Nothing is reserved ahead: callers who left would take their reservations with them, and under
// overload nothing would be sent at all. Instead one waiter at a time holds the turn, and watches the clock.
class pacer {
public:
    struct place {
        bulkhead::ticket ticket;
        bulkhead::slot turn;
        pacer* home = nullptr;  // set while it is counted among the waiters
        bool asking = false;    // it waits only to hear what other processes have used

        place() = default;
        place(const place&) = delete;
        place& operator=(const place&) = delete;
        ~place() { leave(); }
        void leave();
    };

    void reconfigure(const rate& pace);
    void share(std::shared_ptr<shared_pace> with);

    // Only a call that `had_its_turn`, and was then held up by a later guard, goes ahead of those that wait.
    [[nodiscard]] bool try_acquire(instant now, bool had_its_turn = false) {
        if (interval_.load(std::memory_order_relaxed) == 0) return true;
        return (had_its_turn || waiting_.load(std::memory_order_relaxed) == 0) && take(now) == now && spend_shared(now);
    }

    // For an attempt that cannot wait its turn: whether the shared pace is still being asked for one that is free now.
    [[nodiscard]] bool may_have_spare(instant now);

    // Gives back what was just acquired, when a later guard holds the attempt up.
    void refund();

    // Joins the queue on first use. An admission has acquired.
    admission<bool> wait(place& mine, const bulkhead::request& call, instant now, waker_source& wakers);

private:
    // Sixteenths of a nanosecond, so that high rates are not distorted by rounding.
    using ticks = std::uint64_t;

    // Takes one attempt's worth and gives `now`, or else gives the time at which that will be possible.
    instant take(instant now);
    // After `take`, which it undoes if no shared turn is due.
    bool spend_shared(instant now);
    [[nodiscard]] duration interval() const;
    void bring_forward(ticks by);
    void set_watcher(waker wake);

    alignas(64) std::atomic<ticks> due_{0};
    alignas(64) std::atomic<ticks> interval_{0};
    std::atomic<int> waiting_{0};
    bulkhead turns_{{.concurrent = 1, .queue = 10'000, .wait = longest_duration}};
    std::mutex watcher_mutex_;
    waker watcher_;  // of the waiter that holds the turn
    std::shared_ptr<shared_pace> shared_owner_;
    std::atomic<shared_pace*> shared_{nullptr};
};

}  // namespace seawall::detail
