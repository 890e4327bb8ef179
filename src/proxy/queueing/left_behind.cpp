#include "proxy/queueing/left_behind.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <fmt/core.h>

#include "fleet/service_identity.hpp"
#include "queue/move.hpp"
#include "toolkit/ticker.hpp"

namespace seawall::proxy {
namespace {

constexpr std::chrono::milliseconds between_looks{500};
// After an outage of Redis, the sidecars that do have a queue need a moment to say so again.
constexpr int looks_before_alert = 3;

}  // namespace

void left_behind::adopt(const config::policy& policy, store in_use) {
    const std::scoped_lock lock{one_look_};
    policy_ = policy;
    in_use_ = std::move(in_use);
    look();
}

void left_behind::add_earlier_store(const std::string& label, store earlier) {
    const std::scoped_lock lock{one_look_};
    earlier_[label] = std::move(earlier);
    look();
}

void left_behind::start(std::function<void()> before) {
    ticker_ =
        detail::start_ticking(between_looks, steady_time(), [this, before = std::move(before)](const std::stop_token&) {
            before();
            const std::scoped_lock lock{one_look_};
            look();
        });
}

std::vector<left_queue> left_behind::current() const {
    const std::scoped_lock lock{mutex_};
    std::vector<left_queue> all;
    all.reserve(entries_.size());
    for (const auto& [name, each] : entries_) all.push_back(each.shown);
    return all;
}

std::int64_t left_behind::move(const std::string& from, const std::string& to) {
    const std::scoped_lock turn{one_move_};
    std::unique_lock lock{one_look_};
    const auto found = entries_.find(from);
    if (found == entries_.end() || config::find_named(policy_.queues, to) == nullptr) {
        throw store_error{"the queues have just changed, so nothing was moved"};
    }
    const entry source = found->second;
    const store target = in_use_;
    lock.unlock();
    const std::int64_t moved = queue::move_messages({*source.home, source.stored_name}, {*target, to});
    lock.lock();
    look();
    return moved;
}

void left_behind::look() {
    entries found;
    if (in_use_) look_in("", in_use_, found);
    std::erase_if(earlier_, [&](const auto& each) { return !look_in('@' + each.first, each.second, found); });
    tell_of_changes(found);
    const std::scoped_lock lock{mutex_};
    entries_.swap(found);  // the old ones are stopped outside the lock
}

// False if it has nothing of ours.
bool left_behind::look_in(const std::string& label, const store& home, entries& found) const {
    const auto is_in_policy = [&](const std::string& name) {
        return label.empty() && config::find_named(policy_.queues, name) != nullptr;
    };
    std::vector<queue::stored_queue> stored;
    const auto now = std::chrono::floor<timestamp::duration>(std::chrono::system_clock::now());
    if (queue::fault_of([&] { stored = home->ask([now](queue::message_store& kept) { return kept.queues(now); }); })) {
        for (const auto& [name, each] : entries_) {
            if (each.home == home && !is_in_policy(name))
                found.emplace(name, each).first->second.shown.status.available = false;
        }
        return true;
    }
    const std::size_t before = found.size();
    for (const queue::stored_queue& each : stored) {
        if (is_in_policy(each.name) || !fleet::other_owner(policy_, each.name, each.owner).empty()) continue;
        // Every service sees those.
        if (!label.empty() && each.name.ends_with(queue::unadopted_suffix)) continue;
        const std::string name = each.name + label;
        const auto known = entries_.find(name);
        entry& kept = found[name] = known != entries_.end() ? known->second : entry{};
        if (kept.home != home) {
            kept.home = home;
            kept.stored_name = each.name;
            kept.shown.name = name;
            kept.shown.stored = std::make_shared<durable_queue>(queue_store{home}, each.name, queue_options{},
                                                                queue_environment{.inspect_only = true});
        }
        kept.shown.status = each.status;
        kept.shown.served = each.served;
    }
    return found.size() > before;
}

void left_behind::tell_of_changes(entries& found) const {
    for (auto& [name, each] : found) {
        const queue_status& status = each.shown.status;
        const int before = each.looks_unserved;
        each.looks_unserved = each.shown.served ? 0 : std::min(before + 1, looks_before_alert);
        if (before == looks_before_alert || each.looks_unserved < looks_before_alert) continue;
        events_.record({.severity = telemetry::severity::critical,
                        .kind = "queue_left_behind",
                        .subject = name,
                        .text = fmt::format(
                            "{0}: not in the policy, and nothing delivers its messages ({1} waiting, {2} quarantined); "
                            "`seawall queue move {0} QUEUE` moves them",
                            telemetry::printable(name, 256), status.waiting, status.quarantined),
                        .alert = true});
    }
    for (const auto& [name, each] : entries_) {
        const auto now = found.find(name);
        if (each.looks_unserved < looks_before_alert || (now != found.end() && !now->second.shown.served)) continue;
        events_.record({.kind = "queue_recovered",
                        .subject = name,
                        .text = telemetry::printable(name, 256) + ": no message is left behind any more",
                        .alert = true});
    }
}

}  // namespace seawall::proxy
