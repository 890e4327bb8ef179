#include "proxy/request/caller_wait.hpp"

#include <algorithm>

namespace seawall::proxy {

void caller_wait::answered(unsigned status, ending how, duration took, instant now) {
    if (tally_ == nullptr) return;
    end();
    got_error_ = status >= 500;
    const bool is_live = how == ending::relayed || how == ending::collapsed || how == ending::queued;
    // A scanner's 404s would fill the table, but a long poll may well end in a 408.
    if (is_live && !got_error_ && (status < 400 || took >= soonest_overdue)) usual_->note(kind_, took, now);
}

void caller_wait::look(const awaiting& wait, instant now) {
    was_not_reading_ = wait.what == awaiting::thing::nothing;
    if (tally_ != nullptr) change_to(standing_of(wait, now));
}

std::optional<standing> caller_wait::standing_of(const awaiting& wait, instant now) const {
    const duration waited = now - wait.since;
    if (wait.what == awaiting::thing::own_turn || got_error_ || waited < soonest_overdue) return std::nullopt;
    if (wait.what == awaiting::thing::nothing) return standing::streaming;
    if (wait.what == awaiting::thing::body) return standing::overdue;
    if (wait.what == awaiting::thing::first_event)
        return route_streams_ ? standing::streaming : standing::never_answered;
    const auto known = usual_->find(kind_);
    if (!known) return route_streams_ ? std::nullopt : std::optional{standing::never_answered};
    return waited > known->slowest * 3 / 2 ? std::optional{standing::overdue} : std::nullopt;
}

void caller_wait::left(const awaiting& wait, instant now) {
    if (tally_ == nullptr || got_error_ || wait.what == awaiting::thing::own_turn) return;
    const duration waited = now - wait.since;
    if (wait.what == awaiting::thing::answer) {
        if (!is_impatient(waited, now)) tally_->count_detail(ending_detail::gave_up);
        return;
    }
    const bool stalled = wait.what == awaiting::thing::body && !was_not_reading_ &&
                         (standing_ == standing::overdue || waited >= look_every);
    tally_->count_detail(stalled || standing_ == standing::never_answered ? ending_detail::gave_up
                                                                          : ending_detail::left_answered);
}

// It left before an answer could be expected, and those who stay do get theirs.
bool caller_wait::is_impatient(duration waited, instant now) const {
    const auto known = usual_->find(kind_);
    return known && waited < known->usual * 5 / 4 &&
           now - known->answered < std::max<duration>(soonest_overdue, 2 * known->slowest);
}

void caller_wait::change_to(std::optional<standing> next) {
    if (next == standing_) return;
    if (standing_) tally_->count_open(*standing_, -1);
    if (next) tally_->count_open(*next, 1);
    standing_ = next;
}

}  // namespace seawall::proxy
