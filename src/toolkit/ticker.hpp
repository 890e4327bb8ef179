// A thread for housekeeping that runs at intervals on an injected clock.
#pragma once

#include <functional>
#include <stop_token>
#include <thread>

#include <seawall/clock.hpp>

namespace seawall::detail {

// False if `stop` cut the sleep short.
bool sleep_until(instant until, const std::stop_token& stop, time_source& clock);

// The first tick comes after one interval. Destroying the thread stops it.
std::jthread start_ticking(duration every, time_source& clock, std::function<void(const std::stop_token&)> tick);

}  // namespace seawall::detail
