// The automatic bulkhead's judgement: when to limit, to what, and who should still wait. A call that waits here costs
// the dependency nothing, so it holds calls back early and refuses them late.
#pragma once

#include <deque>
#include <optional>

#include <seawall/bulkhead.hpp>

#include "policy/bulkhead/backlog_watch.hpp"
#include "policy/bulkhead/fair_shares.hpp"
#include "policy/bulkhead/leaving_habit.hpp"
#include "policy/bulkhead/limit_search.hpp"
#include "policy/bulkhead/patience.hpp"
#include "policy/bulkhead/shedding_cap.hpp"

namespace seawall::detail {

// Not thread-safe.
class adaptive_limit {
public:
    static constexpr int ceiling = 10'000;

    struct load {
        int in_flight = 0;
        int waiting = 0;
    };

    // A waiter's chance of a slot in a lasting overload.
    enum class outlook { goes_first, even, behind_visitors };

    void learn(const bulkhead::sample& sample, int position, load current, instant now);
    void note_leaver(std::uint32_t kind, duration stayed, instant now);
    void note_arrival(load current, instant now);
    void keep_limiting(instant now) { last_needed_ = now; }
    void note_grant(const bulkhead::origin& call, instant now);

    [[nodiscard]] bool limiting() const { return search_ || shedding_.value(); }
    // False once the backlog is over, though `limiting` changes only with the next call.
    [[nodiscard]] bool is_needed(load current, instant now) const;
    [[nodiscard]] int value() const;
    // While it limits: the calls whose callers have left, but which are probably still queued in the dependency.
    [[nodiscard]] int left_behind() const { return search_ ? static_cast<int>(left_behind_.size()) : 0; }
    // So that a slow kind cannot hold every slot, far quicker ones have half as many again.
    [[nodiscard]] bool may_exceed_limit(std::uint32_t kind, int in_flight) const;
    // When one call may go in spite of the limit, since only an answer can show that there is room again.
    [[nodiscard]] instant next_trial() const;

    // These two: none while callers are not seen to leave.
    [[nodiscard]] std::optional<duration> callers_stay() const;
    [[nodiscard]] std::optional<duration> useful_wait(std::uint32_t kind, outlook chance, int waiting,
                                                      instant now) const;
    // Whether the queue cannot serve everyone, so that it must choose.
    [[nodiscard]] bool must_choose(duration longest_wait) const;
    // Whether calls that have waited this long can still be served in order.
    [[nodiscard]] bool keeps_up(std::uint32_t kind, duration longest_wait) const;
    // How many recent calls a visitor may have had, and still go ahead of newcomers.
    [[nodiscard]] int visitors_share() const;
    [[nodiscard]] const fair_shares& shares() const { return shares_; }

private:
    [[nodiscard]] bool is_impatient(std::uint32_t kind, duration stayed) const;
    void note_reply(instant started, load current, instant now);
    void learn_answer(const bulkhead::sample& sample, instant started, int position, load current, instant now);
    void learn_abandoned(const bulkhead::sample& sample, instant started, int position, load current, instant now);
    // Calls a second, by Little's law. If the dependency had no queue, it could do more.
    [[nodiscard]] double pace() const { return usual_position_ / std::max(latencies_.usual(), 1e-6); }
    // Seconds, without the wait in the dependency's queue.
    [[nodiscard]] double work_of(std::uint32_t kind) const;
    // Seconds for which a caller who stays that long can wait, and still be answered.
    [[nodiscard]] double time_to_spare(std::uint32_t kind, double stay) const;
    [[nodiscard]] int least_limit() const;
    void begin_limiting(int limit, instant now);
    void consider_stopping(load current, instant now);

    kind_latencies latencies_;
    backlog_watch watch_;
    patience patience_;
    leaving_habit habit_;
    std::optional<limit_search> search_;
    shedding_cap shedding_;
    fair_shares shares_;
    std::deque<instant> left_behind_;           // when each call started whose caller has left
    instant newest_answered_ = instant::min();  // when that call started
    instant last_answer_ = instant::min();
    instant last_grant_ = instant::min();
    instant last_needed_{};
    double usual_position_ = 0;  // of the latest answers
    double growth_ = 0;          // of the queue: from -1 if calls only leave it, to 1 if they only arrive
};

}  // namespace seawall::detail
