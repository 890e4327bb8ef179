// What is said when callers fare badly and no guard's state tells why.
#include <algorithm>

#include <fmt/format.h>

#include "admin/concerns.hpp"
#include "config/model/policy.hpp"
#include "proxy/plan/plan.hpp"

namespace seawall::admin {
namespace {

concern silent_dependency(const std::string& name, const bulkhead_status& bulkhead, const windows& seen) {
    concern found{
        .kind = part::dependency,
        .name = name,
        .what = name + (assess(seen).level == health::failing ? " is not answering" : " leaves calls unanswered"),
        .doing = "It waits for each answer until the caller leaves or the timeout ends the call.",
        .advice = "Find out what holds " + name + " up. To refuse calls at once, force the breaker open.",
        .commands = {{"breaker", "open", name}},
        .explains = {cause::silence},
        .several = {"dependencies leave calls unanswered",
                    "It waits for each answer until the caller leaves or the timeout ends the call.",
                    "Look for what they share, such as a host or the network."}};
    if (seen.overdue == 0 && seen.last_ten.of(cause::silence) == 0) {
        found.what = name + " has not answered some calls yet";
        found.doing =
            "It waits. No call of their kind has been answered so far, so it cannot tell a hang from a long poll.";
        found.advice =
            "Find out what holds " + name +
            " up. If they are long polls, this clears at the first answer; `stream: true` on their route prevents it.";
    } else if (bulkhead.waiting > 0 && seen.latest.good() > 0) {
        found.what = name + " answers too slowly for its traffic";
        found.doing =
            fmt::format("{} calls are in flight, and {} wait for a slot.", bulkhead.in_flight, bulkhead.waiting);
        found.advice =
            "Find out what holds " + name + " up. If nothing does, it needs more capacity or a larger bulkhead.";
    }
    return found;
}

concern shared_limit(const snapshot& taken, const history& past, const config::route& route) {
    concern found{
        .kind = part::limit,
        .doing = "It refuses what is over the rate. The limit has no key, so any caller may be refused.",
        .advice = "Raise its rate, or give it a `key`, so that only the caller who sends too much is refused.",
        .explains = {cause::limit}};
    std::uint64_t most = 0;
    for (const auto& [name, status] : taken.limits) {
        const bool applies = std::ranges::count(route.limits, name) > 0 &&
                             proxy::is_shared_by_all(*config::find_named(taken.policy->limits, name));
        if (!applies) continue;
        const std::uint64_t refused = past.until_now(part::limit, name, traffic_of(status)).last_ten.of(fate::limited);
        if (refused < most) continue;
        most = refused;
        found.name = name;
    }
    found.what = "The limit " + found.name + " is turning callers away";
    return found;
}

struct route_wording {
    std::string_view what;
    plural_wording several;
};

route_wording wording_for(cause why) {
    constexpr std::string_view clears = "After a recovery this clears within 10 s. If it stays, see the timeline.";
    switch (why) {
        case cause::errors:
        case cause::injected:
            return {"gets errors from {}",
                    {"routes get errors", "It forwards requests, and retries where that is safe.",
                     "Fix what serves them. The request log says which requests fail."}};
        case cause::silence:
            return {"waits too long for {}",
                    {"routes wait too long for a queue", "It answers once a message is stored.",
                     "Look at the disk or the Redis server."}};
        case cause::load:
            return {"is refused for overload",
                    {"routes are refused for overload",
                     "It sheds the requests that exceed the dependency's capacity, or its own.",
                     "Add capacity, or send less."}};
        case cause::breaker:
            return {"has been refused by a breaker",
                    {"routes have been refused by a breaker", "The breaker has closed since.", clears}};
        case cause::no_endpoint:
            return {"has found no endpoint of {}",
                    {"routes have found no endpoint", "It refuses requests while no endpoint can be used.", clears}};
        case cause::queue:
            return {"has been refused by its queue",
                    {"routes have been refused by their queues", "It refuses what a queue cannot store.", clears}};
        case cause::fallback:
            return {"is answered by its fallback",
                    {"routes are answered by their fallbacks",
                     "It uses a fallback when a call fails, is refused or is skipped.", clears}};
        case cause::rejected:
            return {"rejects every request",
                    {"routes reject every request",
                     "It answers 4xx to a bad token, a destination that is not allowed, or a malformed or oversized "
                     "request.",
                     "If those callers should be served, the answer's `detail` says what is wrong."}};
        default:
            return {"has not been fully served", {"routes have not been fully served", "It is serving again.", clears}};
    }
}

}  // namespace

concern route_concern(const snapshot& taken, const history& past, const config::route& route, cause why,
                      const windows& seen) {
    if (route.respond && why != cause::limit && why != cause::rejected && why != cause::load) {
        return {.kind = part::route,
                .name = route.name,
                .what = fmt::format("Route {} gives its fixed answer, {}", route.name, route.respond->status),
                .doing = "It calls no dependency.",
                .advice = "Remove the route's `respond` once the maintenance is over."};
    }
    if (why == cause::silence && route.queue.empty())
        return silent_dependency(route.to, config::find_named(taken.dependencies, route.to)->status.bulkhead, seen);
    if (why == cause::limit) return shared_limit(taken, past, route);
    const auto [what, several] = wording_for(why);
    return {.kind = part::route,
            .name = route.name,
            .what = fmt::format("Route {} {}", route.name,
                                fmt::format(fmt::runtime(what), route.queue.empty() ? route.to : route.queue)),
            .doing = std::string{several.doing},
            .advice = std::string{several.advice},
            .several = several};
}

concern unrouted_concern(cause why) {
    if (why == cause::load) {
        return {.what = "Seawall has too many connections",
                .doing = "It refuses new connections.",
                .advice = "Raise `inbound.max_connections` or the limit on open files, or add sidecars."};
    }
    if (why == cause::rejected) {
        return {.what = "No request can be read",
                .doing = "It answers 4xx to what is malformed, too large or too slow.",
                .advice = "Check that callers speak the listener's protocol, with or without TLS."};
    }
    return {.what = "Requests match no route",
            .doing = "It answers them with 404.",
            .advice = "Compare what callers send with the `prefix`, `host`, `methods` and `listener` of the routes."};
}

}  // namespace seawall::admin
