// Finds how many calls a dependency can take at once, from how long they take.
//
// When calls take `stretch` times as long as they do unloaded, only one in `stretch` is being served and the rest
// are queueing (Little's law). After each round of calls the limit is set a little above those being served.
// Now and then it dips below them, to measure the unloaded latency afresh.
#pragma once

#include <optional>

#include <seawall/bulkhead.hpp>

#include "policy/latency_round.hpp"

namespace seawall::detail {

// Not thread-safe: the bulkhead's lock guards it.
class adaptive_limit {
public:
    [[nodiscard]] int value() const { return static_cast<int>(limit_); }

    // Whether the dependency keeps up with a rising limit, so that a call which waits will soon have room.
    [[nodiscard]] bool climbing() const { return clear_rounds_ >= rounds_to_climb; }

    // How long a call takes when it does not queue. Zero until that is known.
    [[nodiscard]] duration usual() const;

    void learn(const bulkhead::sample& lesson, occupancy calls, instant now);

private:
    static constexpr int rounds_to_climb = 2;

    void react(const bulkhead::sample& lesson, int in_flight);
    void judge(const std::optional<latency_reading>& seen);
    void steer(double stretched);
    void judge_dip(const latency_reading& seen);
    [[nodiscard]] bool quicker(const latency_reading& seen) const;
    void start_from(const latency_reading& seen);
    void remember(const latency_reading& seen, double weight);
    void set(double limit);
    [[nodiscard]] double spread() const;
    [[nodiscard]] double stretch(const latency_reading& seen) const;

    double limit_ = 20;
    double floor_ = 4;  // as low as abandoned calls may take the limit before the round is judged
    latency_round round_;
    double longest_answer_ = 0;           // in seconds; it fades with each round
    int clear_rounds_ = rounds_to_climb;  // in a row, without queueing

    std::optional<latency_reading> unloaded_;
    int rounds_to_settle_ = 0;  // until `unloaded_` is trusted to have seen the slow calls

    bool dipping_ = false;
    std::optional<latency_reading> slow_dip_;  // the reading that made this dip go deeper
    int rounds_to_dip_ = 3;
    double most_served_ = 0;  // since the last dip
};

}  // namespace seawall::detail
