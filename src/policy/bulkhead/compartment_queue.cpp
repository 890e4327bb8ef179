// The calls that wait for a bulkhead's slots: who may join, and who is refused.
#include <algorithm>
#include <iterator>
#include <ranges>
#include <span>

#include "core/assert.hpp"
#include "policy/bulkhead/compartment.hpp"

namespace seawall::detail {
namespace {

constexpr duration wait_with_fallback = std::chrono::seconds{1};
// A call that has waited this long shows an overload, even if nobody is refused.
constexpr duration long_wait = std::chrono::milliseconds{250};
// How far apart in the queue the calls of one page are looked for.
constexpr int page_reach = 32;
// This many refusals use up a visitor's share. So callers who go on regardless, and have no visit to lose, soon share
// evenly, while a quiet one that is refused now and then keeps its place.
constexpr int refusals_in_a_share = 8;

}  // namespace

void compartment::enqueue(waiter& who, instant now) {
    const family_lock locked{root_, now};
    if (!tracks_owners_ && !root_.tracks_owners_) who.terms.owner = 0;
    for (compartment* each : {this, &root_ == this ? nullptr : &root_}) {
        if (!each || !each->adaptive_ || each->in_flight() < each->limit_) continue;
        each->adaptive_->note_arrival({each->in_flight(), each->waiting_}, root_.latest_);
        each->publish_limit();
    }
    // Time alone may have made room for a trial, and those who wait come first.
    if (adaptive_ || root_.adaptive_) root_.grant();
    if (has_room(who.terms.owner, who.priority)) return hand_over(who);
    if (may_exceed_limit(who)) {
        // Room for one quick call is not room for a visit.
        return hand_over(who, root_.latest_ >= root_.crowded_until_);
    }

    compartment& full = is_full_for(who.priority) || !root_.is_full_for(who.priority) ? *this : root_;
    const bool need_not_wait = who.has_fallback && full.adaptive_ && !full.options_.wait;
    who.since = now;
    who.behind = &full;
    who.gives_up = now + (need_not_wait ? wait_with_fallback : full.options_.longest_wait());
    who.reason = full.adaptive_ ? reason::overloaded : reason::bulkhead_full;
    if (full.adaptive_)
        who.visit = root_.visitors_.status_of(who.origin, full.adaptive_->visitors_share(), root_.latest_);
    if (who.gives_up == now || !make_room_in_queue(who) || (&root_ != this && !root_.make_room_in_queue(who))) {
        who.at = waiter::stage::refused;
        overloaded_until_ = now + overload_memory;
        return;
    }
    line& joined = root_.lines_[static_cast<std::size_t>(who.priority)];
    if (joined.waiters.empty()) {
        joined.standing_since = now;
        joined.lost_a_waiter = false;
    }
    join_group(who);
    who.place = joined.waiters.insert(joined.waiters.end(), &who);
    hold(who.terms.owner, {.waiting = 1});
}

bool compartment::may_exceed_limit(const waiter& who) const {
    if (!adaptive_ || who.terms.owner != 0 || (&root_ != this && !root_.has_room(0, who.priority))) return false;
    const auto more_important = std::span{root_.lines_}.first(static_cast<std::size_t>(who.priority));
    return std::ranges::all_of(more_important, [](const line& each) { return each.waiters.empty(); }) &&
           adaptive_->may_exceed_limit(who.origin.kind, in_flight());
}

admission<bulkhead::slot> compartment::poll(waiter& who, instant now) {
    const family_lock locked{root_, now};
    if (who.at == waiter::stage::waiting && (adaptive_ || root_.adaptive_)) {
        if (who.terms.critical && now >= stuck_at(who)) stuck_until_ = root_.stuck_until_ = now + overload_memory;
        root_.grant();
    }
    if (who.at == waiter::stage::granted) return {.permit = {this, who.terms}};
    if (who.at == waiter::stage::waiting) {
        if (now < who.gives_up) return {.wait_until = next_look(who)};
        turn_away(who, who.reason);
    }
    return {.refusal = {who.reason, overload_memory}};
}

// When a critical call has waited too long for lesser ones to make room.
instant compartment::stuck_at(const waiter& who) {
    const std::optional<duration> stay = who.behind->adaptive_ ? who.behind->adaptive_->callers_stay() : std::nullopt;
    return who.since + std::min({standing_queue, (who.gives_up - who.since) / 2, stay.value_or(duration::max()) / 10});
}

// Nothing runs a timer, so what time alone brings about needs a waiter to ask.
instant compartment::next_look(const waiter& who) const {
    const instant now = root_.latest_;
    if (!adaptive_ && !root_.adaptive_) return who.gives_up;
    if (who.terms.critical && now < stuck_at(who)) return stuck_at(who);
    if (!who.behind->limiting()) return who.gives_up;
    // Ever more seldom, or a long queue would be busy asking.
    return std::min(who.gives_up, now + std::max(long_wait, (now - who.since) / 2));
}

void compartment::leave(waiter& who, std::optional<instant> gave_up_at) {
    const family_lock locked{root_, gave_up_at.value_or(instant::min())};
    if (who.at == waiter::stage::waiting) {
        if (gave_up_at) note_leaver(who);
        turn_away(who, reason::cancelled);
    }
    if (who.at == waiter::stage::granted) {
        hold(who.terms.owner, {.slots = -1, .critical = -int{who.terms.critical}});
        root_.grant();
    }
}

// One who leaves while others have waited far longer is only impatient, and does not speak for them.
void compartment::note_leaver(const waiter& who) {
    const waiter& oldest = *root_.lines_[static_cast<std::size_t>(who.priority)].waiters.front();
    const duration stayed = root_.latest_ - who.since;
    if (who.behind->adaptive_ && 2 * stayed >= root_.latest_ - oldest.since)
        who.behind->adaptive_->note_leaver(who.origin.kind, stayed, root_.latest_);
}

void compartment::hand_over(waiter& who, bool begins_visit) {
    SEAWALL_ASSERT(who.at == waiter::stage::waiting);
    take_slot(who.terms);
    who.at = waiter::stage::granted;
    if (adaptive_ || root_.adaptive_) {
        using enum visitor_table::event;
        root_.visitors_.note(who.origin, begins_visit ? served : asked, root_.latest_);
    }
    if (limiting()) adaptive_->note_grant(who.origin, root_.latest_);
    if (&root_ != this && root_.limiting()) root_.adaptive_->note_grant(who.origin, root_.latest_);
}

// A full queue sheds its least important waiter for a more important newcomer. An adaptive one also sheds its oldest
// for an equal, or it would hold none but stale calls. Within a priority, visitors are the more important.
bool compartment::make_room_in_queue(const waiter& newcomer) {
    if (options_.enabled == off) return true;
    if (newcomer.terms.owner != 0 && tracks_owners_) {
        const auto found = holdings_.find(newcomer.terms.owner);
        if (found != holdings_.end() && found->second.waiting >= share_of(options_.queue_size())) return false;
    }
    if (waiting_ < options_.queue_size()) return true;
    const std::size_t first_to_yield = static_cast<std::size_t>(newcomer.priority) + (adaptive_ ? 0 : 1);
    for (std::size_t rank = root_.lines_.size(); rank-- > first_to_yield;) {
        const bool is_equal = rank == static_cast<std::size_t>(newcomer.priority);
        const auto yielding = std::span{root_.lines_[rank].groups}.subspan(
            is_equal && newcomer.visit.sort == caller_class::other ? 1 : 0);
        for (const group& each : yielding | std::views::reverse) {
            for (waiter* lesser : each.waiters) {
                if (&root_ != this && lesser->home != this) continue;
                shed(*lesser);
                return true;
            }
        }
    }
    return false;
}

void compartment::join_group(waiter& who) {
    group& peers =
        root_.lines_[static_cast<std::size_t>(who.priority)].groups[static_cast<std::size_t>(who.visit.sort)];
    peers.arrivals = peers.waiters.empty() ? 1 : std::min(peers.arrivals + 1, adaptive_limit::ceiling);
    who.place_in_group = peers.waiters.insert(peers.waiters.end(), &who);
}

void compartment::leave_group(waiter& who) {
    group& peers =
        root_.lines_[static_cast<std::size_t>(who.priority)].groups[static_cast<std::size_t>(who.visit.sort)];
    const bool under_cursor = peers.cursor == who.place_in_group;
    const auto next = peers.waiters.erase(who.place_in_group);
    if (under_cursor) peers.cursor = next;
}

void compartment::unlink(waiter& who) {
    SEAWALL_ASSERT(who.at == waiter::stage::waiting && *who.place == &who);
    root_.lines_[static_cast<std::size_t>(who.priority)].waiters.erase(who.place);
    leave_group(who);
    who.home->hold(who.terms.owner, {.waiting = -1});
}

void compartment::turn_away(waiter& who, reason why) {
    unlink(who);
    who.at = waiter::stage::refused;
    who.reason = why;
    line& left = root_.lines_[static_cast<std::size_t>(who.priority)];
    if (who.behind->adaptive_ && why != reason::cancelled) {
        root_.crowded_until_ = root_.latest_ + overload_memory;
        const int weight = who.behind->adaptive_->visitors_share() / refusals_in_a_share;
        root_.visitors_.note(who.origin, visitor_table::event::asked, root_.latest_, weight);
    }
    // One caller who leaves a queue that has only just formed says nothing about load.
    if (why == reason::cancelled && root_.latest_ - left.standing_since < standing_queue) return;
    left.lost_a_waiter = true;
    who.home->overloaded_until_ = root_.latest_ + overload_memory;
}

void compartment::shed(waiter& who) {
    turn_away(who, reason::overloaded);
    root_.to_wake_.push_back(std::move(who.wake));
}

bool compartment::is_stale(const waiter& who) const {
    if (!who.behind->adaptive_) return false;
    // A critical call will get its turn, unless critical calls are the overload.
    const auto critical = std::ssize(lines_[static_cast<std::size_t>(priority::critical)].waiters);
    if (who.terms.critical && (critical <= 4 || 2 * critical <= waiting_)) return false;
    using enum adaptive_limit::outlook;
    const line& own = lines_[static_cast<std::size_t>(who.priority)];
    const auto outlook = who.visit.sort != caller_class::other ? goes_first
                         : own.mostly_serves_visitors()        ? behind_visitors
                                                               : even;
    const auto useful = who.behind->adaptive_->useful_wait(who.origin.kind, outlook, who.behind->waiting_, latest_);
    return useful && latest_ - who.since > *useful;
}

// A prompt refusal is worth more than an answer that comes after the caller has left.
void compartment::shed_stale_waiters() {
    for (line& each : lines_) {
        if (each.waiters.empty()) continue;
        for (const group& peers : each.groups) {
            while (!peers.waiters.empty() && is_stale(*peers.waiters.front())) shed(*peers.waiters.front());
        }
        if (each.waiters.empty()) continue;
        const waiter& oldest = *each.waiters.front();
        if (oldest.behind->limiting() && latest_ - oldest.since > long_wait)
            oldest.home->overloaded_until_ = latest_ + overload_memory;
    }
}

void compartment::serve(waiter& who) {
    line& own = lines_[static_cast<std::size_t>(who.priority)];
    own.visitors_part += ((who.visit.sort == caller_class::other ? 0 : 1) - own.visitors_part) / 64;
    const std::list<waiter*>& all = own.waiters;
    const auto next = std::next(who.place);
    unlink(who);
    who.home->hand_over(who);
    if (!who.behind->adaptive_ || who.visit.sort != caller_class::other || who.visit.over_share) return;

    // The rest of its page came at about the same time, and is let in with it.
    const visit_status now_visiting = visitors_.status_of(who.origin, who.behind->adaptive_->visitors_share(), latest_);
    if (now_visiting.sort == caller_class::other) return;
    auto at = std::ranges::prev(std::list<waiter*>::const_iterator{next}, page_reach, all.begin());
    for (int left = 2 * page_reach; left > 0 && at != all.end(); --left, ++at) {
        waiter& near = **at;
        if (near.visit.sort != caller_class::other || near.origin.caller != who.origin.caller ||
            near.origin.credential != who.origin.credential)
            continue;
        leave_group(near);
        near.visit = now_visiting;
        join_group(near);
    }
}

void compartment::grant() {
    shed_stale_waiters();
    for (line& candidates : lines_) {
        while (!candidates.waiters.empty() && !is_full_for(candidates.waiters.front()->priority)) {
            waiter* chosen = next_in(candidates);
            if (!chosen) break;
            // Half the usual time, because many calls are quicker than the usual one.
            const bool too_late = latest_ + chosen->home->typical_ / 2 > chosen->deadline;
            if (too_late && chosen->behind->adaptive_)
                chosen->behind->adaptive_->note_leaver(chosen->origin.kind, chosen->deadline - chosen->since, latest_);
            if (too_late || is_stale(*chosen)) {
                turn_away(*chosen, reason::overloaded);
            } else {
                serve(*chosen);
            }
            to_wake_.push_back(std::move(chosen->wake));
        }
    }
}

}  // namespace seawall::detail
