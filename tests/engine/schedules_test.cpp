// Random interleavings of calls, answers, cancellations, clock jumps and reloads. A failure names its seed.
#include <cstdlib>
#include <list>
#include <map>
#include <set>

#include "engine/harness.hpp"

namespace seawall {
namespace {

constexpr int most_in_flight = 3;

pipeline_options random_options(random_source& random, const std::shared_ptr<bulkhead>& shared) {
    const auto upto = [&](int most) { return static_cast<int>(1 + random.below(most)); };
    pipeline_options options{.timeout = {.attempt = random.between(10ms, 2s), .total = random.between(10ms, 5s)},
                             .retry = {.attempts = upto(4), .backoff = random.between(0s, 200ms)},
                             .breaker = {.failures = upto(6),
                                         .open_for = random.between(1ms, 500ms),
                                         .probes = upto(2),
                                         .ramp = random.chance(0.2) ? 1s : 0s},
                             .bulkhead = {.concurrent = upto(most_in_flight),
                                          .queue = upto(4) - 1,
                                          .within = shared,
                                          .share = random.chance(0.3) ? 0.5 : 1},
                             .rate = {random.chance(0.3) ? upto(30) : 0, 1s},
                             .throttle = {.enabled = random.chance(0.2) ? on : off},
                             .eject = {.failures = upto(3), .out_for = 300ms, .at_most = random.unit()}};
    for (int i = upto(4) - 1; i > 0; --i) options.endpoints.push_back(std::to_string(i));
    if (random.chance(0.3)) {
        options.hedge = {.after = random.between(0s, 300ms), .attempts = 3};
    } else if (!options.endpoints.empty() && random.chance(0.3)) {
        options.quorum = upto(static_cast<int>(options.endpoints.size()));
    }
    if (random.chance(0.2)) options.faults = {.enabled = on, .latency = {0.3, random.between(0s, 1s)}, .errors = 0.2};
    return options;
}

// A driver that asks only when the execution told it to, so a lost wake-up leaves its call unfinished.
struct scheduled_call {
    scheduled_call(rig& world, const call_options& options) : safe{options.idempotent}, call{world, options} {}

    void pump(instant now) {
        for (;;) {
            *call.wakers.woken = 0;
            const step next = call.next();
            if (next.what == step::action::start) {
                EXPECT_FALSE(ended);
                EXPECT_GT(next.until, now);
                EXPECT_TRUE(safe || may_have_acted.empty()) << "an unsafe call was repeated";
                may_have_acted.insert(next.attempt);
                EXPECT_TRUE(open.emplace(next.attempt, false).second);
            } else if (next.what == step::action::abort) {
                EXPECT_FALSE(ended);
                EXPECT_TRUE(open.contains(next.attempt));
                open[next.attempt] = true;
            } else if (next.what == step::action::wait) {
                EXPECT_FALSE(ended);
                EXPECT_GT(next.until, now);
                wakes = next.until;
                return;
            } else {
                EXPECT_TRUE(next.sent || may_have_acted.empty()) << "a fallback could repeat it";
                ended = true;
                return;
            }
        }
    }

    void report(random_source& random, instant now) {
        const auto chosen = std::next(open.begin(), static_cast<std::ptrdiff_t>(random.below(open.size())));
        const auto [attempt, settled] = *chosen;
        const outcome how{.verdict = static_cast<verdict>(random.below(3)),
                          .retry = random.chance(0.5),
                          .sent = settled || random.chance(0.7),
                          .overloaded = random.chance(0.2),
                          .vote = random.below(2)};
        if (!settled && random.chance(0.15)) return call.state.uploading(attempt, now);
        if (!settled && random.chance(0.15)) return call.state.uploaded(attempt, now);
        if (!how.sent) may_have_acted.erase(attempt);
        if (!settled && random.chance(0.3)) {
            chosen->second = true;
            return call.answer(attempt, how);
        }
        open.erase(chosen);
        call.close(attempt, how);
    }

    bool safe;
    bool ended = false;
    instant wakes = never;
    std::map<attempt_id, bool> open;  // true once answered or aborted
    std::set<attempt_id> may_have_acted;
    driven call;
};

class schedule {
public:
    explicit schedule(std::uint64_t seed) : random_{seed}, rig_{random_options(random_, shared_)} {}

    void run() {
        for (int turn = 0; turn < 120; ++turn) {
            act();
            settle();
        }
        for (int turn = 0; turn < 1000 && !calls_.empty(); ++turn) {
            for (scheduled_call& each : calls_) report(each);
            rig_.clock.advance(100ms);
            settle();
        }
        ASSERT_TRUE(calls_.empty()) << "a call never ended";
        expect_nothing_held();
    }

private:
    void act() {
        const double lot = random_.unit();
        if (lot < 0.3 || calls_.empty()) {
            const call_options options{.idempotent = random_.chance(0.6),
                                       .priority = static_cast<priority>(random_.below(3)),
                                       .key = random_.chance(0.5) ? "tenant" : "",
                                       .deadline = random_.chance(0.2) ? rig_.now() + random_.between(0s, 1s) : never};
            return calls_.emplace_back(rig_, options).pump(rig_.now());
        }
        const auto chosen = std::next(calls_.begin(), static_cast<std::ptrdiff_t>(random_.below(calls_.size())));
        if (lot < 0.7) return report(*chosen);
        if (lot < 0.9) return rig_.clock.advance(random_.chance(0.05) ? 1h : random_.between(0s, 300ms));
        if (lot < 0.93) return rig_.guards.reconfigure(random_options(random_, shared_));
        if (lot < 0.98) {
            chosen->call.cancel();
            return chosen->pump(rig_.now());
        }
        dropped_ += chosen->ended ? 0 : 1;
        calls_.erase(chosen);
    }

    void report(scheduled_call& chosen) {
        if (chosen.open.empty()) return;
        chosen.report(random_, rig_.now());
        chosen.pump(rig_.now());
    }

    void settle() {
        int rounds = 0;
        for (bool moved = true; std::exchange(moved, false);) {
            ASSERT_LT(++rounds, 1000) << "calls wake each other for ever";
            for (scheduled_call& each : calls_) {
                if (each.ended || (*each.call.wakers.woken == 0 && each.wakes > rig_.now())) continue;
                each.pump(rig_.now());
                moved = true;
            }
        }
        calls_.remove_if([](const scheduled_call& each) { return each.ended && each.open.empty(); });
        std::size_t open = 0;
        for (const scheduled_call& each : calls_) open += each.open.size();
        EXPECT_LE(open, shared_ ? 2 : most_in_flight);
    }

    void expect_nothing_held() {
        const pipeline_status status = rig_.guards.status();
        EXPECT_EQ(status.bulkhead.in_flight + status.bulkhead.waiting, 0);
        EXPECT_EQ(shared_ ? shared_->status(rig_.now()).in_flight : 0, 0);
        for (const endpoint_status& endpoint : status.endpoints) EXPECT_EQ(endpoint.in_flight, 0);
        const counters& totals = status.counters;
        EXPECT_EQ(totals.calls, totals.delivered + totals.of(event_kind::call_failed) + dropped_)
            << "each call ends once";

        // A leaked probe or pacing turn would refuse this.
        rig_.guards.reconfigure({.bulkhead = {.within = shared_}, .rate = {1, 1s}});
        rig_.clock.advance(1h);
        EXPECT_TRUE(rig_.guards.try_call([] {}));
    }

    random_source random_;
    std::shared_ptr<bulkhead> shared_ =
        random_.chance(0.3) ? std::make_shared<bulkhead>(bulkhead_options{.concurrent = 2}) : nullptr;
    rig rig_;
    std::list<scheduled_call> calls_;
    std::uint64_t dropped_ = 0;
};

TEST(schedules, leak_no_permit_exceed_no_limit_repeat_no_unsafe_call_and_end_every_call_once) {
    const char* asked = std::getenv("SEAWALL_SCHEDULES");
    const std::uint64_t count = asked ? std::stoull(asked) : 5000;
    for (std::uint64_t seed = 1; seed <= count && !HasFailure(); ++seed) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        schedule{seed}.run();
    }
}

}  // namespace
}  // namespace seawall
