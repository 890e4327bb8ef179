// Tells the other sidecars of a dependency's cool-down, and hears of theirs.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <seawall/pipeline.hpp>

#include "fleet/host_cool_downs.hpp"
#include "fleet/membership.hpp"
#include "store/redis.hpp"

namespace seawall::fleet {

// Thread-safe. While Redis is away each sidecar goes by the 429s that it gets, and tells the rest when Redis is back.
class shared_cool_downs {
public:
    shared_cool_downs(const store::address& where, membership& service, const store::redis_options& options = {});

    // Of each dependency with `destinations`, by its name.
    using host_lists = std::map<std::string, std::shared_ptr<host_cool_downs>>;

    // In place of the last lists. While they are empty, Redis is not asked.
    void follow(std::vector<pipeline> dependencies, host_lists hosts);

private:
    void serve(const std::stop_token& stop);
    void reconcile(const std::vector<pipeline>& dependencies);
    void reconcile(const std::string& dependency, host_cool_downs& hosts);

    store::redis server_;
    membership& service_;
    std::map<std::string, instant> agreed_;  // the latest end that Redis knows of

    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::vector<pipeline> followed_;
    host_lists followed_hosts_;
    std::jthread thread_;
};

}  // namespace seawall::fleet
