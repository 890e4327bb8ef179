#include <algorithm>

#include <fmt/format.h>

#include "config/model/route_terms.hpp"
#include "proof/check/arithmetic.hpp"
#include "proof/check/finding.hpp"
#include "proof/check/words.hpp"

namespace seawall::check {
namespace {

constexpr double longest_fair_wait = 30;

// A retry rule, and where it is written: on a dependency or on a route.
struct written_retry {
    const link& call;
    subject where;
    pipeline_options options;
    std::vector<usage> usages{};  // that follow it
};

void check_safety(const link& call, findings& found) {
    std::vector<std::string> doubtful;
    int most_tries = 0;
    for (const config::route* route : call.routes) {
        if (!takes_unsafe_methods(*route) && route->idempotent.value_or(true)) continue;
        const pipeline_options options = call.usage_by(*route).guards;
        for (const int status : call.settings->unprocessed) {
            // A crash or a gateway gives these, whatever became of the request.
            if (status != 500 && status != 502 && status != 504) continue;
            if (tries(options) < 2 || !config::is_retry_status(*route, *call.settings, status)) continue;
            most_tries = std::max(most_tries, tries(options));
            if (std::ranges::count(doubtful, std::to_string(status)) == 0) doubtful.push_back(std::to_string(status));
        }
        if (!route->idempotent.value_or(false) || most_attempts(options) < 2) continue;
        found.push_back(
            {&rules::unsafe_retry,
             {about(*call.from, *route)},
             "idempotent",
             fmt::format("A write that fails, such as a POST with no key, is sent again, so {} may act "
                         "on it {} times.",
                         code(call.settings->name), most_attempts(options)),
             "Remove `idempotent`, and set `idempotency_key: true` on the dependency if it honours keys. If "
             "the route only reads, say so in a waiver."});
    }
    if (doubtful.empty()) return;
    found.push_back(
        {&rules::unsafe_retry,
         {about(call)},
         "unprocessed",
         fmt::format("{} can come after the work was done, yet a write that gets it is sent again, and so may "
                     "take effect {} times.",
                     listed(doubtful), most_tries),
         fmt::format("Take {} out of `unprocessed`.", listed(doubtful))});
}

void check_jitter(const written_retry& rule, findings& found) {
    const retry_options& retry = rule.options.retry;
    const bool exact = !retry.delays.empty();
    const bool at_once = !exact && retry.backoff == duration::zero();
    if (!exact && !at_once && retry.jitter != jitter::none) return;
    const double first = in_seconds(exact ? retry.delays.front() : retry.backoff);
    found.push_back({&rules::unjittered_retry,
                     {rule.where},
                     exact || at_once ? "retry.backoff" : "retry.jitter",
                     fmt::format("Calls that fail together retry together, in {}, the first {}.",
                                 counted(tries(rule.options) - 1, "wave"),
                                 first > 0 ? "after exactly " + time_span(first) : "at once"),
                     exact     ? "Give `backoff` one duration: a list of delays is never jittered."
                     : at_once ? "Set `backoff: 50ms` or more."
                               : "Set `jitter: full`, or `equal` to keep half of each delay."});
}

void check_budget(const written_retry& rule, findings& found) {
    const pipeline_options& options = rule.options;
    // The usual floor is meant to free a quiet service from the budget.
    const bool raised_floor = options.retry.budget_floor > retry_options{}.budget_floor;
    const double calls = raised_floor ? rule.call.traffic().value_or(unbounded) : unbounded;
    const int attempts = most_attempts(options);
    if (options.quorum > 0 || lasting_multiplier(options, calls) < attempts) return;
    const bool by_floor = lasting_multiplier(options) < attempts;
    std::string load = fmt::format("{} times its load", attempts);
    if (const auto traffic = rule.call.traffic()) {
        const double all = *traffic * rule.call.from->policy.service.replicas;
        load += fmt::format(" ({} instead of {})", pace(all * attempts), pace(all));
    }
    found.push_back({&rules::unbudgeted_retry,
                     {rule.where},
                     by_floor ? "retry.budget_floor" : "retry.budget",
                     fmt::format("No retry budget applies, so while {} fails it gets up to {}.",
                                 code(rule.call.settings->name), load),
                     by_floor ? "Remove `budget_floor`, or lower it."
                              : "Set `budget: 20%`, which holds a lasting outage to about 1.2 times the load."});
}

void check_waits(const written_retry& rule, findings& found) {
    duration deadline{};
    for (const usage& each : rule.usages) deadline = std::max(deadline, each.guards.timeout.total);
    // The engine never sleeps past the deadline, and heeds a `Retry-After` up to `max_backoff`.
    const double longest = in_seconds(std::min(rule.options.retry.max_backoff, deadline));
    if (longest <= longest_fair_wait) return;
    const double own = std::min(backoffs_of(rule.options).longest, longest);
    const bool by_itself = own > longest_fair_wait;
    found.push_back(
        {&rules::long_retry_wait,
         {rule.where},
         "retry.max_backoff",
         fmt::format("A caller may be kept waiting for {} between two attempts{}.",
                     time_span(by_itself ? own : longest), by_itself ? "" : ", if `Retry-After` asks for it"),
         "Set `max_backoff: 30s` or less. Work that can wait longer belongs in a queue."});
}

// Returns whether the tries fit.
bool check_fit(const pipeline_options& options, subject where, std::string key, bool after_timeouts, findings& found) {
    const timeout_options& timeout = options.timeout;
    const double deadline = in_seconds(timeout.total);
    const double attempt = in_seconds(timeout.adaptive.percentile ? timeout.adaptive.floor : timeout.attempt);
    const double each = after_timeouts ? attempt : 0;
    const int wanted = tries(options);
    const int fitting = tries_within(options, each, deadline);
    if (fitting == wanted) return true;

    const double waits = backoffs_of(options).usual;
    std::string fix =
        fmt::format("Set `retry.attempts: {}`, or allow {} in all", fitting, time_span(wanted * each + waits));
    fix += waits < deadline ? fmt::format(", or cut `timeout.attempt` to {}.", time_span((deadline - waits) / wanted))
                            : ", or shorten `backoff`.";
    found.push_back({&rules::retry_cannot_fit,
                     {std::move(where)},
                     std::move(key),
                     fmt::format("Only {} of {} attempts can start within {}: backoffs take about {}{}.", fitting,
                                 wanted, time_span(deadline), time_span(waits),
                                 after_timeouts ? ", and an attempt that hangs " + time_span(each) : ""),
                     std::move(fix)});
    return false;
}

void check_deadlines(const written_retry& rule, findings& found) {
    const link& call = rule.call;
    const timeout_options& usual = call.guards.timeout;
    // Without an attempt timeout of its own, nobody means a hang to be retried.
    const bool retries_hangs = usual.attempt < usual.total || usual.adaptive.percentile;
    const char* key = call.from->writes(rule.where.path + ".retry.attempts") ? "retry.attempts" : "timeout";
    const auto is_lengthened = [&](const usage& each) { return each.guards.timeout.total > usual.total; };
    const bool on_dependency = !rule.usages.front().has_own_retry();
    if (on_dependency && !std::ranges::all_of(rule.usages, is_lengthened)) {
        const bool repeats = std::ranges::any_of(rule.usages, &usage::repeats);
        if (!check_fit(rule.options, rule.where, key, retries_hangs && repeats, found)) return;
    }
    for (const usage& each : rule.usages) {
        if (std::ranges::count(call.routes, each.route) == 0) continue;
        if (on_dependency && each.guards.timeout.total == usual.total) continue;
        check_fit(each.guards, about(*call.from, *each.route), on_dependency ? "timeout" : key,
                  retries_hangs && each.repeats && !is_lengthened(each), found);
    }
}

std::vector<written_retry> written_retries(const link& call) {
    std::vector<written_retry> all{{call, about(call), call.guards}};
    for (const usage& each : call.usages()) {
        if (!each.has_own_retry()) {
            all.front().usages.push_back(each);
        } else if (each.route->to == call.settings->name) {
            all.push_back({call, about(*call.from, *each.route), each.guards, {each}});
        }
    }
    return all;
}

}  // namespace

void check_retries(const link& call, findings& found) {
    // A queue makes one attempt for each delivery, and has delays of its own.
    if (!call.has_callers()) return;
    check_safety(call, found);
    for (const written_retry& rule : written_retries(call)) {
        // The automatic retry is budgeted, jittered and brief, and makes only the attempts that fit.
        if (rule.usages.empty() || rule.options.retry.is_auto() || most_attempts(rule.options) < 2) continue;
        check_budget(rule, found);
        if (tries(rule.options) < 2) continue;
        check_jitter(rule, found);
        check_waits(rule, found);
        check_deadlines(rule, found);
    }
}

}  // namespace seawall::check
