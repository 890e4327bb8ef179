// The rules about calls between services. A call to a service is taken to reach any of its dependencies.
#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "proof/check/arithmetic.hpp"
#include "proof/check/finding.hpp"
#include "proof/check/words.hpp"

namespace seawall::check {
namespace {

// Attempts that one request makes at the end of a chain of calls.
struct chain {
    double burst = 1;
    double lasting = 1;
    std::vector<const link*> calls{};
};

class chain_finder {
public:
    // The one that begins with this call and multiplies most.
    chain worst_from(const link& call) {
        chain worst = call.callee != nullptr ? worst_within(*call.callee) : chain{};
        if (const usage most = call.most_repeated(); most.repeats) {
            worst.burst *= most_attempts(most.guards);
            worst.lasting *= lasting_multiplier(most.guards, call.traffic().value_or(unbounded));
        }
        worst.calls.insert(worst.calls.begin(), &call);
        return worst;
    }

    // Its own application is left out: between two sidecars, the headers that stop a second layer of retries pass.
    chain worst_within(const service& home) {
        // A cycle comes back to the empty chain that is put here.
        const auto [known, fresh] = known_.try_emplace(&home);
        if (!fresh) return known->second;
        chain worst;
        for (const link& call : home.links) {
            if (call.own || !call.has_callers()) continue;
            if (chain next = worst_from(call); next.burst > worst.burst) worst = std::move(next);
        }
        return known->second = worst;
    }

private:
    std::map<const service*, chain> known_;
};

void check_multiplying(const link& call, chain_finder& chains, findings& found) {
    const std::vector<usage> usages = call.usages();
    // The automatic retry adds a fifth at most, and nothing to a backlog, so it is never the one to blame.
    const auto blamed = std::ranges::find_if(usages, [](const usage& each) {
        const bool written = !each.guards.retry.is_auto() || most_attempts(each.guards) > tries(each.guards);
        return each.repeats && written && most_attempts(each.guards) > 1;
    });
    if (blamed == usages.end() || chains.worst_within(*call.callee).burst < 2) return;
    const chain worst = chains.worst_from(call);
    std::vector<int> factors;
    std::string names = code(call.from->name());
    for (const link* step : worst.calls) {
        const usage most = step->most_repeated();
        factors.push_back(most.repeats ? most_attempts(most.guards) : 1);
        names += " -> " + code(step->own ? step->settings->name : step->settings->facts.service);
    }
    found.push_back(
        {&rules::retries_multiply,
         blamed->has_own_retry() ? std::vector{about(*call.from, *blamed->route), about(call)}
                                 : std::vector{about(call)},
         "retry",
         fmt::format("Along {}, one request can become {} = {} attempts, and a lasting outage {} times the load, "
                     "unless each service forwards `Seawall-Attempt` and `Seawall-No-Retry`.",
                     names, fmt::join(factors, " x "), format_number(worst.burst), format_number(worst.lasting)),
         "Set `retry: false` here, and retry only in the last service. If the headers are forwarded, say so in a "
         "waiver."});
}

void check_inner_timeouts(const service& home, const std::vector<const link*>& callers, findings& found) {
    for (const link& inner : home.links) {
        const link* outer = nullptr;
        for (const link* caller : callers) {
            if (inner.own && caller->own) continue;
            if (outer == nullptr || caller->attempt_time() < outer->attempt_time()) outer = caller;
        }
        if (outer == nullptr || !inner.has_callers() || inner.worst_latency() <= outer->attempt_time()) continue;
        const double patience = outer->attempt_time();
        // A route's own timeout may be what is too long, and then the dependency's would change nothing.
        const auto lengthened = std::ranges::find_if(inner.routes, [&](const config::route* route) {
            return route->timeout && in_seconds(*route->timeout) > patience;
        });
        const bool by_route = lengthened != inner.routes.end();
        const char* key = by_route ? "timeout" : "timeout.total";
        std::vector subjects{about(inner), about(*outer)};
        if (by_route) subjects.insert(subjects.begin(), about(home, **lengthened));
        found.push_back(
            {&rules::inner_timeout, std::move(subjects), key,
             fmt::format("A call to {} may take {}, but {} gives {} only {}. Its fallback comes too late, and unless "
                         "`Seawall-Timeout-Ms` is forwarded, the last {} of work is wasted.",
                         code(inner.settings->name), time_span(inner.worst_latency()), code(outer->from->name()),
                         code(outer->settings->name), time_span(patience), time_span(inner.worst_latency() - patience)),
             fmt::format("Set `{}` below {} here, or lengthen the caller's `timeout.attempt`.", key,
                         time_span(patience))});
    }
}

std::optional<double> capacity_behind(const std::vector<const link*>& callers) {
    std::optional<double> least;
    for (const link* call : callers) {
        if (call->callee != nullptr) {
            const config::service_facts& facts = call->callee->policy.service;
            if (facts.capacity) return static_cast<double>(*facts.capacity) * facts.replicas;
        }
        if (const auto& stated = call->settings->facts.capacity)
            least = std::min<double>(least.value_or(unbounded), *stated);
    }
    return least;
}

void check_capacity(const std::string& callee, std::vector<const link*> callers, findings& found) {
    const auto capacity = capacity_behind(callers);
    // An automatic limit finds the capacity by itself.
    std::erase_if(callers, [](const link* call) { return !call->slots(); });
    if (!capacity) return;
    std::ranges::sort(callers, {}, [](const link* call) {
        return std::pair{-call->slots().value_or(0) * call->from->policy.service.replicas,
                         call->from->file + call->path()};
    });

    finding crowd{.rule = &rules::over_capacity, .key = "bulkhead.concurrent"};
    std::vector<std::string> terms;
    std::map<const config::shared_bulkhead*, double> taken;
    double all = 0;
    double bulkheads = 0;
    for (const link* call : callers) {
        const config::policy& policy = call->from->policy;
        double slots = call->slots().value_or(0);
        const config::shared_bulkhead* shared = find_named(policy.bulkheads, call->settings->within);
        if (const int* ceiling = shared != nullptr ? std::get_if<int>(&shared->options.concurrent) : nullptr) {
            slots = std::min(slots, *ceiling - taken[shared]);
            taken[shared] += slots;
        }
        all += slots * policy.service.replicas;
        bulkheads += policy.service.replicas;
        crowd.subjects.push_back(about(*call));
        terms.push_back(slots < unbounded ? fmt::format("{} x {} from {}", policy.service.replicas,
                                                        format_number(slots), code(call->from->name()))
                                          : "no bulkhead in " + code(call->from->name()));
    }
    if (all <= *capacity) return;
    crowd.consequence =
        fmt::format("{} can work on {} at once, but its callers' bulkheads let in {}: {}.", code(callee),
                    counted(*capacity, "call"), all < unbounded ? format_number(all) : "any number", listed(terms));
    crowd.fix = *capacity < bulkheads ? "Add capacity: it has less than one slot for each calling replica."
                                      : fmt::format("Set `concurrent: {}` in each caller, or `auto`, or add capacity.",
                                                    static_cast<std::int64_t>(*capacity / bulkheads));
    found.push_back(std::move(crowd));
}

void check_sharing(const std::string& callee, const std::vector<const link*>& callers, std::set<std::string> others,
                   findings& found) {
    others.erase(callee);
    const std::size_t everyone = others.size();
    finding shared{.rule = &rules::shared_dependency,
                   .fix =
                       "Give the callers fallbacks, or a copy each. If these are different systems with one name, tell "
                       "them apart with `facts.service`."};
    std::set<std::string> failing;
    for (const link* call : callers) {
        others.erase(call->from->name());
        if (!call->is_hard() || call->from->name() == callee) continue;
        failing.insert(code(call->from->name()));
        shared.subjects.push_back(about(*call));
    }
    if (!others.empty() || failing.size() < 2) return;
    shared.consequence = fmt::format("All {} services call {}, and its outage fails {} of them at once: {}.", everyone,
                                     code(callee), failing.size(), listed({failing.begin(), failing.end()}));
    found.push_back(std::move(shared));
}

void check_call_cycles(const std::vector<const service*>& services, findings& found) {
    const auto node_of = [&](const service* home) {
        return static_cast<std::size_t>(std::ranges::find(services, home) - services.begin());
    };
    std::vector<std::pair<std::size_t, std::size_t>> edges;
    std::vector<const link*> calls;
    for (const service* home : services) {
        for (const link& call : home->links) {
            if (call.callee == nullptr || call.own || !call.has_callers()) continue;
            edges.emplace_back(node_of(home), node_of(call.callee));
            calls.push_back(&call);
        }
    }
    for (const auto& cycle : find_cycles(services.size(), edges)) {
        finding circle{.rule = &rules::call_cycle, .fix = "Put a queue in place of one of these calls, or remove one."};
        std::string names = code(calls[cycle.front()]->from->name());
        double shortest = unbounded;
        for (const std::size_t edge : cycle) {
            circle.subjects.push_back(about(*calls[edge]));
            names += " -> " + code(calls[edge]->callee->name());
            shortest = std::min(shortest, calls[edge]->attempt_time());
        }
        circle.consequence = fmt::format(
            "{} call each other in a cycle. Once their slots are full, all {} wait for each other until a timeout of "
            "{} ends, and none can recover alone.",
            names, cycle.size(), time_span(shortest));
        found.push_back(std::move(circle));
    }
}

}  // namespace

void check_calls(const service_graph& services, findings& found) {
    // By name, so that the order of the arguments changes nothing.
    std::vector<const service*> ordered;
    for (const service& home : services) ordered.push_back(&home);
    std::ranges::sort(ordered, {}, [](const service* home) { return std::pair{home->name(), home->file}; });

    chain_finder chains;
    std::set<std::string> names;
    std::map<std::string, std::vector<const link*>> by_callee;
    std::map<const service*, std::vector<const link*>> live_callers;
    for (const service* home : ordered) {
        names.insert(home->name());
        std::vector<const link*> own;
        for (const link& call : home->links) {
            (call.own ? own : by_callee[call.settings->facts.service]).push_back(&call);
            if (call.callee == nullptr || !call.has_callers()) continue;
            live_callers[call.callee].push_back(&call);
            check_multiplying(call, chains, found);
        }
        check_capacity(home->name(), own, found);
    }
    for (const service* home : ordered) check_inner_timeouts(*home, live_callers[home], found);
    for (const auto& [callee, callers] : by_callee) {
        check_capacity(callee, callers, found);
        check_sharing(callee, callers, names, found);
    }
    check_call_cycles(ordered, found);
}

}  // namespace seawall::check
