#include "proxy/request/stream_watch.hpp"

#include <chrono>

#include <gtest/gtest.h>

namespace seawall::proxy {
namespace {

using namespace std::chrono_literals;

class StreamWatch : public testing::Test {
protected:
    stream_watch silent(bool is_subscription) {
        stream_watch watch{kind, is_subscription, began};
        watch.note_read(false, true, began);
        return watch;
    }
    stream_watch started(bool is_subscription, duration after = 100ms) {
        stream_watch watch = silent(is_subscription);
        hear(watch, after);
        return watch;
    }
    void hear(stream_watch& watch, duration after) const {
        watch.note_read(true, false, began + after);
        watch.note_read(false, true, began + after);
    }

    const instant began = instant{} + 1h;
    stream_record kind;
};

TEST_F(StreamWatch, APauseIsJudgedByThoseOfStreamsThatFinished) {
    stream_watch first = started(false);
    EXPECT_FALSE(first.is_overdue(began + 10min));
    hear(first, 4100ms);
    first.finish();
    EXPECT_FALSE(started(false).is_overdue(began + 12s));
    EXPECT_TRUE(started(false).is_overdue(began + 13s));
    EXPECT_FALSE(started(true).is_overdue(began + 10min));
}

TEST_F(StreamWatch, AQuietSubscriptionIsOverdueOnlyIfItsKindAlwaysStartsPromptly) {
    for (int each = 0; each < 3; ++each) {
        EXPECT_FALSE(silent(true).is_overdue(began + 10min));
        started(true);
    }
    EXPECT_TRUE(silent(true).is_overdue(began + 2s));
    started(true, 2s);
    EXPECT_FALSE(silent(true).is_overdue(began + 10min));
}

TEST_F(StreamWatch, AnIdleCutOffOfAQuietSubscriptionIsNotForTheBreaker) {
    for (const duration lasted : {2000ms, 50ms}) {
        stream_watch watch = silent(true);
        watch.note_read(false, false, began + lasted);
        EXPECT_EQ(watch.fail(), lasted < 1s);
    }
}

TEST_F(StreamWatch, WhereStreamsFinishOnlyOneThatMovesProvesItself) {
    started(false).finish();
    stream_watch watch = started(false);
    EXPECT_EQ(watch.proves_at(), never);
    hear(watch, 11s);
    EXPECT_LE(watch.proves_at(), began + 11s);
}

}  // namespace
}  // namespace seawall::proxy
