// Whole servers in virtual time, each with and without a guard on which nothing is tuned.
#include <deque>
#include <map>
#include <random>

#include <gtest/gtest.h>

#include <seawall/inbound.hpp>

#include "core/support.hpp"

namespace seawall {
namespace {

struct server_shape {
    const char* name;
    int threads;  // requests past this many wait outside the guard
    int workers;
    duration service;
    bool callers_say;  // how long they stay. Otherwise they only hang up

    [[nodiscard]] double capacity() const { return workers / std::chrono::duration<double>{service}.count(); }
    friend void PrintTo(const server_shape& shape, std::ostream* out) { *out << shape.name; }
};

class modelled_server {
public:
    static constexpr duration stay = 1s;

    modelled_server(const server_shape& shape, bool guarded)
        : shape_{shape}, guarded_{guarded}, free_threads_{shape.threads}, workers_(shape.workers) {}

    void offer(double load, duration from, duration to, priority rank = priority::normal, const char* caller = "") {
        std::exponential_distribution gap{load * shape_.capacity()};
        for (duration at = from; at < to; at += std::chrono::round<duration>(1.0s * gap(random_)))
            send(at, rank, caller);
    }

    void send(duration at, priority rank = priority::normal, const char* caller = "") {
        visit& sent = visits_.emplace_back(visit{.arrived = instant{at}, .rank = rank, .caller = caller});
        agenda_.emplace(sent.arrived, [this, &sent] { outside_.push_back(&sent); });
        if (!shape_.callers_say) agenda_.emplace(sent.arrived + stay, [&sent] { sent.hang_up.request_stop(); });
    }

    void play() {
        while (!agenda_.empty()) {
            const auto next = agenda_.extract(agenda_.begin());
            clock_.advance(next.key() - clock_.now());
            next.mapped()();
            while (free_threads_ > 0 && !outside_.empty()) take_next();
        }
    }

    // The share of these requests that was answered in time.
    template <class Which>
    double answered(Which which) const {
        return static_cast<double>(
                   std::ranges::count_if(visits_, [&](auto& each) { return which(each) && each.good; })) /
               static_cast<double>(std::ranges::count_if(visits_, which));
    }
    [[nodiscard]] double answered_after(duration from) const {
        return answered([&](const visit& each) { return each.arrived >= instant{from}; });
    }

private:
    struct visit {
        instant arrived{};
        priority rank{};
        std::string_view caller{};
        std::stop_source hang_up{};
        permit held{};
        bool good = false;
    };

    void take_next() {
        visit& taken = *outside_.front();
        outside_.pop_front();
        --free_threads_;
        if (!guarded_) return work(taken);
        guard_.async_admit({.caller = taken.caller,
                            .priority = taken.rank,
                            .deadline = shape_.callers_say ? taken.arrived + stay : never,
                            .arrived = taken.arrived,
                            .stop = taken.hang_up.get_token()},
                           [this, &taken](permit decided) {
                               taken.held = std::move(decided);
                               taken.held ? work(taken) : void(++free_threads_);
                           });
    }

    void work(visit& taken) {
        instant& free_at = *std::ranges::min_element(workers_);
        const double spread = std::uniform_real_distribution{0.5, 1.5}(random_);
        free_at = std::max(free_at, clock_.now()) + std::chrono::round<duration>(shape_.service * spread);
        agenda_.emplace(free_at, [this, &taken] {
            taken.good = clock_.now() < taken.arrived + stay;
            taken.held.release();
            ++free_threads_;
        });
    }

    server_shape shape_;
    bool guarded_;
    int free_threads_;
    std::vector<instant> workers_;
    std::mt19937_64 random_{1};
    manual_clock clock_;
    inbound guard_{"server", {}, {.clock = &clock_, .seed = 1}};
    std::deque<visit> visits_;
    std::deque<visit*> outside_;
    std::multimap<instant, std::function<void()>> agenda_;
};

struct any_server : testing::TestWithParam<server_shape> {
    template <class Traffic>
    void play(Traffic traffic) {
        for (modelled_server* each : {&guarded, &bare}) {
            traffic(*each);
            each->play();
        }
    }

    modelled_server guarded{GetParam(), true};
    modelled_server bare{GetParam(), false};
};

TEST_P(any_server, answers_nine_tenths_of_its_capacity_at_three_times_that) {
    play([](modelled_server& server) {
        server.offer(0.5, 0s, 3s);
        server.offer(3, 3s, 23s);
    });
    EXPECT_GE(3 * guarded.answered_after(3s), 0.9);
    EXPECT_LE(3 * bare.answered_after(3s), 0.2);
}

TEST_P(any_server, answers_everyone_again_once_the_overload_is_over) {
    play([](modelled_server& server) {
        server.offer(3, 0s, 8s);
        server.offer(0.6, 8s, 16s);
    });
    EXPECT_EQ(guarded.answered_after(10s), 1);
    EXPECT_EQ(bare.answered_after(10s), 0);
}

TEST_P(any_server, loses_nothing_when_busy_or_in_a_burst_that_it_can_bear) {
    play([&](modelled_server& server) {
        server.offer(0.8, 0s, 10s);
        server.offer(0.3, 10s, 20s);
        for (int i = 0; i < GetParam().capacity() * 0.65; ++i) server.send(15s);
    });
    EXPECT_EQ(bare.answered_after(0s), 1);
    EXPECT_EQ(guarded.answered_after(0s), 1);
}

TEST_P(any_server, sheds_the_least_important_requests) {
    play([](modelled_server& server) {
        server.offer(0.5, 0s, 20s);
        server.offer(2.5, 3s, 20s, priority::sheddable);
    });
    const auto normal = [](const auto& each) { return each.rank == priority::normal && each.arrived > instant{7s}; };
    EXPECT_GE(guarded.answered(normal), 0.95);
}

INSTANTIATE_TEST_SUITE_P(shapes, any_server,
                         testing::Values(server_shape{"waits_inside", 1'000'000, 4, 50ms, true},
                                         server_shape{"waits_inside_silent_callers", 1'000'000, 4, 50ms, false},
                                         server_shape{"small_pool", 8, 4, 50ms, true},
                                         server_shape{"small_pool_silent_callers", 8, 4, 50ms, false},
                                         server_shape{"large_pool", 64, 4, 50ms, true},
                                         server_shape{"busy_loop", 1, 1, 10ms, true},
                                         server_shape{"busy_loop_silent_callers", 1, 1, 10ms, false}),
                         testing::PrintToStringParamName{});

TEST(inbound_fairness, one_callers_flood_does_not_crowd_out_another) {
    modelled_server server{{"", 1'000'000, 4, 50ms, true}, true};
    server.offer(0.3, 0s, 20s, priority::normal, "modest");
    server.offer(3, 3s, 20s, priority::normal, "flood");
    server.play();
    EXPECT_GE(server.answered([](const auto& each) { return each.caller == "modest" && each.arrived > instant{7s}; }),
              0.95);
}

}  // namespace
}  // namespace seawall
