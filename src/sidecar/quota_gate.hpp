// One request's passage through the limits of its route.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <seawall/rate_limiter.hpp>

#include "fleet/shared_request.hpp"
#include "sidecar/plan.hpp"
#include "sidecar/request.hpp"

namespace seawall::sidecar {

// Reused: `start` may follow `reset`.
class quota_gate {
public:
    // With a link, the limits are those of the whole fleet.
    void start(const request& original, const route& via, instant deadline, waker_source& wakers,
               fleet::quota_link* link);
    // Starts afresh, with only the limits that have no `overflow`.
    void start_overflowed(const request& original, const route& via, waker_source& wakers);
    // Ask until the answer is no longer a wait.
    quota poll(instant now);
    void reset();

    const limit& limit_of(const quota& answer) const { return *limits_[answer.charge]; }
    std::string_view key_of(const quota& answer) const { return charges_[answer.charge].key; }

    // How long the request was in a queue, if it was.
    std::optional<duration> delay() const { return delay_; }

private:
    void begin(const request& original, const route& via, waker_source& wakers);
    quota poll_shared(instant now);

    std::vector<const limit*> limits_;
    std::vector<std::string> decoded_keys_;
    std::vector<charge> charges_;
    std::optional<quota_request> request_;
    fleet::quota_link* link_ = nullptr;
    std::vector<fleet::named_limit> names_;
    std::optional<fleet::shared_request> shared_;
    instant began_;
    instant deadline_;
    std::optional<duration> delay_;
};

}  // namespace seawall::sidecar
