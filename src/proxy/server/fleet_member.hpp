// What a sidecar with a `store` shares with the others, apart from its queues: limits, outbound rates, cool-downs
// and forced breaker states.
#pragma once

#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include <seawall/pipeline.hpp>

#include "config/model/policy.hpp"
#include "fleet/answer_link.hpp"
#include "fleet/quota_link.hpp"
#include "fleet/shared_cool_downs.hpp"
#include "proxy/plan/plan.hpp"
#include "telemetry/journal.hpp"

namespace seawall::proxy {

// Null without a `store`. It is yet to be started.
std::unique_ptr<fleet::answer_link> link_answers(const config::store_settings& settings, fleet::membership* service);

class fleet_member {
public:
    // Throws std::runtime_error if the store rejects us, but not if it is merely down.
    // `queue_alerts` says whether a queue will raise the alert for an outage, so that this need not.
    fleet_member(const config::store_settings& settings, fleet::membership& service, telemetry::journal& journal,
                 std::function<bool()> queue_alerts, std::function<std::vector<pipeline>()> dependencies);

    // Shares the `rate` and the `cool_down` of its dependencies. Call it before the plan serves.
    void adopt(const plan& next);

    fleet::quota_link& quotas() { return quotas_; }
    fleet::link_status status() const { return quotas_.status(); }

private:
    fleet::quota_link quotas_;
    fleet::shared_cool_downs cool_downs_;
    std::jthread forced_breakers_;
};

}  // namespace seawall::proxy
