#include <seawall/watchdog.hpp>

#include "toolkit/support.hpp"

namespace seawall {
namespace {

struct watching : testing::Test {
    manual_clock clock{manual_clock::waits::block};
    std::vector<std::string> news;
    watchdog dog{{.on_stall =
                      [this](const stall& found) {
                          news.push_back(found.name + (found.over ? " is back" : " is stuck"));
                          throw std::runtime_error{"a listener's fault harms nothing"};
                      }},
                 clock};
};

TEST_F(watching, silence_is_reported_once_and_so_is_its_end) {
    const auto quiet = dog.watch("quiet", 5s);
    const auto busy = dog.watch("busy", 5s);
    for (int second = 1; second <= 8; ++second) {
        busy.beat();
        advance_and_settle(clock, 1s);
        EXPECT_EQ(news.size(), second < 5 ? 0U : 1U);
    }
    ASSERT_EQ(dog.stuck().size(), 1U);
    EXPECT_EQ(dog.stuck()[0].silent_for, 8s);

    quiet.beat();
    EXPECT_TRUE(dog.stuck().empty());
    advance_and_settle(clock, 1s);
    EXPECT_THAT(news, ElementsAre("quiet is stuck", "quiet is back"));
}

TEST_F(watching, a_resting_thread_is_not_stuck_until_it_beats_again) {
    const auto heart = dog.watch("worker", 5s);
    heart.rest();
    advance_and_settle(clock, 1h);
    EXPECT_TRUE(news.empty());
    heart.beat();
    advance_and_settle(clock, 5s);
    EXPECT_THAT(news, ElementsAre("worker is stuck"));
}

TEST_F(watching, a_thread_that_ends_is_no_longer_watched) {
    {
        const auto heart = dog.watch("worker", 5s);
        advance_and_settle(clock, 5s);
    }
    advance_and_settle(clock, 1h);
    advance_and_settle(clock, 1h);
    EXPECT_THAT(news, ElementsAre("worker is stuck", "worker is back"));
}

TEST_F(watching, bad_options_are_refused_by_name) {
    EXPECT_EQ(complaint_of([&] { (void)dog.watch("worker", 0s); }), "stuck_after must be longer than 0");
    EXPECT_EQ(complaint_of([] { watchdog{{.check_every = 0s}}; }), "check_every must be longer than 0");
}

}  // namespace
}  // namespace seawall
