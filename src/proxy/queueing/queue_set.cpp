#include "proxy/queueing/queue_set.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "fleet/service_identity.hpp"
#include "queue/redis/store.hpp"
#include "queue/sqlite/store.hpp"
#include "queue/state_folder.hpp"

namespace seawall::proxy {
namespace {

// A policy that has no queues may have the folder open for a moment, to see whether anything was left behind.
constexpr std::chrono::seconds folder_patience{2};

left_behind::store open_redis(const config::store_settings& shared, bool takes_queues,
                              std::function<std::string()> service) {
    redis_store_options options{.accept_loss = shared.accept_loss || !takes_queues,
                                .wait_for_replicas = shared.wait_for_replicas};
    options.timeout = std::max(options.timeout, shared.timeout);
    return std::make_shared<queue::store_thread>(
        queue::open_redis_store(fleet::store_address(shared), options, std::move(service)));
}

std::vector<queue::stored_queue> queues_in(queue::store_thread& store) {
    const auto now = std::chrono::floor<timestamp::duration>(std::chrono::system_clock::now());
    return store.ask([now](queue::message_store& kept) { return kept.queues(now); });
}

bool has_destinations(const config::policy& policy, const config::queue_settings& queue) {
    return config::find_named(policy.dependencies, queue.to)->destinations.has_value();
}

}  // namespace

bool queue_set::entry::suits(const config::policy& policy, const config::queue_settings& settings) const {
    return settings.quarantine.empty() != has_last_resort && has_destinations(policy, settings) == by_lane;
}

queue_set::~queue_set() {
    // Stopping also waits for the receipts that are still to be posted to a worker.
    stop({});
    for (const entry& each : retired_) each.stored->stop({});
}

std::vector<std::shared_ptr<durable_queue>> queue_set::adopt(const config::policy& policy, fleet::membership* service) {
    const bool has_queues = !policy.queues.empty();
    if (service != nullptr && (!store_ || (has_queues && !store_takes_queues_))) {
        store_ = open_redis(policy.store, has_queues, [service] { return service->id(); });
        store_takes_queues_ = has_queues;
    } else if (!store_ && (has_queues || !started_)) {
        store_ = has_queues ? open_folder(policy.state_dir, folder_patience) : open_if_it_holds_messages(policy);
    }
    // Replacing a queue waits for its store.
    for (const entry& old : current_) {
        const config::queue_settings* settings = config::find_named(policy.queues, old.name);
        if (settings == nullptr || old.suits(policy, *settings) || old.stored->status().available) continue;
        throw store_error{
            fmt::format("the `{}` of the queue {} cannot change while its store cannot be used",
                        has_destinations(policy, *settings) == old.by_lane ? "quarantine" : "destinations", old.name)};
    }
    if (service == nullptr && has_queues) claim_folder_queues(policy);
    close_removed_queues(policy);

    std::erase_if(retired_, [](const entry& each) { return each.stored.use_count() == 1; });
    std::erase_if(current_, [&](const entry& old) {
        const config::queue_settings* settings = config::find_named(policy.queues, old.name);
        if (settings != nullptr && old.suits(policy, *settings)) return false;
        old.stored->stop(policy.drain.timeout);
        retired_.push_back(old);
        return true;
    });

    std::vector<std::shared_ptr<durable_queue>> queues;
    for (const config::queue_settings& settings : policy.queues) {
        const entry* known = config::find_named(current_, settings.name);
        if (known != nullptr) known->stored->reconfigure(settings.options);
        queues.push_back(known != nullptr ? known->stored : current_.emplace_back(open(policy, settings)).stored);
    }
    left_.adopt(policy, store_);
    if (!std::exchange(started_, true)) look_in_earlier_stores(policy, service);
    shared_folder_.reset();
    return queues;
}

left_behind::store queue_set::open_folder(const std::string& folder, duration patience) {
    auto opened = std::make_shared<queue::store_thread>(queue::open_sqlite_store(folder, patience, shared_folder_));
    folder_ = opened;
    return opened;
}

std::optional<int> queue_set::share_folder() {
    const left_behind::store open = folder_.lock();
    return open ? open->ask([](queue::message_store& kept) { return kept.share(); }) : std::nullopt;
}

// A request that began under an earlier policy still holds its queue, so the queue is closed before it is found empty.
void queue_set::close_removed_queues(const config::policy& policy) {
    const auto is_removed = [&](const entry& old) { return config::find_named(policy.queues, old.name) == nullptr; };
    const auto require_empty = [&] {
        for (const entry& old : current_) {
            if (!is_removed(old) || old.stored->list(message_state::waiting, 1).empty()) continue;
            throw store_error{fmt::format("the queue {} cannot be removed while messages wait in it: it has {}",
                                          old.name, std::max<std::int64_t>(1, old.stored->status().waiting))};
        }
    };
    const auto set_accepting = [&](bool accepting) {
        for (const std::vector<entry>* each : {&current_, &retired_}) {
            for (const entry& old : *each) {
                if (is_removed(old) && config::find_named(current_, old.name) != nullptr)
                    old.stored->set_accepting(accepting);
            }
        }
    };
    // The first look spares callers a refusal when the reload is bound to fail.
    require_empty();
    set_accepting(false);
    try {
        require_empty();
    } catch (const store_error&) {
        set_accepting(true);
        throw;
    }
}

void queue_set::claim_folder_queues(const config::policy& policy) {
    const auto is_new = [&](const config::queue_settings& each) {
        return config::find_named(current_, each.name) == nullptr;
    };
    std::vector<queue::stored_queue> stored;
    if (std::ranges::any_of(policy.queues, is_new)) stored = queues_in(*store_);
    for (const queue::stored_queue& each : stored) {
        if (config::find_named(policy.queues, each.name) == nullptr) continue;
        if (const std::string file = fleet::other_owner(policy, each.name, each.owner); !file.empty()) {
            throw store_error{
                fmt::format("the queue {} in {} holds messages from {}, which sends them elsewhere. If that is another "
                            "service, give "
                            "this one a `state_dir` of its own. If it is the same, give this one its name: `service: "
                            "{{name: NAME}}`, "
                            "which is by default that file's, without its extension",
                            each.name, policy.state_dir, file)};
        }
    }
    for (const config::queue_settings& each : policy.queues) {
        // A full disk must not keep the queue from starting, and so from draining.
        queue::fault_of([&] {
            store_->ask([name = each.name, note = fleet::owner_note(policy, each)](queue::message_store& kept) {
                kept.set_owner(name, note);
            });
        });
    }
}

// Other policies in the same folder may need it, so it is not kept open for nothing.
left_behind::store queue_set::open_if_it_holds_messages(const config::policy& policy) {
    if (!queue::state_folder::exists(policy.state_dir)) return nullptr;
    try {
        left_behind::store opened = open_folder(policy.state_dir, {});
        const auto is_ours = [&](const queue::stored_queue& each) {
            return fleet::other_owner(policy, each.name, each.owner).empty();
        };
        if (std::ranges::any_of(queues_in(*opened), is_ours)) return opened;
    } catch (const queue::folder_in_use&) {
        // Whoever has it looks after its messages.
    } catch (const store_error& fault) {
        events_.record({.severity = telemetry::severity::warning,
                        .kind = "state_unreadable",
                        .subject = "state_dir",
                        .text = std::string{"cannot see whether messages were left behind: "} + fault.what(),
                        .alert = true});
    }
    return nullptr;
}

void queue_set::look_in_earlier_stores(const config::policy& policy, fleet::membership* service) {
    if (service == nullptr) return left_.start([] {});
    if (auto folder = open_if_it_holds_messages(policy)) left_.add_earlier_store("state_dir", std::move(folder));
    // They are known only once Redis has answered.
    left_.start([this, service, shared = policy.store, added = std::size_t{0}]() mutable {
        const std::vector<std::string> ids = service->earlier_ids();
        queue::fault_of([&] {
            for (; added < ids.size(); ++added) {
                left_.add_earlier_store(ids[added], open_redis(shared, false, [id = ids[added]] { return id; }));
            }
        });
    });
}

queue_set::entry queue_set::open(const config::policy& policy, const config::queue_settings& settings) {
    const bool by_lane = has_destinations(policy, settings);
    const bool has_last_resort = !settings.quarantine.empty();
    queue_environment around{.deliver = courier_for(settings.name, false),
                             .last_resort = has_last_resort ? courier_for(settings.name, true) : courier{},
                             .on_event = on_event_,
                             .by_lane = by_lane};
    return {settings.name, has_last_resort, by_lane,
            std::make_shared<durable_queue>(queue_store{store_}, settings.name, settings.options, std::move(around))};
}

courier queue_set::courier_for(const std::string& name, bool last_resort) {
    return [this, name, last_resort](std::shared_ptr<const message> content, std::function<void(delivery)> done) {
        send_({name, last_resort, std::move(content), std::move(done)});
    };
}

bool queue_set::stop(instant deadline) {
    bool finished = true;
    for (const entry& each : current_) {
        finished &= each.stored->stop(std::max(deadline - steady_time().now(), duration{}));
    }
    return finished;
}

}  // namespace seawall::proxy
