// One request's passage through the limits of its route.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <seawall/rate_limiter.hpp>

#include "fleet/shared_request.hpp"
#include "proxy/plan/plan.hpp"
#include "proxy/request/request.hpp"
#include "route/flow.hpp"

namespace seawall::proxy {

// Reused: `start` may follow `reset`, or a refusal.
class quota_gate {
public:
    // With a link, the limits are those of the whole fleet.
    void start(const request& original, const live_route& via, const route::flow& flow, waker_source& wakers,
               fleet::quota_link* link);
    // Ask until the answer is no longer a wait.
    quota poll(instant now);
    void reset();

    // Whether any limit counts the request.
    bool has_limits() const { return !limits_.empty(); }

    // After `poll` has refused.
    const quota& refusal() const { return last_; }
    const limit& limit_of(const quota& answer) const { return *limits_[answer.charge]; }
    std::string_view key_of(const quota& answer) const { return charges_[answer.charge].key; }

    // How long the request was in a queue, if it was.
    std::optional<duration> delay() const { return delay_; }

private:
    quota poll_shared(instant now);

    std::vector<const limit*> limits_;
    std::vector<std::string> decoded_keys_;
    std::vector<charge> charges_;
    std::optional<quota_request> request_;
    std::vector<fleet::named_limit> names_;
    std::optional<fleet::shared_request> shared_;
    quota last_;
    instant began_;
    std::optional<duration> delay_;
};

}  // namespace seawall::proxy
