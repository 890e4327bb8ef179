#include <algorithm>
#include <list>
#include <mutex>
#include <stdexcept>
#include <unordered_map>

#include <seawall/rate_limiter.hpp>

#include "core/assert.hpp"
#include "core/checker.hpp"
#include "core/entropy.hpp"
#include "core/siphash.hpp"
#include "policy/bucket_table.hpp"
#include "policy/saved_quotas.hpp"

namespace seawall {
namespace detail {

struct quota_waiter {
    waker wake{};
    bool observed = false;
    limiter_state* limiter = nullptr;  // null while it is in no line
    bucket_table::key key = 0;
    std::int64_t cost = 0;
    std::list<quota_waiter*>::iterator place{};
};

struct limiter_state {
    // Each waiter sleeps until its turn should come. The first wakes the next when it leaves, in case that is sooner.
    using line = std::list<quota_waiter*>;

    explicit limiter_state(const limiter_options& initial) : options{initial}, rule{initial} {}

    [[nodiscard]] bucket_table::key hash(std::string_view key) const {
        return key.empty() ? bucket_table::no_key : siphash(secret, key) | 2;
    }

    void join(quota_waiter& who, bucket_table::key key, std::int64_t cost) {
        SEAWALL_ASSERT(!who.limiter);
        line& joined = lines[key];
        who.place = joined.insert(joined.end(), &who);
        who.limiter = this;
        who.key = key;
        who.cost = cost;
        status.waiting += who.observed ? 0 : 1;
        ++(who.observed ? status.would_delay : status.delayed);
    }

    // Gives the waker to call once the lock is gone, if any.
    [[nodiscard]] waker leave(quota_waiter& who) {
        const auto left = lines.find(who.key);
        SEAWALL_ASSERT(left != lines.end() && *who.place == &who && (who.observed || status.waiting > 0));
        line& waiters = left->second;
        const bool was_first = who.place == waiters.begin();
        waiters.erase(who.place);
        who.limiter = nullptr;
        status.waiting -= who.observed ? 0 : 1;
        if (!waiters.empty()) return was_first ? waiters.front()->wake : nullptr;
        lines.erase(left);
        return nullptr;
    }

    hash_key secret{fresh_seed(), fresh_seed()};
    std::mutex mutex;
    limiter_options options;
    quota_rule rule;
    bucket_table buckets;
    std::unordered_map<bucket_table::key, line> lines;
    instant latest{};  // threads read the clock in one order and get the lock in another
    limiter_status status;
};

}  // namespace detail

// One look at all of a request's limits, with all of their locks held.
class quota_request::round {
public:
    round(quota_request& request, instant now) : request_{request}, count_{request.charges_.size()} {
        for (std::size_t i = 0; i < count_; ++i) {
            const charge& asked = request.charges_[i];
            detail::limiter_state& limiter = *asked.limiter->state_;
            claims_[i] = {&limiter, limiter.hash(asked.key), nullptr, std::max<std::int64_t>(asked.cost, 1)};
            locks_[i] = &limiter.mutex;
        }
        // One order of locking, whatever order the routes name their limits in.
        const auto locks = std::span{locks_}.first(count_);
        if (count_ > 1) std::ranges::sort(locks);
        if (std::ranges::adjacent_find(locks) != locks.end()) throw std::invalid_argument{"a limiter is charged twice"};
        for (std::mutex* lock : locks) lock->lock();
        for (claim& each : claims()) each.limiter->latest = std::max(each.limiter->latest, now);
    }
    round(const round&) = delete;
    round& operator=(const round&) = delete;
    ~round() {
        for (std::size_t i = 0; i < count_; ++i) locks_[i]->unlock();
        if (next_in_line_) next_in_line_();
    }

    quota decide() {
        std::optional<obstacle> longest;
        std::optional<obstacle> refusing;
        bool stays_in_line = false;
        for (std::size_t i = 0; i < count_; ++i) {
            const std::optional<obstacle> found = examine(i);
            if (!found) continue;
            stays_in_line |= is_in_line(claims_[i]);
            if (!longest || found->wait > longest->wait) longest = found;
            if (!found->may_wait && (!refusing || found->wait > refusing->wait)) refusing = found;
        }
        if (!longest) return admit();
        if (refusing) return refuse(refusing->charge, longest->wait);
        return wait(*longest, stays_in_line);
    }

private:
    struct claim {
        detail::limiter_state* limiter;
        detail::bucket_table::key key;
        detail::bucket* state;
        std::int64_t cost;
    };
    struct obstacle {
        std::size_t charge = 0;
        duration wait{};
        bool may_wait = false;
        instant ask_again = never;
    };

    std::span<claim> claims() { return std::span{claims_}.first(count_); }

    [[nodiscard]] bool is_in_line(const claim& mine) const {
        return request_.waiter_ && request_.waiter_->limiter == mine.limiter && request_.waiter_->key == mine.key;
    }

    static const detail::bucket& bucket_of(const claim& mine) {
        static const detail::bucket unused;
        return mine.state ? *mine.state : unused;
    }

    static std::int64_t remaining(const claim& mine) {
        const detail::quota_rule& rule = mine.limiter->rule;
        return std::max<std::int64_t>(rule.capacity() - rule.spent(bucket_of(mine), mine.limiter->latest), 0);
    }

    std::optional<obstacle> examine(std::size_t index) {
        claim& mine = claims_[index];
        detail::limiter_state& limiter = *mine.limiter;
        const instant now = limiter.latest;
        if (mine.cost > limiter.rule.capacity()) return obstacle{.charge = index, .wait = duration::max()};
        const auto found = limiter.buckets.find(mine.key, limiter.options.max_keys, now);
        mine.key = found.id;
        mine.state = found.state;

        std::int64_t cost_ahead = 0;
        std::int64_t callers_ahead = 0;
        if (const auto line = limiter.lines.find(mine.key); line != limiter.lines.end()) {
            for (const detail::quota_waiter* other : line->second) {
                if (other == request_.waiter_.get()) break;
                cost_ahead += other->cost;
                ++callers_ahead;
            }
        }
        const duration wait = limiter.rule.wait_for(bucket_of(mine), cost_ahead + mine.cost, now);
        // With enough for those ahead as well, going now takes nothing from them.
        if (wait == duration::zero()) return std::nullopt;

        const duration patience = limiter.options.wait.value_or(limiter.options.rate.per);
        const bool in_time = now + wait <= std::min(request_.arrived_ + patience, request_.deadline_);
        const bool has_place = is_in_line(mine) || callers_ahead < limiter.options.queue;
        return obstacle{index, wait, (request_.wakers_ || request_.only_looks_) && in_time && has_place, now + wait};
    }

    quota admit() {
        leave_line();
        quota answer{.admitted = true};
        for (std::size_t i = 0; i < count_; ++i) {
            claim& mine = claims_[i];
            if (!mine.state) mine.state = &mine.limiter->buckets.insert(mine.key);
            mine.limiter->rule.spend(*mine.state, mine.cost, mine.limiter->latest);
            ++mine.limiter->status.admitted;
            if (const std::int64_t left = remaining(mine); i == 0 || left < answer.remaining) {
                answer.charge = i;
                answer.remaining = left;
            }
        }
        return answer;
    }

    quota refuse(std::size_t index, duration wait) {
        leave_line();
        limiter_status& counts = claims_[index].limiter->status;
        ++(request_.observed_ ? counts.would_refuse : counts.refused);
        quota answer{.charge = index, .remaining = remaining(claims_[index])};
        if (wait != duration::max()) answer.retry_after = wait;
        return answer;
    }

    quota wait(const obstacle& longest, bool stays_in_line) {
        if (!stays_in_line && !request_.only_looks_) {
            leave_line();
            if (!request_.waiter_) {
                request_.waiter_ = std::make_unique<detail::quota_waiter>(
                    detail::quota_waiter{request_.wakers_->make_waker(), request_.observed_});
            }
            const claim& mine = claims_[longest.charge];
            mine.limiter->join(*request_.waiter_, mine.key, mine.cost);
        }
        return {.wait_until = longest.ask_again, .charge = longest.charge};
    }

    void leave_line() {
        detail::quota_waiter* who = request_.waiter_.get();
        if (who && who->limiter) next_in_line_ = who->limiter->leave(*who);
    }

    quota_request& request_;
    std::size_t count_;
    std::array<claim, max_charges> claims_;
    std::array<std::mutex*, max_charges> locks_;
    waker next_in_line_;
};

quota_request::quota_request(std::span<const charge> charges, instant now, waker_source* wakers, instant deadline)
    : charges_{charges}, wakers_{wakers}, arrived_{now}, deadline_{deadline} {
    if (charges.size() > max_charges) throw std::invalid_argument{"a request can be charged to 16 limiters at most"};
}

quota_request::~quota_request() {
    if (!waiter_ || !waiter_->limiter) return;
    std::unique_lock lock{waiter_->limiter->mutex};
    const waker next_in_line = waiter_->limiter->leave(*waiter_);
    lock.unlock();
    if (next_in_line) next_in_line();
}

quota quota_request::poll(instant now) {
    return round{*this, now}.decide();
}

quota quota_request::try_now(std::span<const charge> charges, instant now, instant deadline) {
    quota_request request{charges, now, nullptr, deadline};
    request.only_looks_ = true;
    return request.poll(now);
}

rate_limiter::rate_limiter(const limiter_options& options)
    : state_{std::make_unique<detail::limiter_state>(detail::validated(options))} {}

rate_limiter::~rate_limiter() = default;

quota rate_limiter::try_acquire(instant now, std::string_view key, std::int64_t cost) {
    const charge only{this, key, cost};
    return quota_request{{&only, 1}, now}.poll(now);
}

void rate_limiter::mirror(instant now, std::string_view key, std::int64_t remaining, decision made) {
    const std::scoped_lock lock{state_->mutex};
    state_->status.admitted += made == decision::admitted ? 1 : 0;
    state_->status.delayed += made == decision::delayed ? 1 : 0;
    state_->status.refused += made == decision::refused ? 1 : 0;
    state_->status.would_delay += made == decision::would_delay ? 1 : 0;
    state_->status.would_refuse += made == decision::would_refuse ? 1 : 0;
    state_->latest = std::max(state_->latest, now);
    const std::int64_t spent = state_->rule.capacity() - std::max<std::int64_t>(remaining, 0);
    const auto found = state_->buckets.find(state_->hash(key), state_->options.max_keys, state_->latest);
    if (found.state) *found.state = {};
    if (spent > 0)
        state_->rule.spend(found.state ? *found.state : state_->buckets.insert(found.id), spent, state_->latest);
}

void rate_limiter::reconfigure(const limiter_options& options, instant now) {
    const detail::quota_rule rule{detail::validated(options)};
    std::unique_lock lock{state_->mutex};
    state_->options = options;
    if (rule == state_->rule) return;
    state_->latest = std::max(state_->latest, now);
    state_->buckets.for_each([&](detail::bucket& state) { rule.adopt(state, state_->rule, state_->latest); });
    state_->rule = rule;

    std::vector<waker> first_in_line;
    for (const auto& [key, line] : state_->lines) first_in_line.push_back(line.front()->wake);
    lock.unlock();
    for (const waker& wake : first_in_line) wake();
}

std::string rate_limiter::save() const {
    const std::scoped_lock lock{state_->mutex};
    return detail::save_quotas(state_->options, state_->secret, state_->buckets, state_->latest);
}

void rate_limiter::restore(std::string_view saved, instant now) {
    detail::saved_quotas read = detail::read_quotas(saved);
    const detail::quota_rule old{read.options};
    const std::scoped_lock lock{state_->mutex};
    state_->latest = std::max(state_->latest, now);
    if (old != state_->rule)
        read.buckets.for_each([&](detail::bucket& state) { state_->rule.adopt(state, old, state_->latest); });
    state_->secret = read.secret;
    state_->buckets = std::move(read.buckets);
}

limiter_status rate_limiter::status() const {
    const std::scoped_lock lock{state_->mutex};
    limiter_status status = state_->status;
    status.keys = state_->buckets.size();
    return status;
}

}  // namespace seawall
