// The gates that kill a replica, upgrade them all, and cut the network.
#include "proof/drill/replicas.hpp"

#include <algorithm>
#include <set>

#include "proof/drill/gates.hpp"
#include "proof/drill/scaling.hpp"
#include "proof/drill/testbed.hpp"

namespace seawall::drill {
namespace {

// The bare route, to a dependency that has its health checks back.
config::policy checked_policy(const trial& asked) {
    auto policy = asked.policy_for({bare(asked.route)});
    auto& health = policy.dependencies.front().health = asked.as_written().health;
    if (!health) return policy;
    health->every = scaled_wait(health->every);
    health->timeout = scaled_wait(health->timeout);
    return policy;
}

// As well as its replicas, at their fewest.
std::optional<config::policy> supervised_policy(const trial& asked, report::gate& finding) {
    if (!asked.as_written().run) {
        finding.notes.emplace_back("It has no `run`.");
        return std::nullopt;
    }
    auto policy = checked_policy(asked);
    auto& run = *(policy.dependencies.front().run = asked.as_written().run);
    run.replicas.most = run.replicas.least = std::min(run.replicas.least, 4);
    run.restart.backoff = scaled_wait(run.restart.backoff);
    return policy;
}

// Calls that take long enough for some to be in flight at any moment, and that the bulkhead has room for.
const results& start_steady_load(testbed& bench, const trial& asked, const std::string& method) {
    using namespace std::chrono_literals;
    bench.tune({.latency = std::min<duration>(50ms, asked.attempt_time() / 10)});
    const double rate = 5.0 * std::min(20, fixed_slots(bench.policy(), asked.dependency()).value_or(20));
    auto request = request_for(asked.route);
    request.method = method;
    const results& calls = bench.start(bench.calls(bench.policy().routes.front(), rate, until_stopped, request));
    bench.wait_until(now() + 300ms);
    return calls;
}

void conclude_steady_load(testbed& bench, const results& calls, report::measure replaced, report::gate& finding) {
    bench.wait_until(now() + prompt);
    bench.stop();
    bench.log().add_figures_to(finding);
    const std::size_t unserved = calls.size() - std::ranges::count_if(calls, is_served);
    finding.measures = {std::move(replaced),
                        {.name = "calls that were not served", .observed = unserved, .at_most = 0}};
}

// The seconds until 30 calls in a row have been served at once.
double await_good_run(testbed& bench, const results& calls, duration patience) {
    constexpr std::size_t in_a_row = 30;
    const instant since = now();
    const bool found = bench.wait_until(since + patience, [&] {
        // By number, since a call that hangs is not among the results yet.
        std::set<std::size_t> good;
        for (const auto& call : due_between(calls, since)) {
            if (is_served(call) && call.ended - call.sent <= prompt) good.insert(call.number);
        }
        std::size_t length = 0;
        return std::ranges::any_of(good, [&](std::size_t number) {
            length = good.contains(number - 1) ? length + 1 : 1;
            return length == in_a_row;
        });
    });
    return found ? report::to_seconds(now() - since) : report::forever;
}

}  // namespace

void check_kill(const trial& asked, report::gate& finding) {
    auto policy = supervised_policy(asked, finding);
    if (!policy) return;
    const duration patience = policy->dependencies.front().run->restart.backoff + 5 * slack;
    testbed bench{asked, std::move(*policy)};
    const replica_client replicas{bench.admin(), asked.route.to};
    const results& calls = start_steady_load(bench, asked, "GET");

    random_source random{asked.seed};
    bench.log().fault_begins("a replica is killed");
    const instant killed = now();
    replicas.kill({}, random);
    const bool replaced = bench.wait_until(killed + patience, [&replicas] {
        const auto seen = replicas.look();
        return seen.restarts > 0 && seen.complete;
    });
    const auto took = replaced ? report::to_seconds(now() - killed) : report::forever;
    if (replaced) bench.log().fault_ends("it is replaced");
    conclude_steady_load(bench, calls, within("time until it is replaced", took, patience), finding);
}

void check_upgrade(const trial& asked, report::gate& finding) {
    auto policy = supervised_policy(asked, finding);
    if (!policy) return;
    testbed bench{asked, std::move(*policy)};
    const replica_client replicas{bench.admin(), asked.route.to};
    const results& calls = start_steady_load(bench, asked, "POST");

    bench.log().fault_begins("a rolling restart begins");
    const instant began = now();
    const duration patience = 20 * slack;
    replicas.upgrade();
    const bool done = bench.wait_until(began + patience, [&replicas] { return replicas.look().rollout == "done"; });
    const auto took = done ? report::to_seconds(now() - began) : report::forever;
    if (done) bench.log().fault_ends("it is done");
    conclude_steady_load(bench, calls, within("time until all are replaced", took, patience), finding);
}

void check_network(const trial& asked, report::gate& finding) {
    using enum evil::behaviour;
    testbed bench{asked, checked_policy(asked)};
    const auto& dependency = bench.policy().dependencies.front();
    const auto& health = dependency.health;
    const duration checks =
        health ? (health->every + health->timeout) * std::max(health->failures, health->passes) : duration{};
    const duration patience =
        std::min<duration>(6 * asked.attempt_time() + checks + asked.recovery_time() + 2 * slack, 30 * slack);
    const results& calls = bench.start(bench.calls(100, until_stopped));

    bench.log().fault_begins("the network is cut");
    if (std::ssize(dependency.endpoints) > std::max(dependency.options.quorum, 1)) {
        bench.endpoints().front().behave(never_accepts);
        finding.measures.push_back(within("time until calls avoid one unreachable endpoint",
                                          await_good_run(bench, calls, patience), patience));
    }
    bench.behave(never_accepts);
    bench.wait_until(now() + asked.total_time() + prompt);
    bench.behave(service);
    bench.log().fault_ends("it is mended");
    finding.measures.push_back(within("time until calls are served again, once the network is restored",
                                      await_good_run(bench, calls, patience), patience));
    bench.stop();
    bench.log().add_figures_to(finding);
    finding.measures.push_back(within("the longest call", time_taken(calls, 1), asked.total_time() + slack));
}

}  // namespace seawall::drill
