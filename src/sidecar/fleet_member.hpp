// What a sidecar with a `store` shares with the others, apart from its queues: limits, and forced breaker states.
#pragma once

#include <functional>
#include <thread>
#include <vector>

#include <seawall/pipeline.hpp>

#include "config/policy.hpp"
#include "fleet/quota_link.hpp"
#include "telemetry/journal.hpp"

namespace seawall::sidecar {

class fleet_member {
public:
    // Throws std::runtime_error if the store will not have us, but not if it is merely down.
    fleet_member(const config::store_settings& settings, telemetry::journal& journal,
                 std::function<std::vector<pipeline>()> dependencies);

    fleet::quota_link& quotas() { return quotas_; }
    fleet::link_status status() const { return quotas_.status(); }

private:
    fleet::quota_link quotas_;
    std::jthread forced_breakers_;
};

}  // namespace seawall::sidecar
