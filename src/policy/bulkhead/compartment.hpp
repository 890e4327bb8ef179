// The state behind a bulkhead. One that is `within` another shares that one's lock and queue, so a waiter gets both
// slots in one step and never holds one while it waits for the other.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include <seawall/bulkhead.hpp>

#include "policy/bulkhead/adaptive_limit.hpp"
#include "policy/bulkhead/visitor_table.hpp"

namespace seawall::detail {

struct waiter {
    enum class stage { waiting, granted, refused };

    compartment* home = nullptr;
    seawall::priority priority = seawall::priority::normal;
    slot_terms terms{};
    bulkhead::origin origin{};
    bool has_fallback = false;
    compartment* behind = nullptr;  // which was full: `home`, or the one that it is within
    instant since{};
    instant gives_up{};
    instant deadline{};
    waker wake{};
    stage at = stage::waiting;
    seawall::reason reason = seawall::reason::bulkhead_full;
    visit_status visit{};
    std::list<waiter*>::iterator place{};
    std::list<waiter*>::iterator place_in_group{};
};

class compartment {
public:
    compartment(const bulkhead_options& options, compartment* parent);

    bulkhead::slot try_acquire(std::size_t owner);
    void release(const slot_terms& terms, const bulkhead::sample* sample, instant now);

    // For a slot from `try_acquire`, which does not know whose call it is.
    static void note_served(const bulkhead::slot& taken, const bulkhead::origin& call, instant now);

    void enqueue(waiter& who, instant now);
    admission<bulkhead::slot> poll(waiter& who, instant now);
    // `gave_up_at`: its caller would wait no longer.
    void leave(waiter& who, std::optional<instant> gave_up_at);

    void keep_limiting(instant now);
    void reconfigure(const bulkhead_options& options);
    [[nodiscard]] bool overloaded(instant now) const;
    [[nodiscard]] bool is_adaptive() const { return learns_from_.load(std::memory_order_relaxed) != never; }
    [[nodiscard]] bool limiting() const { return learns_from_.load(std::memory_order_relaxed) == instant::min(); }
    [[nodiscard]] bool holding_calls() const {
        return limiting() && (root_.word_.load() & held) != 0 && in_flight() >= limit_;
    }
    bulkhead_status status(instant now);

private:
    // Holds the family's lock and shuts the lock-free path, then wakes waiters once the lock is gone.
    class family_lock {
    public:
        explicit family_lock(compartment& root, instant now = instant::min()) : root_{root}, lock_{root.mutex_} {
            root_.word_.fetch_or(held);
            root_.latest_ = std::max(root_.latest_, now);
        }
        family_lock(const family_lock&) = delete;
        family_lock& operator=(const family_lock&) = delete;
        ~family_lock();

    private:
        compartment& root_;
        std::unique_lock<std::mutex> lock_;
    };

    static constexpr duration overload_memory = std::chrono::seconds{1};
    static constexpr duration standing_queue = std::chrono::milliseconds{100};

    // The waiters of one priority and one `caller_class`, oldest first.
    struct group {
        std::list<waiter*> waiters;
        std::optional<std::list<waiter*>::iterator> cursor{};  // where the last search for a fair choice stopped
        int arrivals = 0;                                      // since then
    };
    // The waiters of one priority, oldest first.
    struct line {
        std::list<waiter*> waiters;
        instant standing_since{};
        bool lost_a_waiter = false;
        std::array<group, 3> groups{};
        double visitors_part = 0;  // of the latest calls that left it with a slot

        [[nodiscard]] bool mostly_serves_visitors() const { return visitors_part > 0.5; }
    };
    struct holding {
        int slots = 0;
        int waiting = 0;
        int critical = 0;  // slots; only the bulkhead as a whole counts them
    };

    int try_count_in();
    bool try_count_out();
    bulkhead::slot acquire_locked(std::size_t owner);
    void release_locked(const slot_terms& terms, const bulkhead::sample* sample, instant now);
    [[nodiscard]] int in_flight() const;

    // These need the family's lock.
    [[nodiscard]] bool is_full_for(priority rank) const;
    [[nodiscard]] bool has_room(std::size_t owner, priority rank) const;
    [[nodiscard]] bool may_exceed_limit(const waiter& who) const;
    [[nodiscard]] int share_of(int whole) const;
    void hold(std::size_t owner, holding change);
    void take_slot(slot_terms& terms);
    void hand_over(waiter& who, bool begins_visit = true);
    void learn(const bulkhead::sample* sample, int position);
    void publish_limit();
    void watch(const bulkhead::sample& sample, int position, instant now);
    void note_leaver(const waiter& who);
    [[nodiscard]] bool trial_is_due() const;
    [[nodiscard]] static instant stuck_at(const waiter& who);
    [[nodiscard]] instant next_look(const waiter& who) const;
    bool make_room_in_queue(const waiter& newcomer);
    void join_group(waiter& who);
    void leave_group(waiter& who);
    void unlink(waiter& who);
    void serve(waiter& who);
    void turn_away(waiter& who, reason why);
    void shed(waiter& who);
    [[nodiscard]] bool is_stale(const waiter& who) const;
    void shed_stale_waiters();
    void grant();
    waiter* next_in(line& candidates);
    waiter* next_visitor(group& candidates, const adaptive_limit& adaptive) const;
    static waiter* least_served_in(group& candidates, const fair_shares& shares);
    template <class Better>
    static waiter* best_in(group& candidates, waiter* best, Better is_better);
    template <class Waiters>
    static waiter* first_that_fits(Waiters&& waiters);
    [[nodiscard]] bool under_pressure(const line& candidates) const;

    // The calls in flight. While `held` is set, only the holder of the family's lock may change the count.
    static constexpr std::uint32_t held = 1U << 31;
    alignas(64) std::atomic<std::uint32_t> word_{0};

    alignas(64) compartment& root_;
    std::atomic<int> limit_{0};
    std::atomic<int> left_behind_{0};  // by callers, in the dependency. `limit_` is less by that many
    std::atomic<bool> tracks_owners_{false};
    // An adaptive limit learns from every call while it limits, and otherwise from one now and then.
    std::atomic<instant> learns_from_{never};
    std::atomic<instant> overloaded_until_{instant::min()};

    bulkhead_options options_;
    std::unique_ptr<adaptive_limit> adaptive_;
    std::unordered_map<std::size_t, holding> holdings_;
    int waiting_ = 0;                       // at the root: in the whole family
    int critical_ = 0;                      // slots that went to critical calls through the queue; likewise
    instant stuck_until_ = instant::min();  // a critical call has lately waited long for a slot
    duration typical_{};                    // how long a call takes, as seen while callers wait

    // Used at the root only.
    std::mutex mutex_;
    std::array<line, 3> lines_;
    instant latest_{};  // a dropped slot or ticket brings no time of its own
    std::vector<waker> to_wake_;
    visitor_table visitors_;                  // needs no lock
    instant crowded_until_ = instant::min();  // an adaptive limit has lately refused a call
};

}  // namespace seawall::detail
