// How one lane's deliveries have gone, and what follows from that: how many may be in flight, how long it rests, and
// whether a failure is its message's fault. Nothing that happens in another lane has a bearing on it.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "queue/dispatching.hpp"

namespace seawall::queue {

class lane_record {
public:
    // Deliveries that fail together are one failure, so each notes the round in which it began.
    struct try_start {
        std::uint32_t round = 0;
        instant at{};
    };

    try_start begin(instant now) const { return {round_, now}; }
    void delivered(const queue_options& options, moment now);
    void failed(const delivery& how, try_start began, const queue_options& options, moment now);
    void postponed(const delivery& how, try_start began, const queue_options& options, instant now);

    // Only another message's success here, since this one's last try, shows that the fault lies with it.
    bool blames(const message& tried, const queue_options& options) const;

    int window(const queue_options& options) const { return std::min(window_, options.concurrency); }
    instant hold_until() const { return hold_until_; }
    bool is_failing() const { return failing_since_.has_value(); }
    // Its last try held a slot for long, and in vain.
    bool hangs() const { return hangs_; }
    // How many messages it has earned the right to claim ahead.
    int successes() const { return successes_; }
    // A host may have one dead path with a long backlog, so every other probe is the newest message.
    bool probes_with_newest() const { return answers_ && failed_rounds_ > 1 && round_ % 2 == 1; }
    // True once after an outage: the messages that probed it need not wait out their delays.
    bool take_recovery() { return std::exchange(recovered_, false); }

private:
    void back_off(const delivery& how, try_start began, const queue_options& options, instant now);

    int window_ = 1;
    int successes_ = 0;      // in a row
    int failed_rounds_ = 0;  // likewise
    std::uint32_t round_ = 0;
    instant hold_until_{};
    instant hinted_until_{};
    std::optional<instant> failing_since_;
    std::optional<timestamp> last_delivery_;
    bool hangs_ = false;
    bool answers_ = false;  // its last failure was a status that may be about one path
    bool recovered_ = false;
};

inline duration delay_after(int tries, const queue_options& options) {
    return options.delays[std::min<std::size_t>(tries, options.delays.size()) - 1];
}

}  // namespace seawall::queue
