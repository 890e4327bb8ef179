#include "proxy/plan/plan.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/entropy.hpp"
#include "proxy/cache/header_watch.hpp"
#include "proxy/cache/shared_answers.hpp"
#include "proxy/cache/stored_route.hpp"
#include "proxy/plan/answer_source.hpp"
#include "supervisor/poison_tracker.hpp"

namespace seawall::proxy {
namespace {

template <class Part>
const Part* named(const std::vector<Part>& parts, std::string_view name) {
    const auto found = std::ranges::find_if(parts, [name](const Part& part) { return part.settings.name == name; });
    return found == parts.end() ? nullptr : &*found;
}

void set_up_sharing(live_route& added, const live_route* old) {
    static std::atomic<std::uint64_t> last_source_id = 0;
    const config::route& settings = added.settings;
    const bool same = old && old->to.versions == added.to.versions &&
                      answer_source(old->settings, old->to.settings) == answer_source(settings, added.to.settings);
    added.source_id = same ? old->source_id : ++last_source_id;
    if (settings.cache || settings.collapse) {
        added.shared = same && old->shared && old->settings.cache == settings.cache
                           ? old->shared
                           : std::make_shared<shared_answers>(settings.cache ? settings.cache->max_bytes : 0);
    }
    if (added.shared || added.wired.keeps_stale) added.headers = std::make_shared<header_watch>();
}

std::shared_ptr<route::canary> canary_for(const config::route& settings, const live_route* old, const plan* previous) {
    if (old && old->canary && old->canary->is_for(settings)) {
        old->canary->reconfigure(settings);
        return old->canary;
    }
    auto made = std::make_shared<route::canary>(settings);
    if (previous == nullptr) return made;
    // A route's name may be made of what it matches, and editing that must not undo a rollback.
    for (const live_route& each : previous->routes) {
        if (each.canary && each.canary->is_for(settings) && each.canary->state().rolled_back)
            made->restore(each.canary->state());
    }
    return made;
}

// A canary's side keeps its answers in memory only, so that none outlasts its rollback.
void keep_answers_in_store(live_route& added, fleet::answer_link& link) {
    const config::route& settings = added.settings;
    if (!settings.keep_in_store || (!settings.cache && !added.wired.keeps_stale)) return;
    added.stored = std::make_shared<stored_route>(link, settings, answer_source(settings, added.to.settings));
    added.to.versions->tell_of_writes([&link](const route::request& write) { outdate_in_store(link, write); });
}

}  // namespace

const endpoint* dependency::find_endpoint(std::string_view url, std::size_t likely_index) const {
    const auto has_url = [url](const endpoint& candidate) { return candidate.settings.url == url; };
    if (likely_index < endpoints.size() && has_url(endpoints[likely_index])) return &endpoints[likely_index];
    const auto found = std::ranges::find_if(endpoints, has_url);
    return found == endpoints.end() ? nullptr : &*found;
}

plan::plan(config::policy loaded, const plan_environment& options, std::size_t workers, const plan* previous,
           const std::vector<std::shared_ptr<durable_queue>>& stored,
           std::shared_ptr<const certificate_set> certificates)
    : policy{std::move(loaded)},
      tls{std::move(certificates)},
      routers(policy.listeners.size()),
      proxy_routers(routers.size()) {
    pressure = previous ? previous->pressure : std::make_shared<pressure_guard>();
    pressure->reconfigure(policy.pressure);
    shapes = previous ? previous->shapes : std::make_shared<route::path_shapes>(detail::fresh_seed());
    bulkheads = config::make_bulkheads(policy, previous ? previous->bulkheads : bulkheads);
    for (const config::limit& settings : policy.limits) {
        const limit* old = previous ? named(previous->limits, settings.name) : nullptr;
        if (old) old->limiter->reconfigure(settings.options, std::chrono::steady_clock::now());
        limits.push_back({settings, old ? old->limiter : std::make_shared<rate_limiter>(settings.options)});
    }
    for (const config::dependency& settings : policy.dependencies) {
        add_dependency(settings, options, previous ? named(previous->dependencies, settings.name) : nullptr);
    }
    for (const config::queue_settings& settings : policy.queues) {
        queues.push_back({settings, stored[queues.size()], *named(dependencies, settings.to),
                          route::kind_namer{settings, *shapes}, named(dependencies, settings.quarantine)});
    }
    for (const config::route& settings : policy.routes) share_url_versions(settings);
    for (const config::route& settings : policy.routes) add_route(settings, workers, previous);
    if (options.answers != nullptr && policy.store.cache) {
        for (live_route& each : routes) keep_answers_in_store(each, *options.answers);
    }
    keep_records(previous, workers);
}

void plan::purge_answers() const {
    for (const dependency& each : dependencies) each.versions->outdate_all();
    for (const live_route& each : routes) {
        if (each.shared) each.shared->clear();
        if (each.canary_side && each.canary_side->shared) each.canary_side->shared->clear();
    }
}

void plan::keep_records(const plan* previous, std::size_t workers) {
    for (dependency& each : dependencies) {
        const dependency* old = previous ? named(previous->dependencies, each.settings.name) : nullptr;
        each.tallies = old ? old->tallies : std::make_shared<tally_per_worker>(workers);
    }
    const auto shows_keys = [](const limit& which) {
        using enum limited_keys::shown_as;
        if (which.settings.key.from == config::request_key::source::ip) return address;
        return which.settings.show_keys ? text : fingerprint;
    };
    for (limit& each : limits) {
        const limit* old = previous ? named(previous->limits, each.settings.name) : nullptr;
        // Whom it would have refused must not pass for whom it did.
        if (old && old->settings.observe != each.settings.observe) old = nullptr;
        each.most_limited = old && shows_keys(*old) == shows_keys(each)
                                ? old->most_limited
                                : std::make_shared<limited_keys>(shows_keys(each));
    }
}

const message_queue* plan::find_queue(std::string_view name) const {
    return named(queues, name);
}

void plan::add_dependency(const config::dependency& settings, const plan_environment& options, const dependency* old) {
    const pipeline_options guards = config::options_for(settings, bulkheads);
    if (old) old->guards.reconfigure(guards);

    dependency added{{old ? old->guards : pipeline{settings.name, guards, {.on_event = options.on_event}},
                      old ? old->open_streams : std::make_shared<std::atomic<int>>()},
                     settings};
    added.tls = tls->of_dependency(settings.name);
    added.registry_tls = tls->of_dependency(settings.name + "/registry");
    added.optional_work = old ? old->optional_work : std::make_shared<brownout>();
    added.versions = old ? old->versions : std::make_shared<url_versions>();
    if (settings.destinations) {
        added.hosts = old && old->hosts ? old->hosts : std::make_shared<host_table>(added.guards, options.names);
        added.hosts->follow_reload();
    }
    if (old) added.listed = old->listed;
    if (old) added.streams = old->streams;
    if (!added.listed && (settings.health || settings.is_dynamic()))
        added.listed = std::make_shared<upkeep::directory>();
    if (settings.run) added.on_replicas = added.listed->plans_with_replicas.take();
    if (!settings.quarantine.to.empty()) {
        added.suspects = old && old->suspects ? old->suspects : std::make_shared<supervisor::poison_tracker>();
        added.suspects->reconfigure(settings.quarantine);
    }
    for (const config::endpoint& where : settings.endpoints) {
        // A name keeps its last good answer across a reload.
        const endpoint* known = old ? old->find_endpoint(where.url, added.endpoints.size()) : nullptr;
        added.endpoints.push_back(
            {where,
             known ? known->host : io::host{where.address.host, options.names, std::chrono::steady_clock::now()}});
    }
    dependencies.push_back(std::move(added));
}

// Both versions serve the same data, so a write through either outdates what is stored from both.
void plan::share_url_versions(const config::route& settings) {
    if (!settings.canary) return;
    const auto kept = named(dependencies, settings.to)->versions;
    const auto dropped = named(dependencies, settings.canary->to)->versions;
    for (dependency& each : dependencies) {
        if (each.versions == dropped) each.versions = kept;
    }
}

const dependency& plan::dependency_of(const config::route& settings) {
    if (!settings.respond) return *named(dependencies, settings.to);
    if (!no_dependency_) {
        no_dependency_.emplace(dependency{{pipeline{"none", pipeline_options{}}, std::make_shared<std::atomic<int>>()},
                                          route::wiring::no_dependency()});
    }
    return *no_dependency_;
}

live_route plan::make_route(const config::route& settings, std::size_t workers, const live_route* old) {
    live_route added{{settings, {policy, settings}},
                     dependency_of(settings),
                     old ? old->tallies : std::make_shared<tally_per_worker>(workers),
                     route::kind_namer{settings, policy, *shapes}};
    added.waits = old ? old->waits : std::make_shared<usual_waits>();
    if (settings.retry) {
        // A reload must not refill the budget.
        const bool same = old && old->settings.retry == settings.retry;
        added.retry = same ? old->retry : std::make_shared<retry_rule>(*settings.retry);
    }
    for (const std::size_t index : added.wired.limits) added.limits.push_back(&limits[index]);
    for (const std::string& name : settings.observed_limits) added.observed_limits.push_back(named(limits, name));
    set_up_sharing(added, old);
    return added;
}

void plan::add_route(const config::route& settings, std::size_t workers, const plan* previous) {
    const live_route* old = previous ? named(previous->routes, settings.name) : nullptr;
    live_route added = make_route(settings, workers, old);
    if (settings.canary) {
        added.canary = canary_for(settings, old, previous);
        live_route other = make_route(*added.wired.canary_settings, workers, old ? old->canary_side.get() : nullptr);
        other.tallies = added.tallies;
        other.waits = added.waits;
        added.canary_side = std::make_shared<const live_route>(std::move(other));
    }
    const std::size_t entrance = route::position_of(policy.listeners, settings.listener);
    routers[entrance].add(settings, routes.size());
    if (added.to.hosts) proxy_routers[entrance].add(settings, routes.size());
    routes.push_back(std::move(added));
}

}  // namespace seawall::proxy
