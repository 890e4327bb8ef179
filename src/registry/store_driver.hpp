// What a registry asks of a `store`. seawall::redis provides it, so that seawall::registry needs no Redis client.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <seawall/inbound.hpp>

#include "config/model/policy.hpp"

namespace seawall::detail {

struct live_limit {
    config::limit settings;
    std::shared_ptr<rate_limiter> limiter;
};

// One registry's part in its service. Thread-safe. What it gives out may outlive it.
class store_session {
public:
    virtual ~store_session() = default;

    // Throws std::runtime_error, and changes nothing, if the policy belongs to another store or service.
    virtual void update(const config::policy& next, const std::string& source) = 0;

    // It answers for charges to these limiters only.
    virtual std::shared_ptr<quota_store> share_limits(std::vector<live_limit> limits) = 0;
    // Before the pipeline serves with these options.
    virtual void share_rate(const pipeline& guards, const pipeline_options& options) = 0;
    // In place of the last list.
    virtual void share_cool_downs(std::vector<pipeline> dependencies) = 0;
};

class store_driver {
public:
    virtual ~store_driver() = default;

    // Throws std::runtime_error if the store rejects us, but not if it is merely down.
    virtual std::unique_ptr<store_session> join(const config::policy& policy, const environment& around) const = 0;
};

}  // namespace seawall::detail
