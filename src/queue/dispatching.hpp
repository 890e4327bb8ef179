// The rules of delivery, as a state machine with no clock and no I/O: which message goes when, what counts against
// it, and how the queue backs off. Ask `next`, do what it says, report what happens, and ask again.
#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <seawall/rate_limiter.hpp>

#include "queue/message_store.hpp"

namespace seawall::queue {

// Pacing runs on the steady clock, and what is stored on the calendar.
struct moment {
    instant steady{};
    timestamp wall{};
};

struct dispatch {
    std::shared_ptr<const message> content{};
    bool last_resort = false;
};

struct orders {
    std::vector<settlement> settlements{};  // write these before making the claim; report each with `settled`
    std::optional<claim_request> claim{};   // report with `claimed`
    std::vector<dispatch> deliveries{};     // report each with `finished`
    instant ask_again = never;
};

// Not thread-safe.
class dispatching {
public:
    virtual ~dispatching() = default;

    [[nodiscard]] virtual orders next(moment now) = 0;

    virtual void claimed(claim taken) = 0;
    virtual void finished(const std::string& id, delivery how, moment now) = 0;
    virtual void settled(const settlement& written) = 0;

    // The store may have a message that comes due then.
    virtual void expect(timestamp due) = 0;
    virtual void expect_in(const std::string& /*lane*/, timestamp due) { expect(due); }
    // An operator has made messages due, in whatever lanes.
    virtual void revived() { expect({}); }
    // The message was dropped, or another process has it: do not start it.
    virtual void lose(const std::string& id) = 0;
    // A live write has to wait for a message with this order key. True if the store should `hurry` that message.
    virtual bool note_waiter(const std::string& /*key*/, instant /*now*/) { return false; }
    // When a call that went past the queue last succeeded.
    virtual void set_live_success(timestamp /*when*/) {}
    // What the store says.
    virtual void set_paused(bool paused) = 0;
    virtual void reconfigure(const queue_options& options, instant now) = 0;
    // Starts nothing more, and gives back what has not started.
    virtual void stop() = 0;
    // Gives back what is in flight too, and ignores how it ends.
    virtual void abandon() = 0;

    virtual const queue_options& options() const = 0;
    // Why it has paused by itself. It probes meanwhile, and the first delivery ends the pause.
    virtual std::optional<std::string> own_pause() const { return std::nullopt; }
    virtual std::optional<lane_status> lanes() const { return std::nullopt; }
    virtual int in_flight() const = 0;
    virtual bool idle() const = 0;
    virtual std::vector<std::string> held() const = 0;
};

inline constexpr duration first_hold = std::chrono::milliseconds{50};
inline constexpr duration longest_own_hold = std::chrono::seconds{10};
// A hint may be about one message only, so it does not stop the others for long.
inline constexpr duration longest_hinted_hold = std::chrono::minutes{1};

inline timestamp later_by(timestamp from, duration span) {
    return from + std::chrono::ceil<timestamp::duration>(span);
}

// How long to send nothing after that many rounds of deliveries have failed in a row.
duration hold_after(int failed_rounds, const queue_options& options);
// Cuts what a courier reports to what may be stored.
void bound(delivery& how);

// Spaces deliveries evenly.
class delivery_pacer {
public:
    void reconfigure(rate pace, instant now);
    // If not, it brings `ask_again` forward to the next turn.
    bool admits(instant now, instant& ask_again);

private:
    std::optional<rate_limiter> limiter_;
    duration period_{};
};

}  // namespace seawall::queue
