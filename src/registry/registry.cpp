#include <map>
#include <mutex>
#include <stdexcept>

#include <fmt/core.h>

#include <seawall/registry.hpp>

#include "config/keys/load.hpp"
#include "config/model/guards.hpp"
#include "core/lru_map.hpp"
#include "engine/watch_board.hpp"
#include "registry/live_limits.hpp"
#include "registry/store_driver.hpp"

namespace seawall {
namespace {

// Absolute, so that a reload finds the same file after a change of directory.
std::filesystem::path path_of_policy(const std::filesystem::path& given) {
    const std::string& text = given.native();
    const bool looks_like_yaml = text.find_first_of("\n{") != std::string::npos || text.find(": ") != std::string::npos;
    std::error_code unreadable;
    // The message leaves the text out, since it may hold secrets.
    if (looks_like_yaml && !std::filesystem::exists(given, unreadable)) {
        throw std::runtime_error{
            "there is no file at this path, which looks like a policy's text; "
            "pass text as seawall::policy_text{text}"};
    }
    return std::filesystem::absolute(given);
}

}  // namespace

struct registry::state {
    struct keyed {
        // Every handle that is given out shares one lease, which expires with the last of them.
        pipeline lend(instant now) {
            last_used = now;
            std::shared_ptr<pipeline> held = lease.lock();
            if (!held) lease = held = std::make_shared<pipeline>(guards);
            pipeline handle = guards;
            handle.state_ = {held, guards.state_.get()};
            return handle;
        }

        // Dropping a pipeline that someone holds would give its key two, and dropping an open breaker would close it.
        [[nodiscard]] bool must_stay(instant now) const {
            return !lease.expired() || guards.breaker().peek(now).has_value() || guards.breaker().status(now).forced;
        }

        pipeline guards;
        instant last_used{};
        std::weak_ptr<pipeline> lease{};
    };

    struct family {
        explicit family(pipeline guards) : plain{std::move(guards)} {}

        pipeline plain;
        pipeline_options options;  // for new keys; during a reload it is ahead of `plain`
        std::optional<pipeline> overflow;
        // Ordered, because callers may choose the keys, and so the collisions of a hash.
        detail::lru_map<std::string, keyed, std::map> by_key;
        detail::call_totals dropped;  // of the keys that are gone, if a monitor watches
    };

    family& family_of(std::string_view name) {
        const auto found = families.find(name);
        if (found != families.end()) return found->second;
        throw std::out_of_range{source + " has no dependency named `" + std::string{name} + '`'};
    }

    pipeline make(const std::string& dependency, std::string name, const pipeline_options& guards) const {
        environment own = around;
        if (const auto found = options.classifiers.find(dependency); found != options.classifiers.end())
            own.classifier = found->second;
        pipeline made{std::move(name), guards, std::move(own)};
        if (around.board) detail::call_meter::start(made);
        return made;
    }

    pipeline make_member(const family& of, std::string_view key) const {
        pipeline made = make(of.plain.name(), of.plain.name() + '/' + std::string{key}, of.options);
        if (store) store->share_rate(made, of.options);
        return made;
    }

    // A few for each look-up: more than a look-up adds, and never a long pause.
    void evict_idle(family& of, instant now) const {
        for (int looked = 0; looked < 4 && of.by_key.size() > 0; ++looked) {
            const auto oldest = of.by_key.begin();
            if (now - oldest->value.last_used < options.idle_for) return;
            if (oldest->value.must_stay(now)) {
                of.by_key.use(oldest->key)->last_used = now;
            } else {
                if (around.board) of.dropped += detail::call_meter::read(oldest->value.guards);
                of.by_key.erase(oldest->key);
            }
        }
    }

    // Gives what must be reconfigured outside the lock, since that wakes waiters and may call listeners.
    std::vector<std::pair<pipeline, std::size_t>> adopt(const config::policy& next,
                                                        const std::vector<pipeline_options>& fresh) {
        const std::scoped_lock lock{mutex};
        std::erase_if(families, [&](const auto& each) { return !config::find_named(next.dependencies, each.first); });
        std::vector<std::pair<pipeline, std::size_t>> outdated;
        for (std::size_t i = 0; i < fresh.size(); ++i) {
            const std::string& name = next.dependencies[i].name;
            if (!families.contains(name)) families.emplace(name, make(name, name, fresh[i]));
            family& of = families.at(name);
            if (store) store->share_rate(of.plain, fresh[i]);
            of.options = fresh[i];
            outdated.emplace_back(of.plain, i);
            if (of.overflow) outdated.emplace_back(*of.overflow, i);
            for (const auto& member : of.by_key) outdated.emplace_back(member.value.guards, i);
        }
        return outdated;
    }

    void start(config::policy first, const std::string& name) {
        if (options.idle_for <= duration::zero()) throw invalid_options{{"idle_for", "must be above 0"}};
        if (options.store && options.ignore_store) throw invalid_options{{"ignore_store", "cannot go with `store`"}};
        for (const auto& [dependency, judge] : options.classifiers) {
            if (config::find_named(first.dependencies, dependency)) continue;
            throw invalid_options{
                {"classifiers", fmt::format("names `{}`, which is not a dependency in {}", dependency, name)}};
        }
        if (options.store && !first.store.url.empty()) store = options.store->join(first, around);
        apply(std::move(first), name);
        if (around.board) around.board->add(this, [this](detail::board_entries& into) { show(into); });
    }

    void show(detail::board_entries& into) {
        limits.show(into);
        const std::scoped_lock lock{mutex};
        for (auto& [name, of] : families) {
            into.pipelines.try_emplace(name, of.plain);
            if (of.by_key.size() == 0 && !of.overflow && of.dropped.counters.calls == 0) continue;
            detail::watched_keys& keys = into.keyed[name + "/*"];
            keys.dropped += of.dropped;
            if (of.overflow) keys.members.push_back(*of.overflow);
            for (const auto& member : of.by_key) keys.members.push_back(member.value.guards);
        }
    }

    // All that can refuse the policy comes before the first change.
    void apply(config::policy next, const std::string& name) {
        if (const auto key = config::moved_dependency(policy, next))
            throw std::runtime_error{name + ": " + *key + " cannot change without a restart"};
        if (options.store && !store && !next.store.url.empty())
            throw std::runtime_error{name + ": store cannot change without a restart"};
        limits.check(next, name);
        if (store) store->update(next, name);

        bulkheads = config::make_bulkheads(next, bulkheads);
        std::vector<pipeline_options> fresh;
        fresh.reserve(next.dependencies.size());
        for (const config::dependency& each : next.dependencies) fresh.push_back(options_for(each, bulkheads));
        for (const auto& [guards, index] : adopt(next, fresh)) {
            if (store) store->share_rate(guards, fresh[index]);
            guards.reconfigure(fresh[index]);
        }
        if (store) store->share_cool_downs(plain_pipelines());
        limits.adopt(next, name, store.get());
        policy = std::move(next);
    }

    std::vector<pipeline> plain_pipelines() {
        const std::scoped_lock lock{mutex};
        std::vector<pipeline> all;
        all.reserve(families.size());
        for (const auto& [name, members] : families) all.push_back(members.plain);
        return all;
    }

    const std::filesystem::path file;  // empty if it was made from text
    const std::string source;          // for messages
    const registry_options options;
    const environment around;

    std::unique_ptr<detail::store_session> store{};  // fixed once it has started
    detail::live_limits limits{around, options.store || options.ignore_store};

    std::mutex reloading{};  // guards the next two, and lets no limit come into use between `check` and `adopt`
    config::policy policy{};
    std::vector<config::live_bulkhead> bulkheads{};

    std::mutex mutex{};
    std::map<std::string, family, std::less<>> families{};
};

registry::registry(const std::filesystem::path& file, const registry_options& options, environment around)
    : state_{new state{path_of_policy(file), path_of_policy(file).string(), options, std::move(around)}} {
    state_->start(config::load_file(state_->file), state_->source);
}

registry::registry(const policy_text& text, const registry_options& options, environment around)
    : state_{new state{{}, text.name, options, std::move(around)}} {
    state_->start(config::load_text(text.yaml, text.name), text.name);
}

registry::~registry() {
    if (state_->around.board) state_->around.board->remove(state_.get());
}

void registry::reload() {
    if (state_->file.empty())
        throw std::runtime_error{state_->source + " came from text, so there is no file to read; pass the new text"};
    const std::scoped_lock one_at_a_time{state_->reloading};
    state_->apply(config::load_file(state_->file), state_->source);
}

void registry::reload(const policy_text& text) {
    const std::scoped_lock one_at_a_time{state_->reloading};
    state_->apply(config::load_text(text.yaml, text.name), text.name);
}

inbound registry::inbound(std::string_view name) const {
    if (auto known = state_->limits.find_guard(name)) return std::move(*known);
    const std::scoped_lock no_reload{state_->reloading};
    if (auto known = state_->limits.find_guard(name)) return std::move(*known);
    return state_->limits.add_guard(name, std::nullopt, {});
}

inbound registry::inbound(std::string_view name, const inbound_options& options) const {
    const std::scoped_lock no_reload{state_->reloading};
    return state_->limits.add_guard(name, std::nullopt, options);
}

inbound registry::inbound(std::string_view name, const std::vector<std::string>& limits,
                          const inbound_options& options) const {
    const std::scoped_lock no_reload{state_->reloading};
    return state_->limits.add_guard(name, limits, options);
}

quota registry::acquire(std::string_view limit, std::string_view key, std::int64_t cost,
                        const call_options& call) const {
    if (!state_->limits.is_acquired(limit)) {
        const std::scoped_lock no_reload{state_->reloading};
        state_->limits.begin_acquiring(limit);
    }
    return state_->limits.acquire(limit, key, cost, call);
}

limiter_status registry::limit_status(std::string_view limit) const {
    return state_->limits.status(limit);
}

pipeline registry::get(std::string_view name) const {
    const std::scoped_lock lock{state_->mutex};
    return state_->family_of(name).plain;
}

pipeline registry::get(std::string_view name, std::string_view key) const {
    const std::scoped_lock lock{state_->mutex};
    state::family& of = state_->family_of(name);
    const instant now = of.plain.clock().now();
    state::keyed* const known = of.by_key.use(key);
    if (known != nullptr) known->last_used = now;
    state_->evict_idle(of, now);
    if (known != nullptr) return known->lend(now);

    if (of.by_key.size() >= state_->options.max_keys || key.size() > max_key_size) {
        if (!of.overflow) of.overflow = state_->make_member(of, "*");
        return *of.overflow;
    }
    return of.by_key.put(std::string{key}, {state_->make_member(of, key)}).lend(now);
}

std::vector<std::string> registry::names() const {
    const std::scoped_lock lock{state_->mutex};
    std::vector<std::string> names;
    names.reserve(state_->families.size());
    for (const auto& [name, members] : state_->families) names.push_back(name);
    return names;
}

std::size_t registry::key_count(std::string_view name) const {
    const std::scoped_lock lock{state_->mutex};
    return state_->family_of(name).by_key.size();
}

}  // namespace seawall
