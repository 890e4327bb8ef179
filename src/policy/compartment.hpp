// The state behind a bulkhead. One that is `within` another shares that one's lock and queue, so a waiter gets both
// slots in one step and never holds one while it waits for the other.
#pragma once

#include <array>
#include <atomic>
#include <list>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include <seawall/bulkhead.hpp>

#include "policy/adaptive_limit.hpp"

namespace seawall::detail {

struct waiter {
    enum class stage { waiting, granted, refused };

    [[nodiscard]] bool is_critical() const { return priority == seawall::priority::critical; }

    compartment* home = nullptr;
    seawall::priority priority = seawall::priority::normal;
    std::size_t owner = 0;
    const compartment* behind = nullptr;  // which was full: `home`, or the one that it is within
    instant since{};
    instant gives_up{};
    instant deadline{};
    waker wake{};
    stage at = stage::waiting;
    seawall::reason reason = seawall::reason::bulkhead_full;
    std::list<waiter*>::iterator place{};
};

class compartment {
public:
    compartment(const bulkhead_options& options, compartment* parent);

    bulkhead::slot try_acquire(std::size_t owner);
    void release(std::size_t owner, bool critical, const bulkhead::sample* lesson, instant now);

    void enqueue(waiter& who, instant now);
    admission<bulkhead::slot> poll(waiter& who, instant now);
    void leave(waiter& who);

    void reconfigure(const bulkhead_options& options);
    [[nodiscard]] bool overloaded(instant now) const;
    bulkhead_status status(instant now);

private:
    class turn;

    // The waiters of one priority, oldest first.
    struct line {
        std::list<waiter*> waiters;
        instant standing_since{};
        bool lost_a_waiter = false;
    };
    struct holding {
        int slots = 0;
        int waiting = 0;
        int critical = 0;  // slots; only the bulkhead as a whole counts them
    };

    bool try_count_in();
    bool try_count_out();
    bulkhead::slot acquire_locked(std::size_t owner);
    void release_locked(std::size_t owner, bool critical, const bulkhead::sample* lesson, instant now);
    [[nodiscard]] int in_flight() const;

    // These need the family's lock.
    [[nodiscard]] bool is_full_for(priority rank) const;
    [[nodiscard]] bool has_room(std::size_t owner, priority rank) const;
    [[nodiscard]] int share_of(int whole) const;
    void hold(std::size_t owner, holding change);
    void hand_over(waiter& who);
    void count_unclaimed(int change);
    void learn(const bulkhead::sample& lesson);
    bool make_room_in_queue(const waiter& newcomer);
    void unlink(waiter& who);
    void turn_away(waiter& who, reason why);
    void shed(waiter& who);
    [[nodiscard]] std::optional<duration> fair_wait() const;
    void shed_stale_waiters();
    void grant();
    waiter* next_in(line& candidates);
    [[nodiscard]] bool under_pressure(const line& candidates) const;

    // The calls in flight. While `held` is set, only the holder of the family's lock may change the count.
    static constexpr std::uint32_t held = 1U << 31;
    alignas(64) std::atomic<std::uint32_t> word_{0};

    alignas(64) compartment& root_;
    std::atomic<int> limit_{0};
    std::atomic<bool> tracks_owners_{false};
    std::atomic<bool> adapts_{false};
    std::atomic<instant> overloaded_until_{instant::min()};

    bulkhead_options options_;
    std::optional<adaptive_limit> adaptive_;
    std::unordered_map<std::size_t, holding> holdings_;
    int waiting_ = 0;                       // at the root: in the whole family
    int unclaimed_ = 0;                     // slots granted to waiters that have yet to wake; likewise
    int critical_ = 0;                      // slots that went to critical calls through the queue; likewise
    instant stuck_until_ = instant::min();  // a critical call has lately waited long for a slot
    duration typical_{};                    // how long a call takes, as seen while callers wait

    // Used at the root only.
    std::mutex mutex_;
    std::array<line, 3> lines_;
    instant latest_{};  // a dropped slot or ticket brings no time of its own
    std::vector<waker> to_wake_;
};

}  // namespace seawall::detail
