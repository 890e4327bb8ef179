// The sidecar's queues and their store. Queues outlast a reload, and are opened and stopped off the workers.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <seawall/queue.hpp>

#include "config/policy.hpp"

namespace seawall::sidecar {

class worker;

// Not thread-safe.
class queue_keeper {
public:
    // The workers carry the deliveries, and must outlive it.
    queue_keeper(const std::vector<std::unique_ptr<worker>>& workers, listener on_event)
        : workers_{workers}, on_event_{std::move(on_event)} {}
    ~queue_keeper();

    // The policy's queues, in its order. Throws store_error, and changes nothing, if the store cannot be opened,
    // or if a queue that the policy no longer has would strand its messages.
    std::vector<std::shared_ptr<durable_queue>> adopt(const config::policy& policy);

    // Starts no more deliveries. False if some were still out at the deadline.
    bool stop(instant deadline);

private:
    struct entry {
        std::string name;
        bool has_last_resort = false;
        std::shared_ptr<durable_queue> stored;
    };

    entry open(const config::queue_settings& settings);
    courier courier_for(const std::string& name, bool last_resort);

    const std::vector<std::unique_ptr<worker>>& workers_;
    listener on_event_;
    std::atomic<std::size_t> turn_ = 0;
    std::optional<queue_store> store_;
    std::vector<entry> current_;
    // Destroying a queue blocks, so those that a request may still hold are kept from ending on a worker.
    std::vector<std::shared_ptr<durable_queue>> retired_;
};

}  // namespace seawall::sidecar
