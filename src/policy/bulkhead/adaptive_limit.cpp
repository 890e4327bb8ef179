#include "policy/bulkhead/adaptive_limit.hpp"

#include <algorithm>
#include <cmath>

#include "policy/bulkhead/visitor_table.hpp"

namespace seawall::detail {
namespace {

constexpr double shrinking = -0.15;
// Callers who never leave must not all wait behind one who floods.
constexpr duration longest_wait_in_order = std::chrono::seconds{10};

}  // namespace

void adaptive_limit::learn(const bulkhead::sample& sample, int position, load current, instant now) {
    const instant started = sample.started.value_or(now - sample.took);
    if (current.waiting > 0 || (!left_behind_.empty() && !habit_.is_common())) last_needed_ = now;
    switch (sample.how) {
        case bulkhead::sample::ending::answered: learn_answer(sample, started, position, current, now); break;
        case bulkhead::sample::ending::abandoned: learn_abandoned(sample, started, position, current, now); break;
        // Errors are often far quicker than real work, so their latency says nothing.
        case bulkhead::sample::ending::turned_away:
        case bulkhead::sample::ending::failed: note_reply(started, current, now); break;
    }
    const bool turned_away = sample.how == bulkhead::sample::ending::turned_away;
    if (turned_away || sample.how == bulkhead::sample::ending::answered) {
        if (!limiting()) last_needed_ = last_grant_ = now;
        shedding_.add(turned_away, position);
    }
    consider_stopping(current, now);
}

void adaptive_limit::learn_answer(const bulkhead::sample& sample, instant started, int position, load current,
                                  instant now) {
    note_reply(started, current, now);
    habit_.note_answer(!search_ && watch_.calm());
    patience_.note_stayer(in_seconds(sample.waited + sample.took));
    usual_position_ += (position - usual_position_) / (usual_position_ > 0 ? 8 : 1);
    const double took = in_seconds(sample.took);
    const double delay = latencies_.add(sample.kind, took, !search_ && watch_.calm());
    if (search_) {
        search_->add({delay, took, started, true, position, current.in_flight}, patience_.seconds(), now);
        return;
    }
    watch_.note_pace(position - 1, took);
    if (!watch_.add(delay, latencies_.usual(), position, current.in_flight, now)) return;
    // In a surge, what is in flight is already far too much. This call's place in the queue is known to be bearable.
    const double growth = (current.in_flight - position - 4) / std::max(took, 1e-6);
    const double answers = (usual_position_ - 1) / std::max(latencies_.usual(), 1e-6);
    const bool surge = std::max(growth, answers) > 1.3 * watch_.calm_pace();
    const int all = current.in_flight + static_cast<int>(left_behind_.size());
    begin_limiting(surge ? std::min(all, position + position / 2 + 1) : all, now);
}

void adaptive_limit::learn_abandoned(const bulkhead::sample& sample, instant started, int position, load current,
                                     instant now) {
    const bool impatient = is_impatient(sample.kind, sample.waited + sample.took);
    note_leaver(sample.kind, sample.waited + sample.took, now);
    const bool overtaken = started <= newest_answered_;
    const bool is_over = overtaken || sample.finished;
    if (!is_over && std::ssize(left_behind_) < ceiling)
        left_behind_.insert(std::ranges::upper_bound(left_behind_, started), started);
    if (search_) search_->count_finished(is_over ? 1 : 0, current.waiting > 0);
    if (impatient) return;
    const double took = in_seconds(sample.took);
    const double delay = latencies_.add_unanswered(sample.kind, took);
    if (search_) {
        // One that spent its caller's time waiting here says little about the dependency.
        if (sample.took >= sample.waited)
            search_->add({delay, took, started, false, position}, patience_.seconds(), now);
    } else if (patience_.seconds()) {
        begin_limiting(current.in_flight + static_cast<int>(left_behind_.size()), now);
    }
    // With no answers there are no rounds. The last ones showed how much it can do before callers leave.
    const std::optional<double> stay = patience_.seconds();
    if (stay && !overtaken && now - from_seconds(*stay / 2) > last_answer_) {
        const double fits = usual_position_ > 0 ? pace() * *stay / 2 : 16;
        search_->cut_to(static_cast<int>(std::clamp(fits, 2.0, double{ceiling})), now);
    }
}

void adaptive_limit::note_reply(instant started, load current, instant now) {
    patience_.note_answer();
    last_answer_ = now;
    // A queue is served in order, so whatever was sent before this call is no longer waiting in it.
    newest_answered_ = std::max(newest_answered_, started);
    int finished = 1;
    for (; !left_behind_.empty() && left_behind_.front() <= newest_answered_; ++finished) left_behind_.pop_front();
    if (search_) search_->count_finished(finished, current.waiting > 0);
}

// A caller who leaves before an answer could be expected says nothing about a backlog.
bool adaptive_limit::is_impatient(std::uint32_t kind, duration stayed) const {
    return in_seconds(stayed) < (latencies_.knows(kind) ? 0.75 * latencies_.usual(kind) : 0.25);
}

void adaptive_limit::note_leaver(std::uint32_t kind, duration stayed, instant now) {
    if (is_impatient(kind, stayed)) return;
    const double ordinary = latencies_.knows(kind) ? 4 * latencies_.usual(kind) + 0.025 : 0;
    // Within the spread of healthy calls, as against a hang that a patient caller sat out.
    const bool is_ordinary = latencies_.knows(kind) && in_seconds(stayed) < 2.5 * latencies_.usual(kind);
    if (is_ordinary) habit_.note_leaver();
    const double unusual = is_ordinary && (!search_ || habit_.is_common()) ? habit_.unusual_share() : 0;
    patience_.note_leaver(in_seconds(stayed), !search_ && watch_.calm() ? ordinary : 0, unusual, now);
}

void adaptive_limit::note_arrival(load current, instant now) {
    consider_stopping(current, now);
    last_needed_ = now;
    growth_ += (1 - growth_) / 32;
}

void adaptive_limit::note_grant(const bulkhead::origin& call, instant now) {
    last_grant_ = now;
    growth_ += (-1 - growth_) / 32;
    const double half_life = std::max(1.0, 4 * latencies_.usual());
    shares_.charge(call, work_of(call.kind), from_seconds(half_life), now);
}

double adaptive_limit::work_of(std::uint32_t kind) const {
    const double usual = latencies_.usual(kind);
    return std::max(usual - (search_ ? search_->queue() : 0), std::min(latencies_.best(kind), usual));
}

bool adaptive_limit::may_exceed_limit(std::uint32_t kind, int in_flight) const {
    return search_ && in_flight + left_behind() < std::min(value() + value() / 2, ceiling) && latencies_.knows(kind) &&
           4 * work_of(kind) < work_of(shares_.heaviest_kind());
}

void adaptive_limit::begin_limiting(int limit, instant now) {
    search_.emplace(std::max({limit, static_cast<int>(usual_position_), 2}), watch_.base(), watch_.calm_pace(), now);
    last_needed_ = last_grant_ = now;
    growth_ = 0;
}

bool adaptive_limit::is_needed(load current, instant now) const {
    if (!limiting()) return false;
    const double calm_for = std::max({1.0, 3 * latencies_.usual(), patience_.seconds().value_or(0)});
    return current.waiting > 0 || in_seconds(now - last_needed_) < calm_for;
}

void adaptive_limit::consider_stopping(load current, instant now) {
    if (!limiting() || is_needed(current, now)) return;
    if (search_) watch_.restart(search_->base(), now);
    search_.reset();
    shedding_.lift();
    patience_ = {};
    left_behind_.clear();
}

// Where callers often leave anyway, latency says too little to go by. The usual traffic, at least, must not wait.
int adaptive_limit::least_limit() const {
    if (!habit_.is_common()) return 1;
    const double usual = 1.5 * watch_.calm_in_flight();
    return static_cast<int>(usual + 3 * std::sqrt(usual) + 2);
}

int adaptive_limit::value() const {
    return std::min(
        {search_ ? std::max(search_->limit(), least_limit()) : ceiling, shedding_.value().value_or(ceiling), ceiling});
}

instant adaptive_limit::next_trial() const {
    if (!limiting()) return never;
    // Fewer than the dependency can finish, or the trials alone would keep its backlog up.
    const double gap = usual_position_ > 0 ? 2 / pace() : 0;
    return std::max(last_grant_, last_answer_) + from_seconds(std::max(gap, 0.25));
}

std::optional<duration> adaptive_limit::callers_stay() const {
    return patience_.seconds() ? std::optional{from_seconds(*patience_.seconds())} : std::nullopt;
}

double adaptive_limit::time_to_spare(std::uint32_t kind, double stay) const {
    return std::max(stay - latencies_.usual(kind), stay / 8);
}

std::optional<duration> adaptive_limit::useful_wait(std::uint32_t kind, outlook chance, int waiting,
                                                    instant now) const {
    if (!limiting() || !patience_.seconds()) return std::nullopt;
    const double stay = *patience_.seconds();
    const double left = time_to_spare(kind, stay);
    // In a lasting overload a call that was passed over will not be served, and its caller may as well know.
    const bool lasting = growth_ > shrinking && waiting > 4 && in_seconds(now - patience_.known_since()) > stay;
    if (!lasting) return from_seconds(left);
    if (chance == outlook::goes_first) return from_seconds(left * 2 / 3);
    // It is kept for longer where the service is quick, in case the overload ends meanwhile.
    const double kept = std::max(left / 3, left * 2 / 3 - 2 * latencies_.best(kind));
    return from_seconds(chance == outlook::behind_visitors ? std::min(kept, 1.0) : kept);
}

bool adaptive_limit::keeps_up(std::uint32_t kind, duration longest_wait) const {
    const std::optional<double> stay = patience_.seconds();
    return longest_wait < (stay ? from_seconds(time_to_spare(kind, *stay) / 2) : longest_wait_in_order);
}

// Recent calls are those of about the last 48 s, so this is a thirtieth of what the dependency can do.
int adaptive_limit::visitors_share() const {
    return static_cast<int>(
        std::clamp<double>(1.6 * pace(), visitor_table::smallest_share, visitor_table::largest_share));
}

bool adaptive_limit::must_choose(duration longest_wait) const {
    return growth_ > shrinking && (patience_.seconds() || longest_wait > longest_wait_in_order);
}

}  // namespace seawall::detail
