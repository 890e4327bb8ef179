// One measurement for the adaptive limit: the calls that start within a stretch of time, followed until they end.
// Calls that merely end within it would mislead just when it matters, because the quick ones end first after the
// limit rises, and the slow ones last after it falls.
#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include <seawall/bulkhead.hpp>

namespace seawall::detail {

// In seconds.
struct latency_reading {
    double quick = 0;  // the mean of the quickest quarter
    double mean = 0;   // the time spent for each answer, so abandoned calls raise it
    int answers = 0;
};

// The bulkhead at the moment that a call ends, that call included.
struct occupancy {
    int held = 0;     // slots
    int running = 0;  // without those granted to waiters that have yet to wake
};

inline double seconds_in(duration span) {
    return std::chrono::duration<double>{span}.count();
}

class latency_round {
public:
    // How many calls join: those of one `usual` latency and `size` at least, but fewer where they come slowly.
    struct plan {
        int size = 16;
        double usual = 0;
        double longest = 0;  // of recent answers
    };

    latency_round() = default;
    latency_round(const plan& wanted, int running, instant now);

    // Takes every call that ends.
    void observe(const bulkhead::sample& lesson, occupancy calls, int limit, instant now);

    [[nodiscard]] bool over(instant now) const;

    // None when no more calls were answered than abandoned.
    std::optional<latency_reading> reading(instant now);

    [[nodiscard]] double mean_so_far() const { return answered_ > 0 ? spent_ / answered_ : 0; }
    [[nodiscard]] bool lost_calls() const { return abandoned_ > 0; }

    // What was in flight while the round's calls started.
    [[nodiscard]] double in_flight() const { return in_flight_sum_ / endings_; }
    [[nodiscard]] int busiest() const { return busiest_; }
    [[nodiscard]] bool reached_limit() const { return reached_limit_; }

private:
    void enrol(occupancy calls, int limit, instant now);
    [[nodiscard]] bool nearly_all_ended() const { return ended_ >= 0.96 * members_; }

    plan plan_;
    instant opened_ = instant::min();
    instant closed_ = never;
    int running_at_opening_ = 0;

    // Until it closes.
    int endings_ = 0;
    int members_ = 0;
    int busiest_ = 0;
    double in_flight_sum_ = 0;
    bool reached_limit_ = false;

    // Of its members.
    int ended_ = 0;
    int answered_ = 0;
    int abandoned_ = 0;
    double spent_ = 0;
    std::vector<float> answer_times_;
};

}  // namespace seawall::detail
