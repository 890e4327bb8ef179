// A bulkhead: caps the calls in flight to one dependency, with a bounded, timed queue in front.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include <seawall/admission.hpp>
#include <seawall/options.hpp>

namespace seawall {

class time_source;

namespace detail {
class compartment;
struct slot_timer;
struct waiter;

struct slot_terms {
    std::size_t owner = 0;
    bool critical = false;    // it went to a critical call through the queue
    int position = 0;         // how many calls the dependency had, with this one
    int shared_position = 0;  // likewise for the bulkhead that it is within
};

// Lets a slot that no execution holds say by itself how long it was kept.
struct slot_timing {
    time_source* clock = nullptr;
    instant started{};
    duration waited{};
    std::uint32_t kind = 0;
    int exceptions = 0;  // that were already unwinding
};
}  // namespace detail

struct bulkhead_status {
    bool enabled = true;
    bool adaptive = false;
    int limit = 0;
    int in_flight = 0;
    int waiting = 0;
    int queue = 0;
    bool overloaded = false;
    bool limiting = false;  // adaptive only: the dependency has a backlog. Otherwise `limit` is just the ceiling
};

// Thread-safe. It must outlive its slots and tickets.
class bulkhead {
public:
    // Whose call it is, for `share`. Calls without a key are held to no share.
    class owner {
    public:
        owner() = default;
        explicit owner(std::string_view key) : id_{key.empty() ? 0 : std::hash<std::string_view>{}(key) | 1} {}
        [[nodiscard]] std::size_t id() const { return id_; }

    private:
        std::size_t id_ = 0;
    };

    // Hashes that tell calls apart, so that an adaptive bulkhead can share an overloaded dependency fairly.
    struct origin {
        std::uint32_t kind = 0;
        std::uint32_t caller = 0;
        std::uint32_t credential = 0;
    };

    // What a finished call teaches the queue and the adaptive limit.
    struct sample {
        enum class ending : std::uint8_t {
            answered,
            abandoned,    // it would have taken longer than `took`
            turned_away,  // the dependency said that it is overloaded
            failed,       // any other error
        };
        ending how = ending::answered;
        duration took{};
        duration waited{};                 // by its caller, before that
        std::uint32_t kind = 0;            // as in its `origin`
        std::optional<instant> started{};  // if the slot was kept for longer than `took`
        bool finished = false;             // though it was abandoned, the work is known to be over
    };

    // A place among the calls in flight, given back when it is dropped.
    class slot {
    public:
        slot() = default;
        slot(slot&& other) noexcept
            : home_{std::exchange(other.home_, nullptr)}, terms_{other.terms_}, timing_{other.timing_} {}
        slot& operator=(slot other) noexcept {
            std::swap(home_, other.home_);
            std::swap(terms_, other.terms_);
            timing_.swap(other.timing_);
            return *this;
        }
        ~slot() {
            if (home_) release();
        }

        explicit operator bool() const { return home_ != nullptr; }
        void release();
        void release(const sample& measured, instant now);

    private:
        friend class detail::compartment;
        friend struct detail::slot_timer;
        slot(detail::compartment* home, const detail::slot_terms& terms) : home_{home}, terms_{terms} {}

        detail::compartment* home_ = nullptr;
        detail::slot_terms terms_{};
        std::optional<detail::slot_timing> timing_{};
    };

    // A place in the queue. Dropping it leaves the queue, and passes on a slot that was just granted to it.
    class ticket {
    public:
        ticket() = default;
        ticket(ticket&& other) noexcept : waiter_{std::exchange(other.waiter_, nullptr)} {}
        ticket& operator=(ticket other) noexcept {
            std::swap(waiter_, other.waiter_);
            return *this;
        }
        ~ticket() {
            if (waiter_) leave();
        }

        explicit operator bool() const { return waiter_ != nullptr; }

        // Ask at once, then whenever woken or the wait is over. A slot or a refusal uses the ticket up.
        admission<slot> poll(instant now);

        // Leaves because the caller will wait no longer, which teaches an adaptive bulkhead how long callers stay.
        void abandon(instant now);

    private:
        friend class bulkhead;
        explicit ticket(detail::waiter* waiter) : waiter_{waiter} {}
        void leave();

        detail::waiter* waiter_ = nullptr;
    };

    struct request {
        seawall::priority priority = seawall::priority::normal;
        bulkhead::owner owner{};
        instant deadline = never;  // by when the call itself must be over
        bulkhead::origin origin{};
        bool has_fallback = false;  // it waits no more than a second for an adaptive limit, unless `wait` is given
    };

    explicit bulkhead(const bulkhead_options& options = {});
    ~bulkhead();

    // An empty slot when there is no room. It never overtakes a waiter.
    // Release it with a `sample`, or an adaptive bulkhead learns nothing. `wait_for_slot` gives one that times itself.
    [[nodiscard]] slot try_acquire(owner who);
    [[nodiscard]] slot try_acquire() { return try_acquire(owner{}); }

    [[nodiscard]] ticket enqueue(const request& call, instant now, waker wake);

    // Whether calls were turned away, or gave up waiting, within the last second.
    [[nodiscard]] bool overloaded(instant now) const;

    // Whether it, or the one that it is within, finds its own limit.
    [[nodiscard]] bool is_adaptive() const;

    // Adaptive only: whether the dependency has a backlog, and whether calls are waiting because of it.
    [[nodiscard]] bool limiting() const;
    [[nodiscard]] bool holding_calls() const;
    // Another guard is keeping calls away, so the calm does not show that the limit can go.
    void keep_limiting(instant now);

    // Calls in flight and waiters stay. `within` cannot change.
    void reconfigure(const bulkhead_options& options);

    [[nodiscard]] bulkhead_status status(instant now) const;
    [[nodiscard]] const std::shared_ptr<bulkhead>& within() const { return within_; }

private:
    std::shared_ptr<bulkhead> within_;
    std::unique_ptr<detail::compartment> compartment_;
};

}  // namespace seawall
