#include "policy/balancer.hpp"

#include <algorithm>
#include <bit>

#include "core/notify.hpp"

namespace seawall::detail {

void balancer::reconfigure(const pipeline_options& options) {
    const std::scoped_lock lock{mutex_};
    std::vector<std::shared_ptr<endpoint>> listed;
    std::uint64_t taken = 0;
    for (const auto& each : endpoints_) {
        if (std::ranges::count(options.endpoints, each->address) > 0) taken |= each->bit;
    }
    for (const std::string& address : options.endpoints) {
        const auto known = std::ranges::find(endpoints_, address, &endpoint::address);
        // Past 64 endpoints they share bits, which can only make one look tried.
        const std::size_t free = taken == UINT64_MAX ? listed.size() % 64 : std::countr_one(taken);
        listed.push_back(known != endpoints_.end()
                             ? *known
                             : std::make_shared<endpoint>(endpoint{address, std::uint64_t{1} << free}));
        taken |= listed.back()->bit;
    }
    // Under a shorter list or a lower cap, the ejections made so far might leave nothing to call.
    if (listed.size() < endpoints_.size() || options.eject != eject_) {
        for (const auto& each : listed) each->ejected_until.reset();
    }
    endpoints_ = std::move(listed);
    balance_ = options.balance;
    eject_ = options.eject;
    empty_ = endpoints_.empty();
}

balancer::choice balancer::pick(std::uint64_t tried, bool insist, instant now) {
    std::vector<std::shared_ptr<endpoint>> returned;
    choice chosen;
    {
        const std::scoped_lock lock{mutex_};
        for (const auto& each : endpoints_) {
            if (!each->ejected_until || now < *each->ejected_until) continue;
            each->ejected_until.reset();
            each->restored = now;
            returned.push_back(each);
        }
        std::optional<std::size_t> index = best_outside(tried);
        if (!index && !insist) index = best_outside(0);
        if (index) {
            chosen = {endpoints_[*index], *index};
            cursor_ = tried == 0 ? *index + 1 : cursor_;
            ++chosen.target->in_flight;
            ++chosen.target->attempts;
        }
    }
    for (const auto& each : returned) {
        notify(on_event_, {.kind = event_kind::endpoint_restored, .at = now, .endpoint = each->address});
    }
    return chosen;
}

// The search starts after the last first choice, so equally loaded endpoints take turns.
std::optional<std::size_t> balancer::best_outside(std::uint64_t tried) {
    const std::size_t count = endpoints_.size();
    const std::size_t first = balance_ == balance::failover ? 0 : cursor_;
    std::optional<std::size_t> best;
    for (std::size_t offset = 0; offset < count; ++offset) {
        const std::size_t index = (first + offset) % count;
        const endpoint& candidate = *endpoints_[index];
        if (candidate.ejected_until || candidate.drained || (tried & candidate.bit)) continue;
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
    if (target.ejected_until || target.drained || attempt.started < target.restored) return;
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
    if (drained && undrained() <= needed) return false;
    target.drained = drained;
    target.ejected_until.reset();
    const auto in_use = [](const auto& each) { return !each->drained && !each->ejected_until; };
    if (std::ranges::count_if(endpoints_, in_use) < needed) {
        for (const auto& each : endpoints_) each->ejected_until.reset();
    }
    return true;
}

std::ptrdiff_t balancer::undrained() const {
    return std::ranges::count(endpoints_, false, &endpoint::drained);
}

bool balancer::should_eject(const endpoint& target, instant now) const {
    if (eject_.enabled == off || target.failures_in_a_row < eject_.failures) return false;
    const auto out = std::ranges::count_if(endpoints_, [&](const auto& each) { return each->ejected_until > now; });
    // The cap counts the endpoint that is about to go.
    return static_cast<double>(out + 1) <= eject_.at_most * static_cast<double>(undrained()) + 1e-9;
}

std::vector<endpoint_status> balancer::status(instant now) {
    const std::scoped_lock lock{mutex_};
    std::vector<endpoint_status> all;
    for (const auto& each : endpoints_) {
        all.push_back({each->address, each->in_flight, std::nullopt, each->attempts, each->failures, each->drained});
        if (each->ejected_until > now) all.back().ejected_for = *each->ejected_until - now;
    }
    return all;
}

}  // namespace seawall::detail
