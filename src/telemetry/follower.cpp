#include "telemetry/follower.hpp"

#include <utility>

#include "toolkit/ticker.hpp"

namespace seawall::telemetry {

follower::follower(journal& events, reader read)
    : events_{events},
      read_{std::move(read)},
      thread_{detail::start_ticking(std::chrono::milliseconds{100}, steady_time(),
                                    [this](const std::stop_token&) { catch_up(); })} {}

follower::~follower() {
    thread_ = {};
    catch_up();
}

void follower::catch_up() {
    const std::scoped_lock lock{mutex_};
    for (const entry& each : events_.since(sequence_)) {
        read_(each, each.sequence - sequence_ - 1);
        sequence_ = each.sequence;
    }
}

}  // namespace seawall::telemetry
