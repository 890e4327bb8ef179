
#include <algorithm>
#include <functional>
#include <set>

#include "proof/check/arithmetic.hpp"
#include "proof/check/review.hpp"
#include "proof/check/words.hpp"

namespace seawall::check {
namespace {

// A level is the lowest at which something holds the service back.
class ladder {
public:
    ladder(std::string_view area, std::string cannot_tell)
        : rating_{.area = area, .cannot_tell = std::move(cannot_tell)} {}

    ladder& stop(std::optional<int> level, bool applies, std::string evidence, std::string next_step) {
        if (!applies || !rating_.evidence.empty()) return *this;
        rating_.level = level;
        rating_.evidence = std::move(evidence);
        rating_.next_step = std::move(next_step);
        return *this;
    }

    // For what some of the dependencies or routes lack.
    ladder& stop(int level, const std::string& lack, const std::vector<std::string>& names, std::string next_step) {
        return stop(level, !names.empty(), lack + ": " + listed(names) + ".", std::move(next_step));
    }

    maturity top(std::string evidence) { return stop(5, true, std::move(evidence), "").rating_; }

private:
    maturity rating_;
};

bool is_adaptive(const link& call) {
    return !call.slots();
}

bool lacks_bulkhead(const link& call) {
    return call.slots() == unbounded;
}

class assessor {
public:
    assessor(const service& home, const findings& found) : home_{home}, policy_{home.policy} {
        for (const finding& each : found) {
            for (const subject& part : each.subjects) {
                if (part.home != &home) continue;
                (each.waived ? waived_ : open_).emplace(each.rule, part.path);
            }
        }
    }

    maturity failure_units() const {
        const bool alone = home_.links.size() == 1 && home_.links.front().own;
        return ladder{"failure units",
                      "What the code shares within a process, and cycles through files that were not given."}
            .stop({}, home_.links.empty(), "The file has no dependencies.", "List what the service calls.")
            .stop(1, "Part of a call cycle", links_with(rules::call_cycle), "Break the cycle with a queue.")
            .stop(2, alone, "One application serves every route.", "Give slow or risky work a dependency of its own.")
            .stop(3, "Shared with every other service", links_with(rules::shared_dependency),
                  "Give each service its own, or a fallback.")
            .stop(3, "Able to take all of the service's resources", links_that(lacks_bulkhead), "Give each a bulkhead.")
            .stop(4, "Kept apart by bulkheads, but with no full fallback in the file",
                  links_that([](const link& call) { return call.is_hard(); }),
                  "Give every route to them a fallback that covers all requests.")
            .top("Every dependency has a bulkhead, and every route survives its failure.");
    }

    maturity data_handling() const {
        const auto keeps_answers = [](const config::route& route) {
            return route.cache || std::ranges::any_of(route.fallbacks, [](const config::fallback& fallback) {
                       return std::holds_alternative<config::stale_fallback>(fallback.action);
                   });
        };
        const auto uncached = routes_that([this](const config::route& route) {
            const link* call = home_.link_to(route.to);
            return route.queue.empty() && takes_reads(route) && !route.cache &&
                   (call == nullptr || !call->settings->tcp);
        });
        return ladder{"data handling", "How the service's own databases, and a Redis store, are replicated."}
            .stop({}, policy_.queues.empty(), "The file has no queue, so Seawall keeps no writes.",
                  "Put writes that must survive an outage in a queue.")
            .stop(1, policy_.store.accept_loss, "`accept_loss` lets the store lose accepted messages.",
                  "Make the store durable, and remove `accept_loss`.")
            .stop(2, !home_.writes("store") && policy_.service.replicas == 1,
                  "Queued messages are on one replica's disk.",
                  "Keep the queues in a `store`, or run several replicas.")
            .stop(3, routes_that(keeps_answers).empty(),
                  "Queued messages do not depend on one replica, but no responses are stored.",
                  "Store responses too, with `cache` or a `stale` fallback.")
            .stop(4, "Writes are queued and responses stored, but there is no cache for", uncached,
                  "Set `cache: true` on them.")
            .top("Queued writes do not depend on one replica, and every read is cached.");
    }

    maturity control_circuit() const {
        const auto unguarded = links_that([this](const link& call) { return lacks_breaker(call); });
        const auto supervised = links_that([this](const link& call) { return home_.writes(call.path() + ".run"); });
        return ladder{"control circuit",
                      "Whether processes that Seawall does not run are restarted, and whether anyone acts on alerts."}
            .stop({}, home_.links.empty(), "The file has no dependencies.", "List what the service calls.")
            .stop(1, !policy_.admin.enabled && !home_.has_alerts(), "There is no admin port and no alert target.",
                  "Turn `admin` on, and set `alerts`.")
            .stop(2, unguarded.size() == home_.links.size() && supervised.empty(),
                  "There is health data, but no working breaker acts on it.",
                  "Give each dependency a breaker that can trip.")
            .stop(3, "Some failures heal by themselves, but no working breaker guards", unguarded,
                  "Give each a breaker that can trip.")
            .stop(3, !home_.has_alerts(), "Breakers open and close by themselves, but no alerts are sent.",
                  "Set `alerts`.")
            .stop(4, "Breakers and alerts respond to failures, but concurrency is fixed for",
                  links_that([](const link& call) { return call.has_callers() && !is_adaptive(call); }),
                  "Leave their bulkheads at `auto`.")
            .top("Breakers respond to failures, concurrency adapts to the backlog, and alerts are sent.");
    }

    maturity rate_limitation() const {
        const auto is_fair = [this](const config::route& route) {
            const link* call = home_.link_to(route.to);
            return call != nullptr && call->shares_fairly(route);
        };
        const bool limited = std::ranges::any_of(
            policy_.routes, [&](const config::route& route) { return !route.limits.empty() || is_fair(route); });
        const auto lacking = [&](auto has) {
            return routes_that([&](const config::route& route) {
                if (is_fair(route) || waived_.contains({&rules::no_limit, home_.path_of(route)})) return false;
                return std::ranges::none_of(route.limits, [&](const std::string& name) {
                    const config::limit* limit = find_named(policy_.limits, name);
                    return limit != nullptr && has(route, *limit);
                });
            });
        };
        const auto any = [](const config::route&, const config::limit&) { return true; };
        const auto by_client = [](const config::route&, const config::limit& limit) {
            return limit.key.from != config::request_key::source::global;
        };
        const auto yields = [this](const config::route& route, const config::limit& limit) {
            const link* call = home_.link_to(route.to);
            return limit.options.queue > 0 || !limit.overflow.empty() || !route.queue.empty() ||
                   (call != nullptr && (is_adaptive(*call) || call->guards.throttle.enabled == on));
        };
        const bool unchecked = policy_.service.replicas == 1 && links_that(lacks_bulkhead).size() == home_.links.size();
        return ladder{"rate limitation", "Limits in a gateway in front of the service, or in its code."}
            .stop({}, policy_.routes.empty(), "The file has no routes.", "Put the sidecar in front of the service.")
            .stop(1, !limited && unchecked, "One replica, with no limit and no bulkhead.", "Turn the bulkheads on.")
            .stop(2, !limited, "No route has a limit.", "Give each route a limit.")
            .stop(2, "No limit", lacking(any), "Give each a limit.")
            .stop(3, "One limit for all callers", lacking(by_client), "Give the limits a `key`.")
            .stop(4, "Each client has a limit, but excess is only refused on", lacking(yields),
                  "Give the limit a `queue` or an `overflow`, or leave the dependency's bulkhead at `auto`.")
            .top("Each client has a limit or an automatic fair share, and excess load is queued or throttled.");
    }

    maturity dependencies() const {
        const auto bare = [](const config::route& route) { return route.queue.empty() && route.fallbacks.empty(); };
        return ladder{"dependencies", "Fallbacks in the service's code, and calls that do not pass through Seawall."}
            .stop({}, home_.links.empty(), "The file has no dependencies.", "List what the service calls.")
            .stop(1, "Neither a working breaker nor a bulkhead",
                  links_that([this](const link& call) { return lacks_breaker(call) && lacks_bulkhead(call); }),
                  "Give each a bulkhead.")
            .stop(2, "No working breaker, or no bulkhead",
                  links_that([this](const link& call) { return lacks_breaker(call) || lacks_bulkhead(call); }),
                  "Give each both.")
            .stop(3, "Calls have guards, but there is no fallback for", routes_that(bare), "Give each a `fallback`.")
            .stop(3, "Calls have guards, but the file cannot show a fallback for",
                  links_that([](const link& call) { return call.in_library(); }),
                  "Give each call a fallback in the code.")
            .stop(4, "Every route has a fallback, but some requests still fail on",
                  routes_that([](const config::route& route) { return !is_covered(route); }),
                  "End each list with a fallback that has no `when` and is not an error.")
            .top("Every route has a fallback that hides an outage.");
    }

private:
    bool has(const rule& broken, const link& call) const {
        return open_.contains({&broken, call.path()}) || waived_.contains({&broken, call.path()});
    }

    bool lacks_breaker(const link& call) const {
        return has(rules::no_breaker, call) || has(rules::breaker_cannot_trip, call);
    }

    std::vector<std::string> links_that(const std::function<bool(const link&)>& test) const {
        std::vector<std::string> names;
        for (const link& call : home_.links) {
            if (test(call)) names.push_back(code(call.settings->name));
        }
        return names;
    }

    std::vector<std::string> links_with(const rule& broken) const {
        return links_that([&](const link& call) { return has(broken, call); });
    }

    std::vector<std::string> routes_that(const std::function<bool(const config::route&)>& test) const {
        std::vector<std::string> labels;
        for (const config::route& route : policy_.routes) {
            if (!route.respond && test(route)) labels.push_back(home_.label_of(route));
        }
        return labels;
    }

    const service& home_;
    const config::policy& policy_;
    std::set<std::pair<const rule*, std::string>> open_;
    std::set<std::pair<const rule*, std::string>> waived_;
};

}  // namespace

std::array<maturity, 5> rate_maturity(const service& home, const findings& found) {
    const assessor rate{home, found};
    return {rate.failure_units(), rate.data_handling(), rate.control_circuit(), rate.rate_limitation(),
            rate.dependencies()};
}

}  // namespace seawall::check
