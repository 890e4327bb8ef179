// A bulkhead's slots. compartment_queue.cpp has the calls that wait for them, and compartment_order.cpp their order.
#include "policy/bulkhead/compartment.hpp"

#include <algorithm>
#include <cmath>

#include "core/assert.hpp"

namespace seawall::detail {
namespace {

constexpr duration watched_every = std::chrono::milliseconds{1};
// Answers often come in batches, and must not be skipped for that.
constexpr int watched_at_once = 16;

}  // namespace

compartment::family_lock::~family_lock() {
    const auto& [critical, normal, low] = root_.lines_;
    SEAWALL_ASSERT(root_.waiting_ ==
                   std::ssize(critical.waiters) + std::ssize(normal.waiters) + std::ssize(low.waiters));
    if (root_.waiting_ == 0) root_.word_.fetch_and(~held);
    const std::vector<waker> wakers = std::exchange(root_.to_wake_, {});
    lock_.unlock();
    for (const waker& wake : wakers) wake();
}

compartment::compartment(const bulkhead_options& options, compartment* parent) : root_{parent ? *parent : *this} {
    if (parent) word_ = held;
    reconfigure(options);
}

// The position of the call, or 0 if there is no room.
int compartment::try_count_in() {
    const auto limit = static_cast<std::uint32_t>(limit_.load(std::memory_order_relaxed));
    // `held` is above every limit, so one comparison covers both.
    for (std::uint32_t word = word_.load(std::memory_order_relaxed); word < limit;) {
        if (word_.compare_exchange_weak(word, word + 1, std::memory_order_acquire))
            return static_cast<int>(word) + 1 + left_behind_.load(std::memory_order_relaxed);
    }
    return 0;
}

bool compartment::try_count_out() {
    for (std::uint32_t word = word_.load(std::memory_order_relaxed); word < held;) {
        if (word_.compare_exchange_weak(word, word - 1, std::memory_order_release)) return true;
    }
    return false;
}

int compartment::in_flight() const {
    return static_cast<int>(word_.load() & ~held);
}

bulkhead::slot compartment::try_acquire(std::size_t owner) {
    if (owner != 0 && !tracks_owners_ && !root_.tracks_owners_) owner = 0;
    if (const int position = owner == 0 ? try_count_in() : 0) return {this, {.position = position}};
    return acquire_locked(owner);
}

void compartment::note_served(const bulkhead::slot& taken, const bulkhead::origin& call, instant now) {
    const compartment& home = *taken.home_;
    if (!home.is_adaptive() && !home.root_.is_adaptive()) return;
    const bool calm = !home.limiting() && !home.root_.limiting();
    home.root_.visitors_.note(call, calm ? visitor_table::event::served_calmly : visitor_table::event::served, now);
}

[[gnu::noinline]] bulkhead::slot compartment::acquire_locked(std::size_t owner) {
    // Whoever still waits does not fit, so a call that fits overtakes no one.
    const family_lock locked{root_};
    if (trial_is_due() || root_.trial_is_due() || !has_room(owner, priority::normal)) return {};
    slot_terms terms{.owner = owner};
    take_slot(terms);
    return {this, terms};
}

void compartment::release(const slot_terms& terms, const bulkhead::sample* sample, instant now) {
    const instant learns_from = learns_from_.load(std::memory_order_relaxed);
    const bool must_learn = learns_from == instant::min() ||
                            (sample && sample->how == bulkhead::sample::ending::abandoned && learns_from != never);
    if (terms.owner != 0 || terms.critical || must_learn || !try_count_out()) return release_locked(terms, sample, now);
    if (sample && now >= learns_from) watch(*sample, terms.position, now);
}

// A healthy call never waits for the lock: if another has it, this sample is skipped.
[[gnu::noinline]] void compartment::watch(const bulkhead::sample& sample, int position, instant now) {
    const std::unique_lock lock{mutex_, std::try_to_lock};
    if (!lock || limiting()) return;
    latest_ = std::max(latest_, now);
    learn(&sample, position);
}

[[gnu::noinline]] void compartment::release_locked(const slot_terms& terms, const bulkhead::sample* sample,
                                                   instant now) {
    const family_lock locked{root_, now};
    hold(terms.owner, {.slots = -1, .critical = -int{terms.critical}});
    learn(sample, terms.position);
    if (&root_ != this) root_.learn(sample, terms.shared_position);
    root_.grant();
}

void compartment::learn(const bulkhead::sample* sample, int position) {
    if (sample && sample->how == bulkhead::sample::ending::answered) typical_ += (sample->took - typical_) / 16;
    if (!adaptive_ || !sample) return;
    adaptive_->learn(*sample, position, {in_flight(), waiting_}, root_.latest_);
    publish_limit();
}

void compartment::publish_limit() {
    left_behind_ = adaptive_->left_behind();
    limit_ = std::max(adaptive_->value() - left_behind_, 0);
    const instant earliest = root_.latest_ - watched_at_once * watched_every;
    const instant due = learns_from_.load() == never ? earliest : std::max(learns_from_.load(), earliest);
    learns_from_ = adaptive_->limiting() ? instant::min() : std::min(due, root_.latest_) + watched_every;
}

void compartment::keep_limiting(instant now) {
    if (!limiting()) return;
    const std::scoped_lock lock{root_.mutex_};
    if (adaptive_) adaptive_->keep_limiting(now);
}

void compartment::reconfigure(const bulkhead_options& options) {
    const family_lock locked{root_};
    options_ = options;
    options_.within = nullptr;
    if (options.is_auto()) {
        if (!adaptive_) adaptive_ = std::make_unique<adaptive_limit>();
        publish_limit();
    } else {
        adaptive_.reset();
        left_behind_ = 0;
        learns_from_ = never;
        limit_ = options.enabled == on ? std::get<int>(options.concurrent) : static_cast<int>(held - 1);
    }
    tracks_owners_ = options.enabled == on && options.share < 1;
    root_.grant();
}

bool compartment::overloaded(instant now) const {
    return now < overloaded_until_.load();
}

bulkhead_status compartment::status(instant now) {
    const std::scoped_lock lock{root_.mutex_};
    const bool enabled = options_.enabled == on;
    const bool needed = adaptive_ && adaptive_->is_needed({in_flight(), waiting_}, now);
    const int limit = needed ? adaptive_->value() : adaptive_ ? adaptive_limit::ceiling : limit_.load();
    return {.enabled = enabled,
            .adaptive = adaptive_ != nullptr,
            .limit = enabled ? limit : 0,
            .in_flight = in_flight(),
            .waiting = waiting_,
            .queue = options_.queue_size(),
            .overloaded = overloaded(now),
            .limiting = needed};
}

int compartment::share_of(int whole) const {
    return std::max(1, static_cast<int>(std::floor(options_.share * whole + 1e-9)));
}

bool compartment::trial_is_due() const {
    return adaptive_ && in_flight() >= limit_ && in_flight() < adaptive_limit::ceiling &&
           root_.latest_ >= adaptive_->next_trial();
}

// Lesser calls that are stuck may hold every slot of an adaptive limit, and being first in the queue is then of no use.
// For that time, critical calls wait only for each other.
bool compartment::is_full_for(priority rank) const {
    if (rank == priority::critical && adaptive_ && root_.latest_ < stuck_until_) return critical_ >= adaptive_->value();
    return in_flight() >= limit_ && !trial_is_due();
}

bool compartment::has_room(std::size_t owner, priority rank) const {
    if (is_full_for(rank)) return false;
    if (owner != 0 && tracks_owners_) {
        const auto found = holdings_.find(owner);
        if (found != holdings_.end() && found->second.slots >= share_of(adaptive_ ? adaptive_->value() : limit_.load()))
            return false;
    }
    return &root_ == this || root_.has_room(owner, rank);
}

// All counting goes through here, for this bulkhead and the one that it is within.
void compartment::hold(std::size_t owner, holding change) {
    SEAWALL_ASSERT((word_ & held) != 0 && in_flight() + change.slots >= 0);
    // An adaptive limit lets trials and critical calls past.
    SEAWALL_ASSERT(change.slots <= 0 || adaptive_ || in_flight() < limit_);
    word_ += static_cast<std::uint32_t>(change.slots);
    waiting_ += change.waiting;
    critical_ += change.critical;
    SEAWALL_ASSERT(waiting_ >= 0 && critical_ >= 0);
    if (owner != 0) {
        holding& total = holdings_[owner];
        total.slots += change.slots;
        total.waiting += change.waiting;
        SEAWALL_ASSERT(total.slots >= 0 && total.waiting >= 0);
        if (total.slots == 0 && total.waiting == 0) holdings_.erase(owner);
    }
    if (&root_ != this) root_.hold(owner, change);
}

void compartment::take_slot(slot_terms& terms) {
    hold(terms.owner, {.slots = 1, .critical = int{terms.critical}});
    terms.position = in_flight() + left_behind_;
    terms.shared_position = root_.in_flight() + root_.left_behind_;
}

}  // namespace seawall::detail
