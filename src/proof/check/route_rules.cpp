
#include <fmt/format.h>

#include "proof/check/arithmetic.hpp"
#include "proof/check/finding.hpp"
#include "proof/check/words.hpp"

namespace seawall::check {
namespace {

void check_has_fallback(const link& call, const config::route& route, findings& found) {
    if (!route.fallbacks.empty() || route.fails_fast) return;
    const double wait = call.hang_time(call.usage_by(route));
    const std::string lost =
        route.facts.traffic ? fmt::format(" ({} a minute)", format_number(per_second(*route.facts.traffic) * 60)) : "";
    found.push_back({&rules::no_fallback,
                     {about(*call.from, route)},
                     "fallback",
                     fmt::format("While {} is down, every request to {} fails{}, after {} if it hangs.",
                                 code(call.settings->name), call.from->label_of(route), lost, time_span(wait)),
                     "Add a `fallback`, or record the choice to fail fast with `fallback: false`."});
}

void check_fallbacks_can_answer(const service& home, const config::route& route, findings& found) {
    bool answered = false;
    for (std::size_t index = 0; index < route.fallbacks.size(); ++index) {
        const config::fallback& next = route.fallbacks[index];
        const bool unread = std::holds_alternative<config::stale_fallback>(next.action) && !takes_reads(route);
        if (answered || unread) {
            found.push_back({&rules::dead_fallback,
                             {about(home, route)},
                             fmt::format("fallback[{}]", index),
                             answered
                                 ? "It answers 0 requests: a `respond` above it takes them all."
                                 : "It answers 0 requests: `stale` serves only GET, which this route does not take.",
                             answered ? "Move it above that `respond`, or give that one a `when`."
                                      : "Use `queue`, `to` or `respond` instead."});
        }
        answered |= std::holds_alternative<config::static_response>(next.action) && is_unconditional(next);
    }
}

std::string room_for_one_caller(const link& call, const config::route& route) {
    if (const config::queue_settings* queue = find_named(call.from->policy.queues, route.queue))
        return fmt::format("all {} places in the queue {}", queue->options.max_messages, code(queue->name));
    const std::string name = code(call.settings->name);
    const double share = call.guards.bulkhead.share;
    if (share < 1 && route.share_by.from != config::request_key::source::global)
        return fmt::format("{} of the slots of {}", percent(share), name);
    const double slots = call.ceiling();
    return slots < unbounded ? fmt::format("all {} of {}", counted(slots, "slot"), name)
                             : "all the capacity of " + name;
}

void check_has_limit(const link& call, const config::route& route, findings& found) {
    if (!route.limits.empty() || call.shares_fairly(route)) return;
    found.push_back(
        {&rules::no_limit,
         {about(*call.from, route)},
         "limits",
         fmt::format("One caller of {} may send at any rate, and take {}.", call.from->label_of(route),
                     room_for_one_caller(call, route)),
         route.observed_limits.empty()
             ? "Define a limit such as `per-ip: {key: ip, rate: 100/1m}`, and name it in the route's `limits`."
             : fmt::format("`{}` only observes. Remove its `observe` once it would refuse the right callers.",
                           route.observed_limits.front())});
}

// A substitute's own routes are not asked, so nothing loops. The harm is that each one's load lands on the next.
void check_fallback_cycles(const service& home, findings& found) {
    std::vector<std::pair<std::size_t, std::size_t>> edges;
    std::vector<const config::route*> causes;
    for (std::size_t index = 0; index < home.links.size(); ++index) {
        for (const config::route* route : home.links[index].substitutes) {
            const link* first = home.link_to(route->to);
            if (first == nullptr) continue;
            edges.emplace_back(static_cast<std::size_t>(first - home.links.data()), index);
            causes.push_back(route);
        }
    }
    for (const auto& cycle : find_cycles(home.links.size(), edges)) {
        finding circle{.rule = &rules::fallback_cycle,
                       .key = "fallback",
                       .fix = "Let one of them fall back to `stale`, `queue` or `respond` instead."};
        std::string names = code(causes[cycle.front()]->to);
        for (const std::size_t edge : cycle) {
            circle.subjects.push_back(about(home, *causes[edge]));
            names += " -> " + code(home.links[edges[edge].second].settings->name);
        }
        circle.consequence = fmt::format(
            "{} fall back to each other in a cycle. When one is overloaded, the next gets the traffic of 2. If that "
            "fails too, its traffic goes to one that is already down.",
            names);
        found.push_back(std::move(circle));
    }
}

}  // namespace

void check_routes(const service& home, findings& found) {
    for (const config::route& route : home.policy.routes) {
        const link* call = home.link_to(route.to);
        if (call == nullptr) continue;
        if (route.queue.empty()) check_has_fallback(*call, route, found);
        check_fallbacks_can_answer(home, route, found);
        check_has_limit(*call, route, found);
    }
    check_fallback_cycles(home, found);
}

}  // namespace seawall::check
