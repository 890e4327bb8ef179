#include "proxy/request/stream_watch.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "proxy/request/caller_wait.hpp"

namespace seawall::proxy {
namespace {

constexpr duration prompt_start = std::chrono::seconds{1};
constexpr duration short_trial = std::chrono::seconds{1};
constexpr duration long_trial = std::chrono::seconds{10};
constexpr duration shortest_stall = std::chrono::seconds{5};

void keep_longest(std::atomic<duration>& longest, duration sample) {
    const duration before = longest;
    longest = std::max(sample, before - before / 64);
}

}  // namespace

void stream_watch::note_read(bool got_bytes, bool waits, instant now) {
    const bool waited = std::exchange(waits_, waits);
    // The dependency itself is ending a quiet subscription, as an idle cut-off does. It was not hanging.
    if (!got_bytes && !waits && is_subscription_ && now >= began_ + short_trial && !should_have_started()) prove();
    if (!got_bytes) return;
    const duration silence = now - std::exchange(heard_, now);
    if (std::exchange(started_, true)) {
        if (waited) longest_pause_ = std::max(longest_pause_, silence);
        return;
    }
    stream_record::count(kind_->starts);
    keep_longest(kind_->slowest_start, silence);
    if (silence <= prompt_start) {
        stream_record::count(kind_->prompt_starts);
    } else {
        kind_->prompt_starts = 0;
    }
}

// A subscription that happened to have news early proves nothing. One that always says hello does.
bool stream_watch::should_have_started() const {
    return is_subscription_ ? kind_->prompt_starts >= stream_record::enough : kind_->starts > 0;
}

bool stream_watch::is_overdue(instant now) const {
    if (!waits_) return false;
    const duration silence = now - heard_;
    if (!started_)
        return should_have_started() &&
               silence >= std::max(caller_wait::soonest_overdue, 3 * kind_->slowest_start.load());
    return !is_subscription_ && kind_->has_finished &&
           silence >= std::max(shortest_stall, 3 * std::max(longest_pause_, kind_->longest_pause.load()));
}

instant stream_watch::proves_at() const {
    if (proved_) return never;
    if (!started_) return is_subscription_ && !should_have_started() ? began_ + long_trial : never;
    if (is_subscription_) return began_ + short_trial;
    // Where streams come to an end, only one that is still moving has lasted.
    return !kind_->has_finished || heard_ >= began_ + long_trial ? began_ + long_trial : never;
}

void stream_watch::prove() {
    if (!std::exchange(proved_, true)) kind_->suspect = false;
}

void stream_watch::finish() {
    prove();
    kind_->has_finished = true;
    keep_longest(kind_->longest_pause, longest_pause_);
}

// Streams that are cut together, as by a deploy, count as one. Only those that began after it say more.
bool stream_watch::fail() {
    return !proved_ && (!kind_->suspect.exchange(true) || on_trial_);
}

}  // namespace seawall::proxy
