// Seeded schedules in which `done` comes at once, late, twice, never, and from other threads.
#include <atomic>
#include <cstdlib>
#include <deque>

#include <gtest/gtest.h>

#include <seawall/async.hpp>
#include <seawall/random.hpp>

#include "core/support.hpp"
#include "engine/queue_loop.hpp"

namespace seawall {
namespace {

int random_below(random_source& random, int count) {
    return static_cast<int>(random.below(static_cast<std::uint64_t>(count)));
}

pipeline_options random_async_options(random_source& random, duration unit) {
    pipeline_options options{.timeout = {.attempt = 4 * unit, .total = 10 * unit}};
    if (random.chance(0.7))
        options.bulkhead = {.concurrent = 2 + random_below(random, 6), .queue = random_below(random, 8)};
    if (random.chance(0.5)) options.retry = {.attempts = 3, .backoff = unit / 2};
    if (random.chance(0.7)) options.breaker = {.enabled = off};
    if (random.chance(0.3)) {
        options.hedge = {.after = unit};
    } else if (random.chance(0.2)) {
        options.endpoints = {"a", "b", "c"};
        options.quorum = 2;
    }
    return options;
}

// A client that misuses `done` in every way. Thread-safe.
class unruly_client {
public:
    explicit unruly_client(std::uint64_t seed) : random_{seed} {}

    void start(const completion<int>& done) {
        switch (draw(10)) {
            case 0: return;
            case 1: return report(done);
            case 2: throw std::runtime_error{"no socket"};
            case 3:
            case 4: done.on_cancel([this, done] { report(done); }); break;
            default: break;
        }
        const std::scoped_lock lock{mutex_};
        held_.push_back(done);
        // The copy leads to a second report, or to a drop that must not count.
        if (random_.chance(0.3)) held_.push_back(done);
    }

    // Reports on an attempt, or drops it. False if it holds none.
    bool act() {
        std::unique_lock lock{mutex_};
        if (held_.empty()) return false;
        std::swap(held_[random_.below(held_.size())], held_.back());
        const completion<int> done = std::move(held_.back());
        held_.pop_back();
        lock.unlock();
        if (draw(6) > 0) report(done);
        return true;
    }

private:
    int draw(int count) {
        const std::scoped_lock lock{mutex_};
        return random_below(random_, count);
    }

    void report(const completion<int>& done) {
        if (draw(2) == 0) return done(7);
        done.fail(std::make_error_code(std::errc::connection_reset));
    }

    std::mutex mutex_;
    random_source random_;
    std::vector<completion<int>> held_;
};

struct watched_call {
    std::stop_source leave;
    std::atomic<int> attempts = 0;
    std::atomic<int> answers = 0;
};

struct async_world {
    async_world(std::uint64_t seed, time_source& clock, duration unit)
        : random{seed},
          client{std::make_shared<unruly_client>(seed)},
          on_loop{random.chance(0.5)},
          bank{"bank", random_async_options(random, unit), {.clock = &clock, .seed = seed}} {}

    void begin_call() {
        watched_call& call = calls.emplace_back();
        const bool repeatable = random.chance(0.7);
        const auto function = [this, &call, repeatable, kept = client](attempt&, const completion<int>& done) {
            EXPECT_EQ(queue_loop::running, on_loop);
            EXPECT_EQ(call.answers, 0);
            EXPECT_TRUE(++call.attempts == 1 || repeatable);
            kept->start(done);
        };
        const auto handler = [this, &call](const result<int>& ended) {
            EXPECT_EQ(queue_loop::running, on_loop);
            EXPECT_EQ(++call.answers, 1);
            EXPECT_TRUE(ended ? *ended == 7 : ended.error().attempts == call.attempts);
            ++answered;
        };
        async_pipeline{bank, on_loop ? loop.hooks() : event_loop{}}.start<int>(
            {.idempotent = repeatable, .stop = call.leave.get_token()}, function, handler);
    }

    void cancel_a_call() {
        if (!calls.empty()) calls[random.below(calls.size())].leave.request_stop();
    }

    // Each call's function holds the client, so this also shows that all of them were freed.
    [[nodiscard]] bool holds_nothing() const {
        const bulkhead_status status = bank.status().bulkhead;
        return status.in_flight == 0 && status.waiting == 0 && client.use_count() == 1;
    }

    random_source random;
    std::shared_ptr<unruly_client> client;
    const bool on_loop;
    pipeline bank;
    queue_loop loop;
    std::deque<watched_call> calls;
    std::atomic<std::size_t> answered = 0;
};

std::uint64_t async_schedule_count() {
    const char* asked = std::getenv("SEAWALL_SCHEDULES");
    return (asked ? std::stoull(asked) : 5000) / 10;
}

TEST(async_schedules, every_caller_is_answered_once_by_its_deadline_and_no_slot_leaks) {
    for (std::uint64_t seed = 0; seed < async_schedule_count() && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        manual_clock clock;
        async_world world{seed, clock, 100ms};
        for (int step = 0; step < 80; ++step) {
            switch (random_below(world.random, 10)) {
                case 0:
                case 1: world.begin_call(); break;
                case 2:
                case 3: world.client->act(); break;
                case 4: clock.advance(random_below(world.random, 300) * 1ms); break;
                case 5: world.cancel_a_call(); break;
                default: world.loop.run_one();
            }
        }
        // With no help from the attempts that the client still holds.
        clock.advance(1s);
        world.loop.run();
        EXPECT_EQ(world.answered, world.calls.size());

        while (world.client->act()) {
        }
        EXPECT_FALSE(world.loop.run_one());
        EXPECT_TRUE(world.holds_nothing());
    }
}

TEST(async_schedules, the_same_holds_while_threads_race_each_other_and_the_timers) {
    for (std::uint64_t seed = 0; seed < async_schedule_count() / 10 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        async_world world{seed, steady_time(), 1ms};
        const auto act = [&](const std::stop_token& stop) {
            while (!stop.stop_requested()) {
                if (!world.client->act()) std::this_thread::yield();
            }
        };
        {
            const std::jthread first{act};
            const std::jthread second{act};
            for (int call = 0; call < 30; ++call) {
                world.begin_call();
                if (world.random.chance(0.2)) world.cancel_a_call();
                if (world.random.chance(0.5)) world.loop.run();
            }
        }
        const instant give_up = steady_time().now() + 1min;
        const auto run_until = [&](const std::function<bool()>& reached) {
            while (!reached() && steady_time().now() < give_up) {
                if (!world.loop.run_one()) std::this_thread::yield();
            }
            return reached();
        };
        ASSERT_TRUE(run_until([&] { return world.answered == world.calls.size(); }));
        while (world.client->act()) {
        }
        EXPECT_TRUE(run_until([&] { return world.holds_nothing(); }));
    }
}

// ThreadSanitizer sees the loop's destruction race with `post`, if the driver lets it.
TEST(async_schedules, a_loop_may_be_destroyed_as_soon_as_its_call_is_answered) {
    const pipeline bank{"bank"};
    for (int round = 0; round < 100; ++round) {
        std::jthread client;
        queue_loop loop;
        auto answer = async_pipeline{bank, loop.hooks()}.future<int>(
            {}, std::function{[&](attempt&, completion<int> done) { client = std::jthread{std::move(done), round}; }});
        while (answer.wait_for(0s) != std::future_status::ready) {
            loop.await_task();
            loop.run();
        }
        EXPECT_EQ(answer.get().value(), round);
    }
}

}  // namespace
}  // namespace seawall
