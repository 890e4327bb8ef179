#include "policy/balancer.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <string_view>
#include <utility>

#include "core/notify.hpp"

namespace seawall::detail {

void balancer::reconfigure(const pipeline_options& options, instant now) {
    const std::scoped_lock lock{mutex_};
    const bool new_rule = std::exchange(eject_, options.eject) != options.eject;
    balance_ = options.balance;
    slow_start_ = options.slow_start;
    if (new_rule) end_ejections();
    if (listed_elsewhere_) return;
    std::vector<listed_endpoint> listed;
    listed.reserve(options.endpoints.size());
    for (const std::string& address : options.endpoints) listed.push_back({address});
    relist(listed, now);
    empty_ = endpoints_.empty();
}

void balancer::set_endpoints(const std::vector<listed_endpoint>& listed, instant now) {
    const std::scoped_lock lock{mutex_};
    listed_elsewhere_ = true;
    relist(listed, now);
    empty_ = false;
}

void balancer::relist(const std::vector<listed_endpoint>& listed, instant now) {
    std::map<std::string_view, std::shared_ptr<endpoint>> records;
    for (const listed_endpoint& each : listed) records[each.address];
    std::uint64_t taken = 0;
    for (const auto& each : endpoints_) {
        const auto stays = records.find(each->address);
        if (stays == records.end()) continue;
        stays->second = each;
        taken |= each->bit;
    }
    // Those that are there from the beginning were running before us.
    const instant warm_from = std::exchange(ever_listed_, true) ? now : instant::min();
    std::vector<std::shared_ptr<endpoint>> next;
    for (const auto& [address, healthy] : listed) {
        auto record = records.extract(address);
        if (record.empty()) continue;
        std::shared_ptr<endpoint>& each = record.mapped();
        if (!each) {
            // Past 64 endpoints they share bits, which can only make one look tried.
            const std::size_t free = taken == UINT64_MAX ? next.size() % 64 : std::countr_one(taken);
            each = std::make_shared<endpoint>(endpoint{address, std::uint64_t{1} << free});
            taken |= each->bit;
        }
        if (!std::exchange(each->healthy, healthy)) each->warming_since = warm_from;
        next.push_back(std::move(each));
    }
    endpoints_ = std::move(next);
    // With fewer endpoints to count on, the ejections made so far might leave nothing to call.
    if (!within_cap(ejected(now))) end_ejections();
}

void balancer::end_ejections() {
    for (const auto& each : endpoints_) each->ejected_until.reset();
}

balancer::choice balancer::pick(std::uint64_t tried, bool insist, instant now) {
    std::vector<std::shared_ptr<endpoint>> returned;
    choice chosen;
    {
        const std::scoped_lock lock{mutex_};
        for (const auto& each : endpoints_) {
            if (!each->ejected_until || now < *each->ejected_until) continue;
            each->ejected_until.reset();
            each->restored = each->warming_since = now;
            returned.push_back(each);
        }
        std::optional<std::size_t> index;
        if (slow_start_ > duration::zero()) {
            grant_turns(now);
            index = best_outside(tried, true);
        }
        if (!index) index = best_outside(tried, false);
        if (!index && !insist) index = best_outside(0, false);
        if (index) {
            chosen = {endpoints_[*index], *index};
            cursor_ = tried == 0 ? *index + 1 : cursor_;
            chosen.target->turns = std::max(chosen.target->turns - 1, 0.0);
            ++chosen.target->in_flight;
            ++chosen.target->attempts;
        }
    }
    for (const auto& each : returned) {
        notify(on_event_, {.kind = event_kind::endpoint_restored, .at = now, .endpoint = each->address});
    }
    return chosen;
}

// A tenth at least, so that it does warm up.
double balancer::warmth_of(const endpoint& target, instant now) const {
    if (slow_start_ == duration::zero() || target.warming_since <= now - slow_start_) return 1;
    return std::max(0.1, std::chrono::duration<double>{now - target.warming_since} / slow_start_);
}

// Weights are measured against this, so that endpoints which start together share alike.
double balancer::most_warmth(instant now) const {
    double most = 0;
    for (const auto& each : endpoints_) {
        if (each->is_usable() && !each->ejected_until) most = std::max(most, warmth_of(*each, now));
    }
    return most > 0 ? most : 1;
}

// One that is warming up earns a part of its fair share of turns, and is passed over until it has a whole one.
void balancer::grant_turns(instant now) {
    const auto rivals = static_cast<double>(balance_ == balance::failover ? 1 : std::max<std::ptrdiff_t>(usable(), 1));
    const double most = most_warmth(now);
    for (const auto& each : endpoints_) {
        const double weight = warmth_of(*each, now) / most;
        each->turns = weight < 1 ? std::min(each->turns + weight / rivals, 2.0) : 1;
    }
}

// The search starts after the last first choice, so equally loaded endpoints take turns.
std::optional<std::size_t> balancer::best_outside(std::uint64_t tried, bool needs_turn) {
    const std::size_t count = endpoints_.size();
    const std::size_t first = balance_ == balance::failover ? 0 : cursor_;
    std::optional<std::size_t> best;
    for (std::size_t offset = 0; offset < count; ++offset) {
        const std::size_t index = (first + offset) % count;
        const endpoint& candidate = *endpoints_[index];
        if (!candidate.is_usable() || candidate.ejected_until || (tried & candidate.bit)) continue;
        if (needs_turn && candidate.turns < 1) continue;
        if (balance_ != balance::least_loaded) return index;
        if (!best || candidate.in_flight < endpoints_[*best]->in_flight) best = index;
    }
    return best;
}

void balancer::release(endpoint& target, const flight& attempt, instant now) {
    std::unique_lock lock{mutex_};
    --target.in_flight;
    if (attempt.scored == verdict::success) {
        target.last_success = now;
        target.failures_in_a_row = 0;
    }
    // One hung endpoint among healthy ones never looks hung to the pipeline as a whole.
    if (attempt.scored != verdict::failure && !attempt.hung(target.last_success)) return;
    ++target.failures;
    if (target.ejected_until || !target.is_usable() || attempt.started < target.restored) return;
    target.failures_in_a_row = std::min(target.failures_in_a_row + 1, eject_.failures);
    if (!should_eject(target, now)) return;

    target.ejected_until = now + eject_.out_for;
    const event ejected{.kind = event_kind::endpoint_ejected,
                        .at = now,
                        .delay = eject_.out_for,
                        .endpoint = target.address,
                        .count = std::exchange(target.failures_in_a_row, 0)};
    lock.unlock();
    notify(on_event_, ejected);
}

void balancer::release_unscored(endpoint& target) {
    const std::scoped_lock lock{mutex_};
    --target.in_flight;
}

bool balancer::drain(std::string_view address, bool drained, int needed) {
    const std::scoped_lock lock{mutex_};
    const auto found = std::ranges::find(endpoints_, address, &endpoint::address);
    if (found == endpoints_.end()) return false;
    endpoint& target = **found;
    if (target.drained == drained) return true;
    if (drained && target.healthy && usable() <= needed) return false;
    target.drained = drained;
    target.ejected_until.reset();
    const auto in_use = [](const auto& each) { return each->is_usable() && !each->ejected_until; };
    if (std::ranges::count_if(endpoints_, in_use) < needed) end_ejections();
    return true;
}

bool balancer::should_eject(const endpoint& target, instant now) const {
    if (eject_.enabled == off || target.failures_in_a_row < eject_.failures) return false;
    // The cap counts the endpoint that is about to go.
    return within_cap(ejected(now) + 1);
}

bool balancer::within_cap(std::ptrdiff_t out) const {
    return static_cast<double>(out) <= eject_.at_most * static_cast<double>(usable()) + 1e-9;
}

std::ptrdiff_t balancer::usable() const {
    return std::ranges::count_if(endpoints_, &endpoint::is_usable);
}

std::ptrdiff_t balancer::ejected(instant now) const {
    return std::ranges::count_if(endpoints_,
                                 [now](const auto& each) { return each->is_usable() && each->ejected_until > now; });
}

std::vector<endpoint_status> balancer::status(instant now) {
    const std::scoped_lock lock{mutex_};
    std::vector<endpoint_status> all;
    const double most = most_warmth(now);
    for (const auto& each : endpoints_) {
        all.push_back({each->address, each->in_flight, std::nullopt, each->attempts, each->failures, each->drained,
                       each->healthy, std::min(warmth_of(*each, now) / most, 1.0)});
        if (each->ejected_until > now) all.back().ejected_for = *each->ejected_until - now;
    }
    return all;
}

}  // namespace seawall::detail
