// Text from outside, made fit to be stored and shown.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace seawall::telemetry {

using wall_time = std::chrono::system_clock::time_point;

// One line of valid UTF-8, of at most `max_bytes`. Control characters and stray bytes become `?`.
std::string printable(std::string_view text, std::size_t max_bytes);

// An endpoint as it may be shown: HOST:PORT, without a scheme, credentials or a path, which may be a secret too.
std::string_view public_address(std::string_view endpoint);

// Such as 2026-03-01T12:00:00.000250Z.
std::string rfc3339(wall_time when);

}  // namespace seawall::telemetry
