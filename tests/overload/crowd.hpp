// Visitors, a real pipeline and a dependency, in virtual time. The dependency queues whatever it is sent, and goes on
// working for callers who have left. Times are in seconds.
#pragma once

#include <cstdint>
#include <vector>

#include <seawall/outcome.hpp>

namespace seawall::crowd_model {

enum class cookies {
    none,
    from_the_start,
    after_first_answer,
};

// Visits of one shape, which arrive at random. A visit ends at its first failure.
struct stream {
    double load = 3;                           // what its visits would ask for, as a multiple of the capacity
    std::vector<int> pages{1, 1, 1, 1, 1, 1};  // the requests of each, which are sent at once
    double think = 0;                          // the mean time between pages
    int addresses = 0;                         // that they share; with 0, each visit has its own
    crowd_model::cookies cookies = cookies::none;
    int reloads = 0;  // of a first page that was refused, a few seconds apart
    seawall::priority priority = priority::normal;
    double begins = 10;
    double ends = 1e9;
    bool endless = false;  // its visitors all arrive at once, and go through their pages for ever, failure or not
};

struct crowd {
    std::vector<stream> streams{};
    int workers = 4;
    double service_time = 0.05;
    double sigma = 0;  // of its logarithm
    double patience = 2;
    double counted_from = 20;  // visits that begin before `counted_until`, and are then played to their end
    double counted_until = 50;
    double length = 60;
    std::uint64_t seed = 1;

    [[nodiscard]] double capacity() const { return workers / service_time; }
};

// Of one stream.
struct tally {
    int visits = 0;
    int let_in = 0;  // their first page was answered
    int finished = 0;
    int refused = 0;  // at their first page, as against those who gave up
    double longest_refusal = 0;
    double answered = 0;  // these two: shares of the capacity, by when the answers came
    double useful = 0;    // for visits that finished

    [[nodiscard]] double finished_share() const { return static_cast<double>(finished) / visits; }
};

std::vector<tally> play(const crowd& given);

}  // namespace seawall::crowd_model
