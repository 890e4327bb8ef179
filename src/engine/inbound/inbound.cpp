#include <algorithm>

#include <seawall/inbound.hpp>

#include "core/checker.hpp"
#include "core/entropy.hpp"
#include "core/notify.hpp"
#include "engine/inbound/entry.hpp"

namespace seawall {

std::optional<option_error> validate(const inbound_options& options) {
    detail::checker check;
    check.nested("bulkhead", validate(options.bulkhead));
    if (options.timeout) check.period("timeout", *options.timeout);
    check.that(options.limits.size() <= quota_request::max_charges, "limits", "must be 16 at most");
    for (const inbound_limit& limit : options.limits) {
        const std::string path = "limits." + limit.name;
        check.that(!limit.name.empty(), "limits", "must each have a name");
        check.that(std::ranges::count(options.limits, limit.name, &inbound_limit::name) == 1, path, "is named twice");
        if (limit.shared) {
            check.that(std::ranges::count(options.limits, limit.shared, &inbound_limit::shared) == 1, path,
                       "shares its limiter with another limit of this guard");
        } else {
            check.nested(path, validate(limit.options));
        }
    }
    return check.error;
}

namespace detail {

inbound_state::inbound_state(std::string given_name, const inbound_options& initial, environment around)
    : name{std::move(given_name)},
      clock{around.clock ? *around.clock : steady_time()},
      on_event{std::move(around.on_event)},
      secret{around.seed.value_or(fresh_seed()), around.seed.value_or(fresh_seed())},
      bulkhead{validated(initial).bulkhead} {
    reconfigure(initial);
}

void inbound_state::reconfigure(const inbound_options& fresh) {
    const std::scoped_lock one_at_a_time{reconfiguring_};
    bulkhead.reconfigure(validated(fresh).bulkhead);
    timeout = fresh.timeout.value_or(duration::max());

    const std::shared_ptr<const inbound_limits> before = current_limits();
    auto next = std::make_shared<inbound_limits>(inbound_limits{.all = fresh.limits, .store = fresh.store});
    for (inbound_limit& limit : next->all) {
        next->owned.push_back(!limit.shared);
        for (std::size_t i = 0; before && !limit.shared && i < before->all.size(); ++i) {
            if (!before->owned[i] || before->all[i].name != limit.name) continue;
            limit.shared = before->all[i].shared;
            limit.shared->reconfigure(limit.options, clock.now());
        }
        if (!limit.shared) limit.shared = std::make_shared<rate_limiter>(limit.options);
    }
    const std::scoped_lock lock{limits_mutex_};
    has_limits_ = !next->all.empty();
    limits_ = std::move(next);
}

std::shared_ptr<const inbound_limits> inbound_state::current_limits() {
    if (!has_limits_.load(std::memory_order_relaxed)) return nullptr;
    const std::scoped_lock lock{limits_mutex_};
    return limits_;
}

void inbound_state::emit(event happened) const {
    happened.source = name;
    if (on_event) notify(on_event, happened);
}

}  // namespace detail

inbound::inbound(std::string name, const inbound_options& options, environment around)
    : state_{std::make_shared<detail::inbound_state>(std::move(name), options, std::move(around))} {}

blocking_permit inbound::admit(const inbound_request& request) const {
    permit decided;
    if (const auto held = enter(request, decided)) decided = held->wait();
    return blocking_permit{std::move(decided)};
}

std::shared_ptr<detail::inbound_entry> inbound::enter(const inbound_request& request, permit& decided) const {
    return detail::inbound_entry::enter(state_, request, decided);
}

void inbound::hand_over(const std::shared_ptr<detail::inbound_entry>& held,
                        std::unique_ptr<detail::permit_receiver> receiver) {
    held->hand_over(std::move(receiver));
}

void inbound::reconfigure(const inbound_options& options) const {
    state_->reconfigure(options);
}

bool inbound::overloaded() const {
    const instant now = state_->clock.now();
    return state_->bulkhead.overloaded(now) || state_->outside.is_losing(now);
}

const std::string& inbound::name() const {
    return state_->name;
}

time_source& inbound::clock() const {
    return state_->clock;
}

inbound_status inbound::status() const {
    using state = detail::inbound_state;
    inbound_status seen{.bulkhead = state_->bulkhead.status(state_->clock.now()),
                        .admitted = state_->counts.sum(state::admitted),
                        .late = state_->counts.sum(state::late)};
    for (std::size_t why = 0; why < reason_count; ++why)
        seen.refused[why] = state_->counts.sum(state::first_refusal + why);
    if (const auto limits = state_->current_limits()) {
        seen.limits.reserve(limits->all.size());
        for (const inbound_limit& limit : limits->all) seen.limits.push_back({limit.name, limit.shared->status()});
    }
    return seen;
}

}  // namespace seawall
