#include <algorithm>
#include <atomic>
#include <future>
#include <iterator>
#include <map>
#include <mutex>
#include <set>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include "proof/drill/drill.hpp"
#include "proof/drill/gates.hpp"
#include "proof/drill/sandbox.hpp"
#include "proof/drill/scaling.hpp"
#include "proof/drill/second_try.hpp"
#include "proof/drill/stall_meter.hpp"

namespace seawall::drill {

struct assignment {
    const gate_definition* gate;
    const config::route* route;
    std::string subject;
    const config::queue_settings* queue = nullptr;
};

namespace {

// Gates mostly wait. More at once would load two cores enough to disturb what they measure.
constexpr std::size_t gates_at_once = 6;

bool is_chosen(const std::vector<std::string>& chosen, std::string_view name) {
    return chosen.empty() || std::ranges::count(chosen, name) > 0;
}

void check_choices(const config::policy& file, const options& chosen) {
    if (file.dependencies.empty()) throw std::invalid_argument{"the file has no dependencies to drill"};
    for (const auto& name : chosen.gates) {
        if (std::ranges::count(gate_definitions(), name, &gate_definition::name) == 0) {
            throw std::invalid_argument{"there is no gate named " + name};
        }
    }
    for (const auto& name : chosen.dependencies) {
        if (config::find_named(file.dependencies, name) == nullptr) {
            throw std::invalid_argument{"the file has no dependency named " + name};
        }
    }
}

config::policy prepare(config::policy policy, std::vector<std::string>& notes) {
    notes = scale_waits(policy);
    policy.workers = 1;
    for (const auto& route : policy.routes) {
        if (route.respond)
            notes.push_back(fmt::format("The route {} gives a fixed answer, and has no guards to drill.", route.name));
    }
    std::erase_if(policy.routes, [](const config::route& route) { return route.respond.has_value(); });
    for (auto& route : policy.routes) {
        // The gates read Seawall's own headers.
        route.response_headers = {};
        // Each call must reach the guards, and be answered for by them.
        route.cache.reset();
        route.collapse = false;
        route.optional = false;
        route.queue.clear();
        if (std::exchange(route.canary, std::nullopt))
            notes.push_back("The canary of " + route.name + " was drilled as a dependency of its own.");
    }
    for (auto& limit : policy.limits) limit.overflow.clear();
    if (!policy.store.url.empty()) notes.emplace_back("The store was not used: limits and queues were local.");
    for (auto& queue : policy.queues) {
        if (std::exchange(queue.options.rate, {}).count > 0)
            notes.push_back("Pacing was off for the queue " + queue.name + ".");
    }
    for (auto& dependency : policy.dependencies) {
        const auto& name = dependency.name;
        auto& guards = dependency.options;
        if (std::exchange(guards.rate, {}).count > 0) notes.push_back("Outbound pacing was off for " + name + ".");
        if (std::exchange(guards.faults.enabled, off) == on)
            notes.push_back("Fault injection was off for " + name + ".");
        if (dependency.tcp) notes.push_back(name + " is plain TCP. An HTTP request stood in for each connection.");
        // These would take a failing stand-in away from the guard under test. The gates that test them put them back.
        fix_endpoints(dependency);
        dependency.run.reset();
        dependency.health.reset();
        dependency.quarantine = {};
        guards.slow_start = {};
        // A gate is one caller, and must reach every stand-in.
        if (guards.balance == balance::hash) guards.balance = balance::least_loaded;
        for (auto& endpoint : dependency.endpoints) endpoint.weight = 1;
        if (dependency.endpoints.empty()) dependency.endpoints.resize(std::max(guards.quorum, 1));
        if (std::ranges::count(policy.routes, name, &config::route::to) == 0) {
            policy.routes.push_back(under_own_prefix({.listener = policy.listeners.front().name, .to = name}, name));
            policy.routes.back().name = "a route added by the drill";
        }
    }
    return policy;
}

// Routes with the same text here would give the same results.
std::string what_gates_see(const config::route& route, const config::policy& file) {
    const config::route* written = config::find_named(file.routes, route.name);
    const bool is_queued = written != nullptr && !written->queue.empty();
    const bool is_plain =
        !is_queued && route.fallbacks.empty() && !route.timeout && !route.retry && !route.failure_statuses;
    return fmt::format("{} {} {} {} {}", route.to, fmt::join(route.methods, ","), fmt::join(route.limits, ","),
                       route.idempotent ? static_cast<int>(*route.idempotent) : -1, is_plain ? "" : route.name);
}

std::vector<assignment> assign_for(const config::dependency& dependency, const config::policy& policy,
                                   const config::policy& file, const gate_definition& gate) {
    std::vector<assignment> assigned;
    if (gate.scope == scope::queue) {
        const auto* route = &*std::ranges::find(policy.routes, dependency.name, &config::route::to);
        for (const auto& queue : policy.queues) {
            if (queue.to == dependency.name)
                assigned.push_back({&gate, route, fmt::format("{} (queue {})", queue.to, queue.name), &queue});
        }
        return assigned;
    }
    std::set<std::string> seen;
    bool usual_retry_seen = false;
    for (const auto& route : policy.routes) {
        if (route.to != dependency.name || !seen.insert(what_gates_see(route, file)).second) continue;
        if (gate.scope == scope::dependency) return {{&gate, &route, dependency.name}};
        if (gate.scope == scope::retry && !route.retry) {
            if (!std::exchange(usual_retry_seen, true)) assigned.push_back({&gate, &route, dependency.name});
            continue;
        }
        assigned.push_back({&gate, &route, fmt::format("{} ({})", dependency.name, route.name)});
    }
    return assigned;
}

// Those that need the process to themselves come first.
std::vector<assignment> assign(const config::policy& policy, const config::policy& file, const options& chosen) {
    std::vector<assignment> all;
    for (const auto& gate : gate_definitions()) {
        if (gate.scope == scope::process && is_chosen(chosen.gates, gate.name)) {
            all.push_back({&gate, &policy.routes.front(), "sidecar"});
        }
    }
    for (const auto& dependency : policy.dependencies) {
        if (!is_chosen(chosen.dependencies, dependency.name)) continue;
        for (const auto& gate : gate_definitions()) {
            if (gate.scope == scope::process || !is_chosen(chosen.gates, gate.name)) continue;
            std::ranges::move(assign_for(dependency, policy, file, gate), std::back_inserter(all));
        }
    }
    return all;
}

}  // namespace

// One run of the gates. Those that a stalling machine left in doubt are played again at the end, alone.
class gate_runner {
public:
    gate_runner(const config::policy& file, const options& chosen)
        : file_{file}, chosen_{chosen}, scaled_{prepare(file, findings_.notes)}, jobs_{assign(scaled_, file, chosen)} {
        findings_.gates.resize(jobs_.size());
    }

    report::document run() && {
        const auto began = now();
        std::atomic<std::size_t> next = 0;
        while (next < jobs_.size() && jobs_[next].gate->scope == scope::process) try_first(next++);

        std::vector<std::future<void>> workers(gates_at_once);
        for (auto& worker : workers) {
            worker = std::async(std::launch::async, [&] {
                for (auto index = next++; index < jobs_.size(); index = next++) try_first(index);
            });
        }
        for (auto& worker : workers) worker.get();
        for (auto& [index, first] : doubtful_) conclude(index, std::move(first));
        findings_.took = now() - began;
        return std::move(findings_);
    }

private:
    gate_try play(std::size_t index) const {
        const auto& [gate, route, subject, queue] = jobs_[index];
        const auto began = now();
        report::gate finding{std::string{gate->name}, subject, std::string{gate->claim}};
        gate->check({file_, scaled_, *route, chosen_.launch, chosen_.seed, queue}, finding);
        finding.took = now() - began;
        return {std::move(finding), machine_.lagged_since(began)};
    }

    void try_first(std::size_t index) {
        gate_try first = play(index);
        const std::scoped_lock lock{mutex_};
        if (is_in_doubt(first)) {
            doubtful_.emplace(index, std::move(first));
        } else {
            conclude(index, std::move(first));
        }
    }

    void conclude(std::size_t index, gate_try first) {
        findings_.gates[index] = settle(std::move(first), [&] { return play(index); });
        if (chosen_.on_gate) chosen_.on_gate(findings_.gates[index], ++announced_, jobs_.size());
    }

    const config::policy& file_;
    const options& chosen_;
    report::document findings_;
    const config::policy scaled_;
    const std::vector<assignment> jobs_;
    const stall_meter machine_;
    std::mutex mutex_;
    std::map<std::size_t, gate_try> doubtful_;
    std::size_t announced_ = 0;
};

report::document run_gates(const config::policy& file, const options& chosen) {
    check_choices(file, chosen);
    return gate_runner{file, chosen}.run();
}

}  // namespace seawall::drill
