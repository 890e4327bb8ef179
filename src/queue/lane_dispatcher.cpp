#include "queue/lane_dispatcher.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <fmt/core.h>

#include "core/assert.hpp"

namespace seawall::queue {
namespace {

// A backlog does not open all its connections at once. A delivery that is slow soon stops counting against this.
constexpr std::size_t most_recent = 256;
constexpr duration recent_for = std::chrono::milliseconds{100};
// Messages that are claimed and wait for their lane, or for the last resort.
constexpr std::size_t most_ahead = 1024;
// Past this, only small messages are claimed, so large ones that hang cannot hold those up.
constexpr std::size_t most_large_bytes = std::size_t{32} << 20;

std::size_t size_if_large(const message& content) {
    return stored_size(content) > small_message ? stored_size(content) : 0;
}

}  // namespace

lane_dispatcher::lane_dispatcher(std::string name, const queue_options& options, bool has_last_resort, int slots)
    : name_{std::move(name)}, has_last_resort_{has_last_resort}, slots_{std::max(slots, 8)} {
    reconfigure(options, {});
}

void lane_dispatcher::reconfigure(const queue_options& options, instant now) {
    options_ = options;
    pacer_.reconfigure(options.rate, now);
}

orders lane_dispatcher::next(moment now) {
    SEAWALL_ASSERT(ready_ + given_up_.size() + in_flight() + settling_ == held_.size());
    if (!last_delivery_) last_delivery_ = now.wall;
    orders given;
    if (paused_ || stopped_) {
        release_unstarted();
    } else {
        lanes_.arrange(options_, now);
        start_deliveries(given, now);
        start_rescues(given);
        plan_claim(given, now);
        given.ask_again = std::min(given.ask_again, lanes_.next_alarm());
    }
    given.settlements = std::exchange(to_settle_, {});
    return given;
}

bool lane_dispatcher::has_slot(slot_kind kind) const {
    const int used = slots_used_.at(static_cast<std::size_t>(kind));
    if (kind == slot_kind::hung && used >= slots_ / 4) return false;
    if (kind == slot_kind::extra && used >= slots_ / 8) return false;
    return delivering() < slots_;
}

void lane_dispatcher::start_deliveries(orders& given, moment now) {
    while (!recent_.empty() && now.steady - recent_.begin()->second >= recent_for) recent_.erase(recent_.begin());
    for (const slot_kind kind : slot_kinds) {
        while (!lanes_.to_start(kind).empty() && has_slot(kind)) {
            lane& served = *lanes_.to_start(kind).front();
            entry& first = held_.at(served.ready.front());
            if (now.wall >= first.expiry) {
                give_up(first, std::string{expiry_reason}, now.wall);
            } else if (recent_.size() >= most_recent) {
                given.ask_again = recent_.begin()->second + recent_for;
                return;
            } else if (pacer_.admits(now.steady, given.ask_again)) {
                start(first, kind, now.steady);
                given.deliveries.push_back({.content = first.content});
            } else {
                return;
            }
            served.ready.pop_front();
            lanes_.send_back(served, options_, now);
        }
    }
}

void lane_dispatcher::start(entry& first, slot_kind kind, instant now) {
    first.slot = kind;
    first.serial = ++serial_;
    first.began = first.home->record.begin(now);
    recent_.emplace_hint(recent_.end(), first.serial, now);
    move_to(first, stage::delivering);
}

void lane_dispatcher::start_rescues(orders& given) {
    for (; !given_up_.empty() && rescuing_ < options_.concurrency; given_up_.pop_front()) {
        move_to(*given_up_.front(), stage::rescuing);
        given.deliveries.push_back({.content = given_up_.front()->content, .last_resort = true});
    }
}

void lane_dispatcher::plan_claim(orders& given, moment now) {
    const auto batch = static_cast<std::size_t>(options_.batch);
    // What is delivered and not yet recorded is what a crash, or a store that fails, can repeat.
    if (claiming_ || settling_ > batch || given_up_.size() >= most_ahead) return;
    claim_request wanted{.alone = options_.concurrency == 1, .by_lane = true};
    std::size_t room_ahead = most_ahead - std::min(ready_, most_ahead);
    if (survey_wanted_ || survey_ends_wanted_ > 0) {
        wanted.survey = survey_cursor_;
        wanted.count = large_bytes_ < most_large_bytes ? room_ahead / 2 : 0;
    }
    for (const slot_kind kind : slot_kinds) {
        const lane::line& waiting = lanes_.to_claim(kind);
        const std::size_t most_lanes = std::min(batch, most_recent);
        for (std::size_t lined_up = lanes_.to_start(kind).size(); lined_up < most_lanes && !waiting.empty();
             ++lined_up) {
            lane& asking = *waiting.front();
            wanted.lanes.push_back(claim_for(asking, room_ahead, now.wall));
            lanes_.send_back(asking, options_, now);
        }
    }
    if (wanted.lanes.empty() && !wanted.survey) return;
    claiming_ = true;
    surveying_ = wanted.survey.has_value();
    survey_wanted_ = false;
    given.claim = std::move(wanted);
}

lane_claim lane_dispatcher::claim_for(lane& asking, std::size_t& room_ahead, timestamp now) {
    const std::size_t ahead =
        std::min<std::size_t>(std::min(asking.record.successes(), options_.batch - 1), room_ahead);
    room_ahead -= ahead;
    asking.asked = true;
    asking.look_at = timestamp::max();
    asked_.push_back(&asking);
    lane_claim wanted{.lane = asking.name,
                      .count = 1 + ahead,
                      .small_only = large_bytes_ >= most_large_bytes / (asking.record.hangs() ? 2 : 1),
                      .newest = asking.record.probes_with_newest()};
    if (asking.record.take_recovery()) wanted.hurry_until = later_by(now, std::ranges::max(options_.delays));
    return wanted;
}

void lane_dispatcher::claimed(claim taken) {
    SEAWALL_ASSERT(claiming_);
    claiming_ = false;
    for (lane* each : std::exchange(asked_, {})) {
        each->asked = false;
        each->look_at = std::min(each->look_at, taken.look_again);
        lanes_.touch(*each);
    }
    if (std::exchange(surveying_, false)) {
        if (taken.survey) survey_cursor_ = *taken.survey;
        // If the store did not answer, the survey goes on at the pace of the upkeep.
        if (!taken.survey) survey_ends_wanted_ = 0;
        if (survey_cursor_.empty() && survey_ends_wanted_ > 0) --survey_ends_wanted_;
    }
    for (const lane_due& each : taken.lanes) expect_in(each.lane, each.due);
    for (claimed_message& each : taken.messages) {
        // After a long silence, a shared store may hand us one of our own claims again.
        if (held_.contains(each.content.id)) continue;
        const auto content = std::make_shared<const message>(std::move(each.content));
        lane& home = lanes_.at(content->lane);
        home.ready.push_back(content->id);
        ++home.held;
        ++ready_;
        large_bytes_ += size_if_large(*content);
        held_.try_emplace(content->id, entry{.content = content,
                                             .home = &home,
                                             .expiry = later_by(each.since, options_.retention),
                                             .ending = {.queue = name_,
                                                        .id = content->id,
                                                        .tries = content->tries,
                                                        .attempts = content->attempts,
                                                        .answer = content->answer}});
    }
}

void lane_dispatcher::finished(const std::string& id, delivery how, moment now) {
    const auto found = held_.find(id);
    if (found == held_.end()) return;
    bound(how);
    entry& tried = found->second;
    lane& home = *tried.home;
    lanes_.touch(home);
    if (tried.at == stage::rescuing) return judge_rescue(tried, std::move(how), now.wall);
    if (tried.at != stage::delivering) return;
    lanes_.count_failing(home, -1);
    judge(tried, std::move(how), now);
    lanes_.count_failing(home, +1);
    // They would only take memory, and another process may be able to reach the destination.
    if (home.record.hold_until() > now.steady || home.record.hangs()) release_ready(home);
}

void lane_dispatcher::judge(entry& tried, delivery how, moment now) {
    settlement& ending = tried.ending;
    ending.reason = how.reason;
    ending.due = now.wall;
    if (how.result == delivery_result::postponed) {
        tried.home->record.postponed(how, tried.began, options_, now.steady);
        return settle(tried, settlement::fate::released);
    }
    ++ending.tries;
    ending.answer = std::move(how.answer);
    if (how.result == delivery_result::rejected) {
        ++ending.attempts;
        return give_up(tried, "rejected: " + how.reason, now.wall);
    }
    if (how.result != delivery_result::delivered) return judge_failure(tried, how, now);
    tried.home->record.delivered(options_, now);
    last_delivery_ = now.wall;
    failed_in_a_row_ = 0;
    settle(tried, settlement::fate::delivered);
}

void lane_dispatcher::judge_failure(entry& tried, const delivery& how, moment now) {
    lane_record& record = tried.home->record;
    settlement& ending = tried.ending;
    const bool counts = how.result == delivery_result::unconfirmed || record.blames(*tried.content, options_);
    const bool was_failing = record.is_failing();
    record.failed(how, tried.began, options_, now);
    if (!was_failing && record.is_failing() && tried.content->accepted > last_delivery_) ++failed_in_a_row_;

    if (counts && ++ending.attempts >= options_.attempts)
        return give_up(tried, fmt::format("ran out of attempts ({}): {}", ending.attempts, how.reason), now.wall);
    const duration delay = std::max(delay_after(ending.tries, options_), how.retry_after.value_or(duration::zero()));
    ending.due = std::min(later_by(now.wall, delay), tried.expiry);
    settle(tried, settlement::fate::rescheduled);
}

void lane_dispatcher::judge_rescue(entry& tried, delivery how, timestamp now) {
    if (stopped_ && how.result == delivery_result::postponed) return settle(tried, settlement::fate::released);
    tried.ending.due = now;
    if (how.result != delivery_result::delivered) {
        tried.ending.reason += "; the last resort failed too: " + how.reason;
        return settle(tried, settlement::fate::quarantined);
    }
    tried.ending.answer = std::move(how.answer);
    settle(tried, settlement::fate::rescued);
}

void lane_dispatcher::give_up(entry& held, std::string reason, timestamp now) {
    held.ending.reason = std::move(reason);
    held.ending.due = now;
    if (!has_last_resort_) return settle(held, settlement::fate::quarantined);
    move_to(held, stage::given_up);
    given_up_.push_back(&held);
}

void lane_dispatcher::settle(entry& held, settlement::fate what) {
    SEAWALL_ASSERT(held.at != stage::settling);
    move_to(held, stage::settling);
    large_bytes_ -= size_if_large(*held.content);
    held.content.reset();
    held.ending.what = what;
    to_settle_.push_back(std::move(held.ending));
}

// Keeps the counts of the stages.
void lane_dispatcher::move_to(entry& held, stage next) {
    const auto count = [&](stage which, int sign) {
        if (which == stage::ready) ready_ += sign;
        if (which == stage::settling) settling_ += sign;
        if (which == stage::rescuing) rescuing_ += sign;
        if (which == stage::given_up || which == stage::rescuing) held.home->given_up += sign;
        if (which != stage::delivering) return;
        held.home->delivering += sign;
        slots_used_.at(static_cast<std::size_t>(held.slot)) += sign;
    };
    if (held.at == stage::delivering) recent_.erase(held.serial);
    count(std::exchange(held.at, next), -1);
    count(next, +1);
}

void lane_dispatcher::release_ready(lane& resting) {
    for (const std::string& id : std::exchange(resting.ready, {})) settle(held_.at(id), settlement::fate::released);
    lanes_.touch(resting);
}

void lane_dispatcher::release_unstarted() {
    for (entry* each : std::exchange(given_up_, {})) settle(*each, settlement::fate::released);
    for (auto each = held_.begin(); ready_ > 0 && each != held_.end(); ++each) release_ready(*each->second.home);
}

void lane_dispatcher::settled(const settlement& written) {
    const auto found = held_.find(written.id);
    SEAWALL_ASSERT(found != held_.end() && found->second.at == stage::settling);
    lane& home = *found->second.home;
    held_.erase(found);
    --settling_;
    --home.held;
    // Another message may have been waiting for this one, here or in another process.
    home.look_at = {};
    lanes_.touch(home);
}

void lane_dispatcher::expect_in(const std::string& name, timestamp due) {
    if (stopped_ || due == timestamp::max() || !lanes_.has_room_for(name)) return;
    lane& found = lanes_.at(name);
    found.look_at = std::min(found.look_at, due);
}

void lane_dispatcher::lose(const std::string& id) {
    const auto found = held_.find(id);
    if (found == held_.end()) return;
    entry& lost = found->second;
    lanes_.touch(*lost.home);
    if (lost.home->ready.remove(id) + std::erase(given_up_, &lost) > 0) settle(lost, settlement::fate::released);
}

void lane_dispatcher::set_paused(bool paused) {
    if (paused_ && !paused) revived();
    paused_ = paused;
}

void lane_dispatcher::abandon() {
    for (auto& [id, each] : held_) {
        if (each.at == stage::delivering || each.at == stage::rescuing) settle(each, settlement::fate::released);
    }
}

std::vector<std::string> lane_dispatcher::held() const {
    std::vector<std::string> ids;
    ids.reserve(held_.size());
    for (const auto& [id, each] : held_) ids.push_back(id);
    return ids;
}

}  // namespace seawall::queue
