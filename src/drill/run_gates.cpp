#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <set>
#include <stdexcept>

#include <fmt/format.h>

#include "drill/drill.hpp"
#include "drill/gates.hpp"
#include "drill/scaling.hpp"
#include "drill/stall_meter.hpp"

namespace seawall::drill {

struct assignment {
    const gate_definition* gate;
    const config::route* route;
    std::string subject;
};

namespace {

// Gates mostly wait. More at once would load two cores enough to disturb what they measure.
constexpr std::size_t gates_at_once = 6;
constexpr int most_tries_after_failing = 3;
constexpr int most_tries_after_passing = 2;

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
    for (auto& dependency : policy.dependencies) {
        const auto& name = dependency.name;
        auto& guards = dependency.options;
        if (std::exchange(guards.rate, {}).count > 0) notes.push_back("Outbound pacing was lifted for " + name + ".");
        if (std::exchange(guards.faults.enabled, off) == on)
            notes.push_back("Fault injection was off for " + name + ".");
        if (dependency.endpoints.empty()) dependency.endpoints.resize(std::max(guards.quorum, 1));
        if (std::ranges::count(policy.routes, name, &config::route::to) == 0) {
            policy.routes.push_back(under_own_prefix({.listener = policy.listeners.front().name, .to = name}, name));
            policy.routes.back().name = "a route added by the drill";
        }
    }
    return policy;
}

// Routes with the same text here would give the same results.
std::string what_gates_see(const config::route& route) {
    return fmt::format("{} {} {} {} {}", route.to, fmt::join(route.methods, ","), fmt::join(route.limits, ","),
                       route.idempotent ? static_cast<int>(*route.idempotent) : -1,
                       route.fallbacks.empty() && !route.timeout ? "" : route.name);
}

std::vector<assignment> assign_for(const config::dependency& dependency, const config::policy& policy,
                                   const gate_definition& gate) {
    std::vector<assignment> assigned;
    std::set<std::string> seen;
    for (const auto& route : policy.routes) {
        if (route.to != dependency.name || !seen.insert(what_gates_see(route)).second) continue;
        if (gate.scope == scope::dependency) return {{&gate, &route, dependency.name}};
        assigned.push_back({&gate, &route, fmt::format("{} ({})", dependency.name, route.name)});
    }
    return assigned;
}

// Those that need the process to themselves come first.
std::vector<assignment> assign(const config::policy& policy, const options& chosen) {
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
            std::ranges::move(assign_for(dependency, policy, gate), std::back_inserter(all));
        }
    }
    return all;
}

report::gate carry_out(const assignment& job, const trial& asked, const stall_meter& machine) {
    const auto first_began = now();
    for (int tries = 1;; ++tries) {
        const auto began = now();
        report::gate finding{std::string{job.gate->name}, job.subject, std::string{job.gate->claim}};
        job.gate->check(asked, finding);
        finding.took = now() - first_began;
        const bool failed = finding.verdict() == report::verdict::failed;
        const bool disturbed =
            job.gate->is_timed && (failed ? machine.hesitated_since(began) : machine.stalled_since(began));
        if (disturbed && tries < (failed ? most_tries_after_failing : most_tries_after_passing)) continue;
        if (tries > 1)
            finding.notes.push_back(fmt::format("This is try {}: the machine stalled during the others.", tries));
        if (disturbed) finding.notes.emplace_back("The machine stalled during this try too.");
        return finding;
    }
}

}  // namespace

report::document run_gates(const config::policy& file, const options& chosen) {
    check_choices(file, chosen);
    const auto began = now();
    report::document findings;
    const auto scaled = prepare(file, findings.notes);
    const auto jobs = assign(scaled, chosen);
    findings.gates.resize(jobs.size());

    const stall_meter machine;
    std::mutex reporting;
    std::size_t done = 0;
    std::atomic<std::size_t> next = 0;
    const auto work_on = [&](std::size_t index) {
        const trial asked{file, scaled, *jobs[index].route, chosen.launch, chosen.seed};
        findings.gates[index] = carry_out(jobs[index], asked, machine);
        const std::scoped_lock lock{reporting};
        if (chosen.on_gate) chosen.on_gate(findings.gates[index], ++done, jobs.size());
    };
    while (next < jobs.size() && jobs[next].gate->scope == scope::process) work_on(next++);

    std::vector<std::future<void>> workers(gates_at_once);
    for (auto& worker : workers) {
        worker = std::async(std::launch::async, [&] {
            for (auto index = next++; index < jobs.size(); index = next++) work_on(index);
        });
    }
    for (auto& worker : workers) worker.get();
    findings.took = now() - began;
    return findings;
}

}  // namespace seawall::drill
