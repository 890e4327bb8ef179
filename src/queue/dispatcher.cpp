#include "queue/dispatcher.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <fmt/core.h>

#include "core/assert.hpp"

namespace seawall::queue {
namespace {

using fate = settlement::fate;

// A 4xx that lasts this long is the dependency's real answer, and other writes may be waiting behind its message.
constexpr duration longest_refusal = std::chrono::hours{1};
constexpr std::size_t most_refused_subjects = 1024;

std::size_t subject_hash(const message& content) {
    return std::hash<std::string>{}(content.subject);
}

}  // namespace

dispatcher::dispatcher(std::string name, const queue_options& options, bool has_last_resort)
    : name_{std::move(name)}, options_{options}, has_last_resort_{has_last_resort}, window_{options.concurrency} {
    reconfigure(options, {});
}

void dispatcher::reconfigure(const queue_options& options, instant now) {
    window_ = window_ == options_.concurrency ? options.concurrency : std::min(window_, options.concurrency);
    options_ = options;
    pacer_.reconfigure(options.rate, now);
}

orders dispatcher::next(moment now) {
    SEAWALL_ASSERT(delivering_ >= 0 && rescuing_ >= 0 && window_ >= 1 && window_ <= options_.concurrency);
    // The rest are those whose settlements are being written.
    SEAWALL_ASSERT(ready_.size() + given_up_.size() + in_flight() + to_settle_.size() <= held_.size());
    orders given;
    // No probe has come, so the refused messages have been dropped, or delivered by another process.
    if (own_pause_ && delivering_ == 0 && now.steady > hold_until_ + longest_own_hold) forget_refusals();
    if (paused_ || stopped_) {
        release(ready_);
        release(given_up_);
    } else if (now.steady < hold_until_) {
        // Another process may be able to reach the dependency.
        release(ready_);
        start_rescues(given);
        given.ask_again = hold_until_;
    } else {
        start_deliveries(given, now);
        start_rescues(given);
        plan_claim(given, now);
    }
    given.settlements = std::exchange(to_settle_, {});
    return given;
}

void dispatcher::start_deliveries(orders& given, moment now) {
    for (; !ready_.empty(); ready_.pop_front()) {
        entry& first = *ready_.front();
        SEAWALL_ASSERT(first.at == stage::ready);
        if (now.wall >= expiry_of(first)) {
            give_up(first, std::string{expiry_reason}, now.wall);
            continue;
        }
        if (delivering_ >= window_ || !pacer_.admits(now.steady, given.ask_again)) return;
        first.at = stage::delivering;
        first.round = round_;
        ++delivering_;
        given.deliveries.push_back({.content = first.content});
    }
}

// These have slots of their own, so that a slow last resort holds up no healthy message.
void dispatcher::start_rescues(orders& given) {
    for (; !given_up_.empty() && rescuing_ < options_.concurrency; given_up_.pop_front()) {
        SEAWALL_ASSERT(given_up_.front()->at == stage::given_up);
        given_up_.front()->at = stage::rescuing;
        ++rescuing_;
        given.deliveries.push_back({.content = given_up_.front()->content, .last_resort = true});
    }
}

void dispatcher::plan_claim(orders& given, moment now) {
    // Deliveries run ahead of their record by a batch at most: all that a crash, or a store that fails, can repeat.
    if (claiming_ || !ready_.empty() || std::ssize(held_) - in_flight() > options_.batch) return;
    std::size_t given_up_bytes = 0;
    for (const entry* each : given_up_) given_up_bytes += stored_size(*each->content);
    if (given_up_bytes >= claim_bytes || look_at_ == timestamp::max()) return;
    if (look_at_ > now.wall) {
        given.ask_again = now.steady + std::min<timestamp::duration>(look_at_ - now.wall, std::chrono::hours{1});
        return;
    }
    claiming_ = true;
    look_at_ = timestamp::max();
    given.claim = {.count = static_cast<std::size_t>(options_.batch), .alone = options_.concurrency == 1};
}

void dispatcher::claimed(claim taken) {
    SEAWALL_ASSERT(claiming_);
    claiming_ = false;
    expect(taken.messages.empty() ? taken.look_again : timestamp{});
    for (claimed_message& each : taken.messages) {
        auto content = std::make_shared<const message>(std::move(each.content));
        entry fresh{.content = content,
                    .since = each.since,
                    .others_delivered = each.others_delivered,
                    .delivered_before = delivered_,
                    .ordered = !content->order.key.empty(),
                    .ending = {.queue = name_,
                               .id = content->id,
                               .tries = content->tries,
                               .attempts = content->attempts,
                               .answer = content->answer}};
        // After a long silence, a shared store may hand us one of our own claims again.
        const auto [place, is_new] = held_.try_emplace(content->id, std::move(fresh));
        if (is_new) ready_.push_back(&place->second);
    }
    // The fault may lie with one webhook and not with the credential, so the probe goes to another.
    if (refused_subjects_.empty()) return;
    const auto probe = std::ranges::find_if(
        ready_, [this](const entry* each) { return !refused_subjects_.contains(subject_hash(*each->content)); });
    if (probe != ready_.end()) std::rotate(ready_.begin(), probe, probe + 1);
}

void dispatcher::finished(const std::string& id, delivery how, moment now) {
    const auto found = held_.find(id);
    if (found == held_.end()) return;
    bound(how);

    if (entry& tried = found->second; tried.at == stage::delivering) {
        --delivering_;
        judge(tried, std::move(how), now);
    } else if (tried.at == stage::rescuing) {
        --rescuing_;
        judge_rescue(tried, std::move(how), now.wall);
    }
}

void dispatcher::judge(entry& tried, delivery how, moment now) {
    settlement& ending = tried.ending;
    ending.reason = how.reason;
    ending.due = now.wall;
    if (how.result == delivery_result::postponed) {
        back_off(tried, how.retry_after.value_or(first_hold), now.steady);
        return settle(tried, fate::released);
    }

    ++ending.tries;
    ending.answer = std::move(how.answer);
    if (how.result == delivery_result::unauthorized) return judge_unauthorized(tried, how, now);
    if (how.result == delivery_result::unavailable || how.result == delivery_result::unconfirmed) {
        back_off(tried, how.retry_after, now.steady);
    } else {
        failed_rounds_ = 0;
    }
    if (how.result != delivery_result::delivered) return judge_failure(tried, how, now);
    ++delivered_;
    streaks_.clear();
    forget_refusals();
    window_ = std::min(window_ + 1, options_.concurrency);
    settle(tried, fate::delivered);
}

void dispatcher::judge_failure(entry& tried, const delivery& how, moment now) {
    settlement& ending = tried.ending;
    const ordering& order = tried.content->order;
    // One that may have taken effect is not sent more often for anyone's sake.
    const bool awaited =
        !order.commutes && how.result != delivery_result::unconfirmed && awaited_.has(order.key, now.steady);
    int used = attempts_used(tried, how, now.steady);
    if (awaited && used > 0 && how.result != delivery_result::rejected) {
        // A 409 may only mean that an earlier try is still running.
        const bool is_to_blame = how.result == delivery_result::failed && is_singled_out(tried, now.steady);
        const duration gap = delay_after(is_to_blame ? 1 : std::max(ending.attempts, 1));
        used = awaited_.may_count(order.key, gap, now.steady) ? 1 : 0;
    }
    ending.attempts += used;
    if (how.result == delivery_result::rejected) return give_up(tried, "rejected: " + how.reason, now.wall);
    if (used > 0 && ending.attempts >= options_.attempts) {
        return give_up(tried, fmt::format("ran out of attempts ({}): {}", ending.attempts, how.reason), now.wall);
    }
    const duration delay = std::min(delay_after(ending.tries), awaited ? awaited_keys::try_every : duration::max());
    ending.due = std::min(later_by(now.wall, std::max(delay, how.retry_after.value_or(delay))), expiry_of(tried));
    if (!order.key.empty() && !order.commutes && (how.result == delivery_result::unconfirmed || how.retry_after))
        awaited_.leave_alone(order.key, now.steady + (ending.due - now.wall), now.steady);
    settle(tried, fate::rescheduled);
}

// Only another's success, or failing alone, shows that the fault lies with this message and not with the dependency.
int dispatcher::attempts_used(const entry& tried, const delivery& how, instant now) {
    if (how.result == delivery_result::unavailable)
        return (how.status == 409 ? is_singled_out(tried, now) : others_went_through(tried)) ? 1 : 0;
    if (how.result != delivery_result::failed) return 1;

    const message& before = *tried.content;
    auto [place, is_first] = streaks_.try_emplace(how.status, streak{before.id, now, now});
    streak& alike = place->second;
    // Those that made it have gone, or they would have failed again by now.
    const bool is_over = now - alike.latest > 2 * std::ranges::max(options_.delays) + longest_hinted_hold;
    if (is_over && (alike.several || alike.first_id != before.id)) {
        alike = {before.id, now, now};
        is_first = true;
    }
    alike.latest = now;
    alike.several |= alike.first_id != before.id;

    const bool same_again = before.reason == how.reason;
    const bool excused = alike.several && (how.status / 100 != 4 || now - alike.began < longest_refusal);
    if (is_singled_out(tried, now) ? excused && !same_again : excused || is_first) return 0;
    // Its first try could not be judged at the time, and counts now.
    return before.tries == 1 && before.attempts == 0 && same_again ? std::min(2, options_.attempts) : 1;
}

duration dispatcher::delay_after(int tries) const {
    return options_.delays[std::min<std::size_t>(tries, options_.delays.size()) - 1];
}

bool dispatcher::is_singled_out(const entry& tried, instant now) const {
    const message& before = *tried.content;
    const duration waited =
        awaited_.has(before.order.key, now) ? options_.delays.front() : delay_after(std::max(before.tries, 1));
    return others_went_through(tried) || (before.tries > 0 && live_success_ > before.due - waited);
}

// Since its last try.
bool dispatcher::others_went_through(const entry& tried) const {
    return tried.others_delivered || (tried.content->tries > 0 && delivered_ > tried.delivered_before);
}

void dispatcher::judge_unauthorized(entry& tried, const delivery& how, moment now) {
    // The credential worked between two refusals of this message.
    if (others_went_through(tried) && tried.content->reason == how.reason) {
        ++tried.ending.attempts;
        return give_up(tried, "rejected: " + how.reason, now.wall);
    }
    back_off(tried, how.retry_after, now.steady);
    if (!refused_subjects_.empty() && delivering_ == 0) own_pause_ = "until its credential works: " + how.reason;
    if (refused_subjects_.size() < most_refused_subjects) refused_subjects_.insert(subject_hash(*tried.content));
    // It goes to the back, so that the next probe is another message.
    tried.ending.due = later_by(now.wall, std::max(first_hold, hold_until_ - now.steady));
    settle(tried, fate::rescheduled);
}

void dispatcher::forget_refusals() {
    refused_subjects_.clear();
    own_pause_.reset();
}

void dispatcher::judge_rescue(entry& tried, delivery how, timestamp now) {
    if (stopped_ && how.result == delivery_result::postponed) return settle(tried, fate::released);
    tried.ending.due = now;
    if (how.result != delivery_result::delivered) {
        tried.ending.reason += "; the last resort failed too: " + how.reason;
        return settle(tried, fate::quarantined);
    }
    tried.ending.answer = std::move(how.answer);
    settle(tried, fate::rescued);
}

// One failure may be the message's own, so the queue slows down. From the second it stops, and probes with one.
void dispatcher::back_off(const entry& tried, std::optional<duration> hint, instant now) {
    duration hold = std::min(hint.value_or(duration::zero()), longest_hinted_hold);
    if (tried.round == round_) {
        ++round_;
        failed_rounds_ = std::min(failed_rounds_ + 1, 16);
        window_ = failed_rounds_ == 1 ? std::max(1, window_ / 2) : 1;
        hold = std::max(hold, hold_after(failed_rounds_, options_));
    }
    hold_until_ = std::max(hold_until_, now + hold);
}

timestamp dispatcher::expiry_of(const entry& held) const {
    return later_by(held.since, options_.retention);
}

void dispatcher::give_up(entry& held, std::string reason, timestamp now) {
    held.ending.reason = std::move(reason);
    held.ending.due = now;
    if (!has_last_resort_) return settle(held, fate::quarantined);
    held.at = stage::given_up;
    given_up_.push_back(&held);
}

void dispatcher::settle(entry& held, fate what) {
    SEAWALL_ASSERT(held.at != stage::settling);
    held.at = stage::settling;
    held.content.reset();
    held.ending.what = what;
    to_settle_.push_back(std::move(held.ending));
}

void dispatcher::release(std::deque<entry*>& line) {
    for (entry* each : line) settle(*each, fate::released);
    line.clear();
}

void dispatcher::settled(const settlement& written) {
    const auto was = held_.extract(written.id);
    SEAWALL_ASSERT(was && was.mapped().at == stage::settling);
    if (written.what == fate::rescheduled) return expect(written.due);
    if (written.what == fate::released || (was && was.mapped().ordered)) expect({});
}

void dispatcher::expect(timestamp due) {
    look_at_ = std::min(look_at_, due);
}

void dispatcher::lose(const std::string& id) {
    const auto found = held_.find(id);
    if (found == held_.end()) return;
    entry* lost = &found->second;
    if (std::erase(ready_, lost) + std::erase(given_up_, lost) > 0) settle(*lost, fate::released);
}

void dispatcher::set_paused(bool paused) {
    if (paused_ && !paused) expect({});
    paused_ = paused;
}

void dispatcher::abandon() {
    for (auto& [id, each] : held_) {
        if (each.at == stage::delivering || each.at == stage::rescuing) settle(each, fate::released);
    }
    delivering_ = rescuing_ = 0;
}

std::vector<std::string> dispatcher::held() const {
    std::vector<std::string> ids;
    ids.reserve(held_.size());
    for (const auto& [id, each] : held_) ids.push_back(id);
    return ids;
}

}  // namespace seawall::queue
