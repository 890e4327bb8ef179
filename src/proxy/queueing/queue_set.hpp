// The sidecar's queues and their store. Queues outlast a reload, and are opened and stopped off the workers.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <seawall/queue.hpp>

#include "config/model/policy.hpp"
#include "fleet/membership.hpp"
#include "proxy/queueing/left_behind.hpp"
#include "proxy/queueing/queued_call.hpp"

namespace seawall::proxy {

// Not thread-safe, but for `left`.
class queue_set {
public:
    using sender = std::function<void(queued_call::order)>;

    // `send` passes a delivery to a worker, and is called on any thread.
    // `shared_folder` is what `share_folder` gave in the process that this one takes over from. The first `adopt` uses
    // it.
    queue_set(sender send, listener on_event, telemetry::journal& events, std::optional<int> shared_folder = {})
        : send_{std::move(send)},
          on_event_{std::move(on_event)},
          events_{events},
          shared_folder_{shared_folder},
          left_{events} {}
    ~queue_set();

    // The policy's queues, in its order. Throws store_error, and changes nothing, if the store cannot be opened,
    // or if a queue that the policy no longer has would strand its messages. `service` is null without a `store`, and
    // must outlive this.
    std::vector<std::shared_ptr<durable_queue>> adopt(const config::policy& policy, fleet::membership* service);

    left_behind& left() { return left_; }
    const left_behind& left() const { return left_; }

    // Lets another process use `state_dir` too, if it is open. Throws store_error.
    std::optional<int> share_folder();

    // Starts no more deliveries. False if some were still out at the deadline.
    bool stop(instant deadline);

private:
    struct entry {
        std::string name;
        bool has_last_resort = false;
        bool by_lane = false;
        std::shared_ptr<durable_queue> stored;

        // Whether it can serve as that queue, or has to be replaced.
        bool suits(const config::policy& policy, const config::queue_settings& settings) const;
    };

    left_behind::store open_folder(const std::string& folder, duration patience);
    void close_removed_queues(const config::policy& policy);
    void claim_folder_queues(const config::policy& policy);
    left_behind::store open_if_it_holds_messages(const config::policy& policy);
    void look_in_earlier_stores(const config::policy& policy, fleet::membership* service);
    entry open(const config::policy& policy, const config::queue_settings& settings);
    courier courier_for(const std::string& name, bool last_resort);

    const sender send_;
    listener on_event_;
    telemetry::journal& events_;
    std::optional<int> shared_folder_;
    std::weak_ptr<queue::store_thread> folder_;
    bool started_ = false;
    left_behind::store store_;
    bool store_takes_queues_ = false;  // or else it was opened only to be looked in
    std::vector<entry> current_;
    // Destroying a queue blocks, so those that a request may still hold are kept from ending on a worker.
    std::vector<entry> retired_;
    left_behind left_;
};

}  // namespace seawall::proxy
