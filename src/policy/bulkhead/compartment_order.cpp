// Which of the waiters of one priority goes next.
#include <algorithm>
#include <ranges>

#include "policy/bulkhead/compartment.hpp"

namespace seawall::detail {
namespace {

// Of the latest turns. The rest are for others, even while visitors could fill the dependency.
constexpr double largest_visitors_part = 15.0 / 16;

bool caller_has_had_less(const waiter& one, const waiter& other, const fair_shares& shares) {
    return shares.less_served({.caller = one.origin.caller}, {.caller = other.origin.caller});
}

}  // namespace

template <class Waiters>
waiter* compartment::first_that_fits(Waiters&& waiters) {
    const auto found =
        std::ranges::find_if(waiters, [](waiter* who) { return who->home->has_room(who->terms.owner, who->priority); });
    return found == waiters.end() ? nullptr : *found;
}

// Of a long queue it looks at the newest calls and at a stretch of the rest, which moves on each time and grows with
// the arrivals, so that a flood cannot bury anyone for long.
template <class Better>
waiter* compartment::best_in(group& candidates, waiter* best, Better is_better) {
    constexpr int newest = 32;
    const auto consider = [&](waiter* who) {
        if ((!best || is_better(*who, *best)) && who->home->has_room(who->terms.owner, who->priority)) best = who;
    };
    std::list<waiter*>& waiters = candidates.waiters;
    for (waiter* who : waiters | std::views::reverse | std::views::take(newest)) consider(who);
    auto at = candidates.cursor.value_or(waiters.end());
    const std::ptrdiff_t stretch = std::ptrdiff_t{16} * std::max(std::exchange(candidates.arrivals, 0), 1);
    for (auto left = std::ssize(waiters) > newest ? std::min(std::ssize(waiters), stretch) : 0; left > 0; --left) {
        if (at == waiters.begin()) at = waiters.end();
        consider(*--at);
    }
    candidates.cursor = at;
    return best ? best : first_that_fits(waiters | std::views::reverse);
}

waiter* compartment::next_in(line& candidates) {
    const waiter& oldest = *candidates.waiters.front();
    const adaptive_limit* adaptive = oldest.behind->adaptive_.get();
    if (!adaptive && under_pressure(candidates)) return first_that_fits(candidates.waiters | std::views::reverse);
    const bool must_choose = adaptive && adaptive->must_choose(latest_ - oldest.since);
    // Visitors come back in waves, and the lull between two is not the end of the overload.
    const bool is_crowded = adaptive && latest_ < crowded_until_;
    if (!must_choose && !is_crowded) return first_that_fits(candidates.waiters);

    const fair_shares& shares = adaptive->shares();
    auto& [visitors, shared_visitors, others] = candidates.groups;
    waiter* other = must_choose || candidates.mostly_serves_visitors() ? least_served_in(others, shares)
                                                                       : first_that_fits(others.waiters);
    waiter* visitor = next_visitor(visitors, *adaptive);
    if (waiter* shared = next_visitor(shared_visitors, *adaptive)) {
        // Credentials can be invented, so they put nobody ahead of a caller who has had less.
        const bool yields = visitor ? !caller_has_had_less(*shared, *visitor, shares)
                                    : other && caller_has_had_less(*other, *shared, shares);
        if (!yields) visitor = shared;
    }
    if (!visitor || !other) return visitor ? visitor : other;
    // Visitors go ahead of newcomers. Against a steady caller, or as a flood that is not yet over its share, they get
    // only what is even.
    const bool floods = visitor->visit.sort == caller_class::visitor && shares.has_had_most(visitor->origin.caller);
    if (other->visit.over_share || floods) {
        // A quiet visitor must not be stuck behind one that yields.
        if (waiter* quietest = least_served_in(visitors, shares)) visitor = quietest;
        if (shares.less_served(other->origin, visitor->origin)) return other;
    }
    return candidates.visitors_part > largest_visitors_part ? other : visitor;
}

// The oldest call. If there are more than can be served, the oldest visit, so that those which break have cost least.
waiter* compartment::next_visitor(group& candidates, const adaptive_limit& adaptive) const {
    waiter* oldest = first_that_fits(candidates.waiters);
    if (!oldest) return nullptr;
    const bool keeps_up = adaptive.keeps_up(oldest->origin.kind, latest_ - oldest->since);
    const bool is_shared = oldest->visit.sort == caller_class::shared_visitor;
    if (keeps_up && !is_shared) return oldest;
    return best_in(candidates, keeps_up ? oldest : nullptr, [&](const waiter& one, const waiter& other) {
        if (is_shared && caller_has_had_less(one, other, adaptive.shares())) return true;
        if (is_shared && caller_has_had_less(other, one, adaptive.shares())) return false;
        return !keeps_up && one.visit.seconds_left < other.visit.seconds_left;
    });
}

// The newest call of whoever has had least.
waiter* compartment::least_served_in(group& candidates, const fair_shares& shares) {
    return best_in(candidates, nullptr, [&](const waiter& one, const waiter& other) {
        return shares.less_served(one.origin, other.origin);
    });
}

// Once a standing queue loses waiters, it cannot serve everyone, and the oldest are the likeliest to have given up.
bool compartment::under_pressure(const line& candidates) const {
    return candidates.lost_a_waiter && latest_ - candidates.standing_since >= standing_queue;
}

}  // namespace seawall::detail
