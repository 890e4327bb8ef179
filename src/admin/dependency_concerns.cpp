// What the state of a dependency's guards, endpoints and upkeep gives cause to say.
#include <algorithm>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "admin/concerns.hpp"
#include "admin/destinations.hpp"
#include "admin/phrases.hpp"
#include "config/model/policy.hpp"

namespace seawall::admin {
namespace {

std::string breaker_activity(const breaker_status& breaker) {
    const bool probing = breaker.state == breaker_state::half_open;
    if (breaker.automatic) {
        return fmt::format("{}{}",
                           probing
                               ? "Its breaker is half open: the next call that succeeds closes it."
                               : "Its breaker is open, so calls are refused at once, except for a few probes a second.",
                           breaker.cut_off.empty() ? "" : " Cut off: " + first_few(breaker.cut_off) + '.');
    }
    if (probing) return "Its breaker is half open: a probe is finding out whether it is back.";
    const duration wait = breaker.next_probe_in.value_or(duration{});
    return "Its breaker is open, so calls are refused at once. " +
           (wait > duration{} ? "Next probe in " + whole_seconds(wait) + '.' : "The next call probes it.");
}

concern forced_breaker(const std::string& name, bool open) {
    concern found{.advice = "Release the breaker to return to normal.", .commands = {{"breaker", "release", name}}};
    if (open) {
        found.level = health::failing;
        found.what = name + " has its breaker forced open";
        found.doing = "Its breaker is forced open: every call is refused, and no probe is sent.";
        found.explains = {cause::breaker, cause::fallback};
        found.several = {"dependencies have their breakers forced open", "Every call to them is refused.",
                         "Release each breaker to return to normal."};
    } else {
        found.what = name + " has its breaker forced closed";
        found.doing = "Every call goes through, however many fail.";
        found.several = {"dependencies have their breakers forced closed",
                         "Every call goes through, however many fail.", "Release each breaker to return to normal."};
    }
    return found;
}

concern failing_dependency(const std::string& name, std::string doing) {
    return {.level = health::failing,
            .what = name + " is failing",
            .doing = std::move(doing),
            .advice = "Fix " + name +
                      ". The breaker closes by itself once its probes succeed. To let every call through before that, "
                      "force it closed.",
            .commands = {{"breaker", "close", name}},
            .explains = {cause::breaker, cause::errors, cause::silence, cause::fallback},
            .several = {"dependencies are failing", "Their breakers refuse calls at once, and send probes.",
                        "Look for what they share, such as a host or the network. Each breaker closes by itself."}};
}

std::optional<concern> about_breaker(const std::string& name, const breaker_status& breaker, const windows& seen) {
    if (breaker.forced) return forced_breaker(name, breaker.state == breaker_state::open);
    if (breaker.state != breaker_state::closed) return failing_dependency(name, breaker_activity(breaker));
    if (breaker.cut_off.empty()) return std::nullopt;
    // The breaker takes some seconds longer to give up on the kinds that worked until now.
    if (seen.latest.good() == 0 && seen.latest.bad() > 0) {
        return failing_dependency(
            name, fmt::format("No call succeeds. So far its breaker has cut off {}.", first_few(breaker.cut_off)));
    }
    return concern{.level = std::max(health::degraded, health_by_share(seen.last_ten.bad(), seen.last_ten.judged())),
                   .what = fmt::format("{} is failing for {}", name, first_few(breaker.cut_off)),
                   .doing = "Its breaker refuses only those calls, except for a few probes a second.",
                   .advice = "Fix those calls in " + name + ". One success lets them through again.",
                   .commands = {{"breaker", "close", name}},
                   .explains = {cause::breaker, cause::errors, cause::silence, cause::fallback},
                   .several = {"dependencies are failing for some kinds of call",
                               "Their breakers refuse only those calls, except for a few probes a second.",
                               "Open each to see which calls. One success lets them through again."}};
}

concern overloaded_dependency(const std::string& name, const bulkhead_status& bulkhead, double shed, health level) {
    return {.level = level,
            .what = name + " is overloaded",
            .doing = fmt::format("{} of its calls are refused, so that the rest finish. {} are in flight, and {} wait.",
                                 percent(shed), bulkhead.in_flight, bulkhead.waiting),
            .advice = "Give " + name + " more capacity, or send it less.",
            .explains = {cause::load, cause::fallback},
            .several = {"dependencies are overloaded", "Some of their calls are refused, so that the rest finish.",
                        "Give them more capacity, or send them less."}};
}

std::optional<concern> about_calls(const std::string& name, const pipeline_status& status, const windows& seen) {
    // What the breaker refused before it closed is no longer a concern.
    const auto level_in = [](const traffic& window) {
        return health_by_share(window.of(fate::failed) + window.shed, window.judged());
    };
    const traffic& passed = level_in(seen.latest) == health::failing ? seen.latest : seen.last_ten;
    const health level = level_in(passed);
    if (level == health::healthy) return std::nullopt;
    const std::uint64_t failed = passed.of(fate::failed);
    if (passed.shed > failed) return overloaded_dependency(name, status.bulkhead, passed.share(passed.shed), level);
    // The failures are then probes, and `about_breaker` reports them.
    const breaker_status& breaker = status.breaker;
    if (!breaker.cut_off.empty()) return std::nullopt;
    const bool budget_spent = status.budget.enabled && status.budget.spent >= status.budget.allowed;
    const bool time_out = passed.timeouts * 2 > failed;
    return concern{
        .level = level,
        .what =
            fmt::format("{} of calls to {} {}", percent(passed.share(failed)), name, time_out ? "time out" : "fail"),
        .doing = fmt::format("{} {}",
                             breaker.forced    ? "Its breaker is forced closed."
                             : breaker.enabled ? "Its breaker is closed."
                                               : "It has no breaker.",
                             budget_spent ? "The retry budget is spent, so failures are not retried."
                                          : "Failures are retried where the policy allows and it is safe."),
        .advice = fmt::format("Fix {}. To reduce its load meanwhile, {}.", name,
                              breaker.forced ? "release the breaker" : "force the breaker open"),
        .commands = {{"breaker", breaker.forced ? "release" : "open", name}},
        .explains = {time_out ? cause::silence : cause::errors, cause::fallback},
        .several = {"dependencies have calls that fail", "It forwards their calls, and retries where that is safe.",
                    "Look for what they share, such as a host or the network."}};
}

bool is_in_use(const endpoint_status& endpoint) {
    return endpoint.healthy && !endpoint.drained && !endpoint.ejected_for;
}

// Whatever took endpoints out, what matters is whether any is left.
concern with_what_is_left(concern found, const std::vector<endpoint_status>& endpoints) {
    if (std::ranges::any_of(endpoints, is_in_use)) {
        found.doing += " The rest take its calls.";
        found.several = {"dependencies have endpoints out", "The rest of their endpoints take the calls.",
                         "Open each to see which are out, and why."};
    } else {
        found.level = health::failing;
        found.doing += " Calls are refused.";
        found.explains = {cause::no_endpoint, cause::fallback};
        found.several = {"dependencies have no endpoint left", "Their calls are refused.",
                         "Open each to see why, and restore any that is drained."};
    }
    return found;
}

bool is_set_aside(const endpoint_status& endpoint) {
    return endpoint.drained || endpoint.ejected_for;
}

std::optional<concern> about_endpoints(const std::string& name, const std::vector<endpoint_status>& endpoints) {
    constexpr std::size_t most_named = 3;
    if (std::ranges::none_of(endpoints, is_set_aside)) return std::nullopt;
    concern found{.advice = "A drained endpoint stays out until it is restored. Any other returns by itself."};
    std::vector<std::string> out;
    for (const endpoint_status& each : endpoints) {
        if (is_in_use(each)) continue;
        const std::string why = each.drained ? "drained"
                                : each.ejected_for
                                    ? fmt::format("ejected for {} more", whole_seconds(*each.ejected_for))
                                    : "unhealthy";
        out.push_back(fmt::format("{} is {}", each.address, why));
        if (is_set_aside(each) && found.commands.size() < most_named)
            found.commands.push_back({"endpoint", each.drained ? "restore" : "drain", name, each.address});
    }
    found.what = fmt::format("{} has {} of {} endpoints out", name, out.size(), endpoints.size());
    found.doing = first_few(out) + '.';
    return with_what_is_left(std::move(found), endpoints);
}

std::optional<concern> about_checks(const std::string& name, const upkeep::upkeep_status& upkeep) {
    if (!upkeep.health || !upkeep.health->overruled) return std::nullopt;
    return concern{.what = "No endpoint of " + name + " passes its health check",
                   .doing = "Calls go to all of them anyway. The breaker still opens if they fail.",
                   .advice = "The timeline says how the checks fail. If calls succeed, fix the check or its path.",
                   .several = {"dependencies have no endpoint that passes its health check",
                               "Calls go to all of their endpoints anyway. The breakers still open if they fail.",
                               "The timeline says how the checks fail."}};
}

std::optional<concern> about_avoided(const std::string& name, const std::vector<endpoint_status>& endpoints) {
    std::vector<std::string> avoided;
    for (const endpoint_status& each : endpoints) {
        if (each.avoided && is_in_use(each)) avoided.push_back(each.address);
    }
    if (avoided.empty()) return std::nullopt;
    return concern{
        .what = fmt::format("{} has {} of {} endpoints doing poorly", name, avoided.size(), endpoints.size()),
        .doing =
            fmt::format("It sends few calls to {}, as the rest are much quicker or fail less.", first_few(avoided)),
        .advice = "Look for the cause there. An endpoint gets its full share again once it recovers.",
        .commands = {{"endpoint", "drain", name, avoided.front()}},
        .several = {"dependencies have endpoints doing poorly", "It sends few calls to those endpoints.",
                    "Open each to see which. An endpoint gets its full share again once it recovers."}};
}

std::optional<concern> about_serving(const std::string& name, const std::vector<endpoint_status>& endpoints,
                                     const std::optional<upkeep::run_status>& run) {
    if (run) {
        if (run->serving >= run->wanted) return std::nullopt;
        return with_what_is_left(
            {.what = fmt::format("{} has {} of {} replicas serving", name, run->serving, run->wanted),
             .doing = run->given_up > 0 ? "They keep failing, and are tried again after each `max_backoff`."
                                        : "It is starting them.",
             .advice = "If they keep failing, the timeline says how. Fix that, and restart them.",
             .commands = {{"restart", name}}},
            endpoints);
    }
    const auto healthy = std::ranges::count_if(endpoints, &endpoint_status::healthy);
    // With any that is set aside, `about_endpoints` tells of them all.
    if (healthy == std::ssize(endpoints) || std::ranges::any_of(endpoints, is_set_aside)) return std::nullopt;
    return with_what_is_left({.what = fmt::format("{} has {} of {} endpoints healthy", name, healthy, endpoints.size()),
                              .doing = "It keeps checking them.",
                              .advice = "The timeline says how the checks fail. An endpoint returns when it passes."},
                             endpoints);
}

std::optional<concern> about_rollout(const std::string& name, const upkeep::upkeep_status& upkeep) {
    if (!upkeep.run || upkeep.run->rollout != "failed") return std::nullopt;
    return concern{.what = "The rolling restart of " + name + " was stopped",
                   .doing = "A new replica failed, so Seawall goes back to the last command that worked.",
                   .advice = "Fix the new version, and restart again.",
                   .commands = {{"restart", name}}};
}

std::optional<concern> about_discovery(const std::string& name, const std::vector<endpoint_status>& endpoints,
                                       const upkeep::upkeep_status& upkeep) {
    if (!upkeep.discovery || upkeep.discovery->fault.empty()) return std::nullopt;
    concern found{
        .level = std::ranges::any_of(endpoints, &endpoint_status::healthy) ? health::degraded : health::failing,
        .what = fmt::format("Discovery of {} fails: {}", name, upkeep.discovery->fault),
        .doing = endpoints.empty() ? "It has no list, so calls are refused." : "It keeps the last good list.",
        .advice = "Fix the discovery source. Seawall keeps retrying it.",
        .several = {"dependencies cannot be discovered", "Each keeps its last good list, if it has one.",
                    "Fix the discovery source. The timeline shows the error."}};
    if (endpoints.empty()) found.explains = {cause::no_endpoint, cause::fallback};
    return found;
}

// Its failures are those from before the rollback, which has its own concern.
bool is_only_a_rolled_back_canary(const snapshot& taken, const std::string& name) {
    const auto is_it = [&name](const auto& each) { return each.status.canary.dependency == name; };
    const auto is_in_trial = [&](const auto& each) { return is_it(each) && !each.status.state.rolled_back; };
    return std::ranges::any_of(taken.canaries, is_it) && std::ranges::none_of(taken.canaries, is_in_trial) &&
           std::ranges::count(taken.policy->routes, name, &config::route::to) == 0;
}

concern over_quota(const std::string& name, duration left) {
    return {
        .what = name + " is over its quota",
        .doing = fmt::format("It answered 429, so its calls are held back for {} more. They go to a fallback, wait in "
                             "their queue or are refused.",
                             whole_seconds(left)),
        .advice = "Raise the quota, or keep under it: set a `rate`, or lower it.",
        .explains = {cause::load, cause::fallback},
        .several = {"dependencies are over their quotas", "Their calls are held back for as long as they asked.",
                    "Raise the quotas, or stay under them: give each a `rate`, or lower it."}};
}

concern injected_faults(const std::string& name) {
    return {.what = "Faults are being injected into " + name,
            .doing = "It delays or fails calls on purpose, as the policy's `faults` says.",
            .advice = "Stop it unless this is a drill.",
            .commands = {{"faults", "stop", name}},
            .explains = {cause::injected},
            .several = {"dependencies have faults injected", "It delays or fails their calls on purpose.",
                        "Stop it for each unless this is a drill."}};
}

}  // namespace

std::vector<concern> dependency_concerns(const snapshot& taken, std::size_t index, const history& past) {
    const std::string& name = taken.dependencies[index].name;
    const pipeline_status& status = taken.dependencies[index].status;
    const windows seen = past.until_now(part::dependency, name, traffic_of(status.counters, taken.attempts[index]));
    std::vector<concern> found;
    const auto add = [&](std::optional<concern> about) {
        if (!about) return;
        about->kind = part::dependency;
        about->name = name;
        found.push_back(std::move(*about));
    };
    if (status.injecting_faults) add(injected_faults(name));
    add(about_breaker(name, status.breaker, seen));
    if (index < taken.destinations.size() && taken.destinations[index]) {
        if (status.breaker.state == breaker_state::closed)
            add(about_destinations(name, *taken.destinations[index], seen));
        return found;
    }
    if (status.cooling_down_for) {
        add(over_quota(name, *status.cooling_down_for));
    } else if (status.breaker.state == breaker_state::closed) {
        std::optional<concern> about = about_calls(name, status, seen);
        if (about && is_only_a_rolled_back_canary(taken, name)) {
            about->advice = "Fix " + name + ". It has been rolled back, so it gets no more calls.";
            about->commands.clear();
        }
        add(std::move(about));
    }
    add(about_avoided(name, status.endpoints));
    add(about_endpoints(name, status.endpoints));
    if (index >= taken.upkeep.size()) return found;
    const upkeep::upkeep_status& upkeep = taken.upkeep[index];
    add(about_checks(name, upkeep));
    add(about_serving(name, status.endpoints, upkeep.run));
    add(about_rollout(name, upkeep));
    add(about_discovery(name, status.endpoints, upkeep));
    return found;
}

}  // namespace seawall::admin
