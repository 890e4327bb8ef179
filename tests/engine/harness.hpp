// A pipeline on the manual clock, and a call that a test drives by hand.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "core/support.hpp"

namespace seawall {

inline constexpr outcome good{};
inline constexpr outcome broke{.verdict = verdict::failure, .retry = true};
inline constexpr outcome unsent{.verdict = verdict::failure, .retry = true, .sent = false};
inline const retry_options no_retry{.enabled = off};
inline const retry_options steady_retry{.backoff = 1s, .jitter = jitter::none};

struct rig {
    explicit rig(const pipeline_options& options = {}) : guards{"bank", options, {.clock = &clock, .seed = 1}} {}

    [[nodiscard]] instant now() const { return clock.now(); }
    [[nodiscard]] duration elapsed() const { return now() - instant{}; }
    [[nodiscard]] int count(event_kind kind) const { return static_cast<int>(guards.status().counters.of(kind)); }
    [[nodiscard]] breaker_status breaker() const { return guards.status().breaker; }
    [[nodiscard]] int in_flight() const { return guards.status().bulkhead.in_flight; }

    // A whole blocking call whose every attempt ends as `how`. Gives the endpoints that it tried, joined.
    std::string run(const outcome& how, const call_options& call = idempotent) const {
        std::string tried;
        (void)guards.try_call(
            call, [&](attempt& a) { return (tried += a.endpoint()).size(); }, [&](std::size_t) { return how; });
        return tried;
    }

    manual_clock clock;
    pipeline guards;
};

class driven {
public:
    explicit driven(rig& world, const call_options& call = idempotent)
        : rig_{world}, state{world.guards, call, world.now(), wakers} {}

    step next() { return state.next(rig_.now()); }

    // Asks for the next step, which must be `what`.
    step expect(step::action what) {
        const step got = next();
        EXPECT_EQ(static_cast<int>(got.what), static_cast<int>(what)) << "start, abort, wait, deliver, fail";
        return got;
    }
    step starts() { return expect(step::action::start); }
    step waits() { return expect(step::action::wait); }
    step delivers() { return expect(step::action::deliver); }
    step fails() { return expect(step::action::fail); }

    attempt_id aborts(const outcome& how = good) {
        const attempt_id attempt = expect(step::action::abort).attempt;
        close(attempt, how);
        return attempt;
    }

    // Expects a wait, and lets it pass.
    duration sleeps() {
        const duration wait = waits().until - rig_.now();
        rig_.clock.advance(wait);
        return wait;
    }

    void answer(attempt_id attempt, const outcome& how) { state.answered(attempt, how, rig_.now()); }
    void close(attempt_id attempt, const outcome& how) { state.closed(attempt, how, rig_.now()); }
    void cancel() { state.cancel(rig_.now()); }

private:
    rig& rig_;

public:
    counting_wakers wakers;
    execution state;
};

}  // namespace seawall
