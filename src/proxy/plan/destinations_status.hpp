// How the hosts of a dependency with `destinations` fare. Its size does not depend on their number.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <seawall/pipeline.hpp>

namespace seawall::proxy {

struct failing_host {
    std::string origin{};
    std::uint64_t failures = 0;  // calls in a row
    int in_flight = 0;
    breaker_state breaker = breaker_state::closed;
};

struct destinations_status {
    static constexpr std::size_t most_shown = 10;

    std::size_t known = 0;
    std::size_t guarded = 0;  // of those, the ones that have guards at the moment
    std::size_t working = 0;  // these two: of the guarded that were called lately
    std::size_t failing = 0;
    std::size_t breakers_open = 0;
    std::vector<failing_host> worst{};
    // These are sums over the hosts.
    seawall::counters counters{};
    int in_flight = 0;
    int waiting = 0;
};

}  // namespace seawall::proxy
