#include "registry/live_limits.hpp"

#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include <seawall/wait.hpp>

#include "config/parse/text.hpp"
#include "engine/inbound/observed_charge.hpp"
#include "engine/sleeper.hpp"
#include "registry/limit_keys.hpp"

namespace seawall::detail {
namespace {

struct obstacle {
    std::string_view key;
    std::string_view cause;
};

bool is_in_a_header(const config::request_key& value) {
    return value.from == config::request_key::source::header;
}

// What the limit asks for that would not happen here.
std::optional<obstacle> obstacle_in(const config::limit& limit, bool by_guard) {
    using source = config::request_key::source;
    if (limit.applies_to != config::audience::all) return obstacle{"applies_to", "only the sidecar verifies tokens"};
    if (!limit.overflow.empty()) return obstacle{"overflow", "only the sidecar can queue a request"};
    if (limit.respond) return obstacle{"respond", "a program writes its own refusals"};
    if (!limit.challenge.empty()) return obstacle{"challenge", "a program writes its own refusals"};
    if (limit.alert) return obstacle{"alert", "only the sidecar sends this file's `alerts`"};
    for (const auto& [key, condition] : {std::pair{"when", &limit.when}, std::pair{"unless", &limit.unless}}) {
        if (*condition && !by_guard) return obstacle{key, "`acquire` has no request to test; use an inbound guard"};
        if (*condition && (*condition)->value && !is_in_a_header(*(*condition)->value))
            return obstacle{key, "an inbound guard can test only a header"};
    }
    if (by_guard && limit.key.from != source::global && limit.key.from != source::ip && !is_in_a_header(limit.key))
        return obstacle{"key", "an inbound guard can read only `ip` and a header; pass this value to `acquire`"};
    return std::nullopt;
}

}  // namespace

const live_limit* live_limits::edition::find(std::string_view name) const {
    for (const live_limit& each : limits) {
        if (each.settings.name == name) return &each;
    }
    return nullptr;
}

const live_limit& live_limits::edition::at(std::string_view name) const {
    if (const live_limit* found = find(name)) return *found;
    throw std::out_of_range{fmt::format("{} has no limit named {}", source, config::quote(name))};
}

live_limits::edition live_limits::read(const config::policy& next, const std::string& source) const {
    edition made{
        .source = source, .trusted_proxies = next.trusted_proxies, .lacks_store = !settled_ && !next.store.url.empty()};
    made.limits.reserve(next.limits.size());
    for (const config::limit& each : next.limits) made.limits.push_back({each, nullptr});
    return made;
}

void live_limits::require_usable(const edition& in, const config::limit& limit, bool by_guard) {
    if (in.lacks_store) {
        throw std::runtime_error{fmt::format(
            "{}: limits.{}: the file has a `store`, but this process would count alone; link seawall::redis and set "
            "registry_options::store to seawall::redis_store(), or set registry_options::ignore_store",
            in.source, limit.name)};
    }
    if (const auto found = obstacle_in(limit, by_guard)) {
        throw std::runtime_error{fmt::format("{}: limits.{}.{}: this cannot apply in the library: {}", in.source,
                                             limit.name, found->key, found->cause)};
    }
}

std::vector<const live_limit*> live_limits::choose(const edition& in, std::string_view name, const selection& limits) {
    std::vector<const live_limit*> chosen;
    if (limits) {
        for (const std::string& each : *limits) chosen.push_back(&in.at(each));
    } else {
        for (const live_limit& each : in.limits) chosen.push_back(&each);
    }
    if (chosen.size() > quota_request::max_charges) {
        throw std::runtime_error{fmt::format("{}: the guard {} would have {} limits, and can have {}; name its own",
                                             in.source, config::quote(name), chosen.size(),
                                             quota_request::max_charges)};
    }
    for (const live_limit* each : chosen) require_usable(in, each->settings, true);
    return chosen;
}

inbound_options live_limits::options_for(const edition& in, std::string_view name, const selection& limits,
                                         inbound_options options) {
    for (const live_limit* each : choose(in, name, limits)) {
        options.limits.push_back({.name = each->settings.name,
                                  .options = each->settings.options,
                                  .key = key_reader(each->settings, in.trusted_proxies, options.limits.size()),
                                  .observe = each->settings.observe,
                                  .shared = each->limiter});
    }
    options.store = in.store;
    return options;
}

void live_limits::check(const config::policy& next, const std::string& source) const {
    const edition tried = read(next, source);
    try {
        for (const auto& [name, each] : guards_) (void)choose(tried, name, each.limits);
        for (const std::string& name : acquired_) require_usable(tried, tried.at(name).settings, false);
    } catch (const std::out_of_range& missing) {
        throw std::runtime_error{fmt::format("{}, which this program uses", missing.what())};
    }
}

void live_limits::adopt(const config::policy& next, const std::string& source, store_session* store) {
    const auto made = std::make_shared<edition>(read(next, source));
    for (live_limit& each : made->limits) {
        const live_limit* old = current_->find(each.settings.name);
        if (old) old->limiter->reconfigure(each.settings.options, clock().now());
        each.limiter = old ? old->limiter : std::make_shared<rate_limiter>(each.settings.options);
    }
    if (store) made->store = store->share_limits(made->limits);
    {
        const std::scoped_lock lock{mutex_};
        current_ = made;
    }
    for (const auto& [name, each] : guards_)
        each.handle.reconfigure(options_for(*made, name, each.limits, each.options));
}

inbound live_limits::add_guard(std::string_view name, const selection& limits, const inbound_options& options) {
    if (!options.limits.empty()) throw invalid_options{{"limits", "of a registry's guard come from its file"}};
    if (options.store) throw invalid_options{{"store", "of a registry's guard comes from its file"}};
    if (guards_.contains(name)) {
        throw std::invalid_argument{
            fmt::format("the guard {} is already made; ask for it by its name alone", config::quote(name))};
    }
    inbound made{std::string{name}, options_for(*current_, name, limits, options), around_};
    const std::scoped_lock lock{mutex_};
    guards_.emplace(name, guard{made, limits, options});
    return made;
}

void live_limits::begin_acquiring(std::string_view limit) {
    require_usable(*current_, current_->at(limit).settings, false);
    const std::scoped_lock lock{mutex_};
    acquired_.emplace(limit);
}

std::optional<inbound> live_limits::find_guard(std::string_view name) const {
    const std::scoped_lock lock{mutex_};
    const auto found = guards_.find(name);
    return found == guards_.end() ? std::nullopt : std::optional{found->second.handle};
}

bool live_limits::is_acquired(std::string_view limit) const {
    const std::scoped_lock lock{mutex_};
    return acquired_.contains(limit);
}

std::shared_ptr<const live_limits::edition> live_limits::current() const {
    const std::scoped_lock lock{mutex_};
    return current_;
}

quota live_limits::acquire(std::string_view limit, std::string_view key, std::int64_t cost,
                           const call_options& call) const {
    const std::shared_ptr<const edition> in = current();
    const live_limit& found = in->at(limit);
    std::string storage;
    const charge owed{found.limiter.get(), key_for(found.settings.key, key, storage), cost};
    if (found.settings.observe) {
        observe_charge(owed, {found.limiter, in->store, found.settings.options.queue > 0}, clock(), call.deadline);
        return {.admitted = true};
    }
    if (!in->store) return wait_for_quota({&owed, 1}, call, clock());
    sleeper thread{clock(), call.stop};
    const auto asked = in->store->ask({&owed, 1}, clock().now(), thread, call.deadline);
    return thread.await_quota(*asked);
}

void live_limits::show(board_entries& into) const {
    const std::scoped_lock lock{mutex_};
    for (const live_limit& each : current_->limits) into.limits.try_emplace(each.settings.name, each.limiter);
    for (const auto& [name, each] : guards_) into.doors.try_emplace(name, each.handle);
}

limiter_status live_limits::status(std::string_view limit) const {
    return current()->at(limit).limiter->status();
}

}  // namespace seawall::detail
