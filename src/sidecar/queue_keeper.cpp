#include "sidecar/queue_keeper.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "sidecar/worker.hpp"

namespace seawall::sidecar {
namespace {

queue_store open_store(const config::policy& policy) {
    const config::store_settings& shared = policy.store;
    if (shared.url.empty()) return queue_store::in_folder(policy.state_dir);
    redis_store_options options{.ca_file = shared.ca_file, .accept_loss = shared.accept_loss};
    options.timeout = std::max(options.timeout, shared.timeout);
    return queue_store::in_redis(shared.url, options);
}

}  // namespace

queue_keeper::~queue_keeper() {
    // Stopping also waits for the receipts that are still to be posted to a worker.
    stop({});
    for (const auto& each : retired_) each->stop({});
}

std::vector<std::shared_ptr<durable_queue>> queue_keeper::adopt(const config::policy& policy) {
    for (const entry& old : current_) {
        if (config::find_named(policy.queues, old.name) != nullptr) continue;
        if (const std::int64_t waiting = old.stored->status().waiting; waiting > 0) {
            throw store_error{
                fmt::format("the queue {} cannot be removed while messages wait in it: it has {}", old.name, waiting)};
        }
    }
    if (!store_ && !policy.queues.empty()) {
        store_ = open_store(policy);
    }
    std::erase_if(retired_, [](const auto& each) { return each.use_count() == 1; });
    std::erase_if(current_, [&](const entry& old) {
        const config::queue_settings* settings = config::find_named(policy.queues, old.name);
        if (settings != nullptr && settings->quarantine.empty() != old.has_last_resort) return false;
        old.stored->stop(policy.drain.timeout);
        retired_.push_back(old.stored);
        return true;
    });

    std::vector<std::shared_ptr<durable_queue>> queues;
    for (const config::queue_settings& settings : policy.queues) {
        const entry* known = config::find_named(current_, settings.name);
        if (known != nullptr) known->stored->reconfigure(settings.options);
        queues.push_back(known != nullptr ? known->stored : current_.emplace_back(open(settings)).stored);
    }
    return queues;
}

queue_keeper::entry queue_keeper::open(const config::queue_settings& settings) {
    const bool has_last_resort = !settings.quarantine.empty();
    queue_environment around{.deliver = courier_for(settings.name, false),
                             .last_resort = has_last_resort ? courier_for(settings.name, true) : courier{},
                             .on_event = on_event_};
    return {settings.name, has_last_resort,
            std::make_shared<durable_queue>(*store_, settings.name, settings.options, std::move(around))};
}

courier queue_keeper::courier_for(const std::string& name, bool last_resort) {
    return [this, name, last_resort](std::shared_ptr<const message> content, std::function<void(delivery)> done) {
        worker& carrier = *workers_[turn_++ % workers_.size()];
        carrier.loop.post(
            [&carrier, what = parcel::order{name, last_resort, std::move(content), std::move(done)}]() mutable {
                parcel::send(carrier, std::move(what));
            });
    };
}

bool queue_keeper::stop(instant deadline) {
    bool finished = true;
    for (const entry& each : current_) {
        finished &= each.stored->stop(std::max(deadline - steady_time().now(), duration{}));
    }
    return finished;
}

}  // namespace seawall::sidecar
