#include <algorithm>

#include <fmt/format.h>

#include "check/arithmetic.hpp"
#include "check/finding.hpp"
#include "check/words.hpp"

namespace seawall::check {
namespace {

constexpr double longest_fair_wait = 30;

void check_safety(const link& call, findings& found) {
    const int attempts = most_attempts(call.options());
    bool writes_arrive = false;
    for (const config::route* route : call.routes) {
        if (!takes_unsafe_methods(*route) && route->idempotent.value_or(true)) continue;
        writes_arrive = true;
        if (!route->idempotent.value_or(false)) continue;
        found.push_back(
            {&rules::unsafe_retry,
             {about(*call.from, *route)},
             "idempotent",
             fmt::format("A write that times out, such as a POST with no key, is sent again, so {} may act "
                         "on it {} times.",
                         code(call.settings->name), attempts),
             "Remove `idempotent`, and set `idempotency_key: true` on the dependency if it honours keys. If "
             "the route only reads, say so in a waiver."});
    }

    // A crash or a gateway gives these, whatever became of the request.
    std::vector<std::string> doubtful;
    for (const int status : call.settings->unprocessed) {
        const bool retried = std::ranges::count(call.settings->retry_statuses, status) > 0;
        if (retried && (status == 500 || status == 502 || status == 504)) doubtful.push_back(std::to_string(status));
    }
    if (doubtful.empty() || !writes_arrive || tries(call.options()) < 2) return;
    found.push_back(
        {&rules::unsafe_retry,
         {about(call)},
         "unprocessed",
         fmt::format("{} can come after the work was done, yet a write that gets it is sent again, and so may "
                     "take effect {} times.",
                     listed(doubtful), tries(call.options())),
         fmt::format("Take {} out of `unprocessed`.", listed(doubtful))});
}

void check_jitter(const link& call, findings& found) {
    const retry_options& retry = call.options().retry;
    const bool exact = !retry.delays.empty();
    const bool at_once = !exact && retry.backoff == duration::zero();
    if (!exact && !at_once && retry.jitter != jitter::none) return;
    const double first = seconds_of(exact ? retry.delays.front() : retry.backoff);
    found.push_back({&rules::unjittered_retry,
                     {about(call)},
                     exact || at_once ? "retry.backoff" : "retry.jitter",
                     fmt::format("Calls that fail together come back together, in {}, the first {}.",
                                 counted(tries(call.options()) - 1, "wave"),
                                 first > 0 ? "after exactly " + time_span(first) : "at once"),
                     exact     ? "Give `backoff` one duration: a list of delays is never jittered."
                     : at_once ? "Set `backoff: 50ms` or more."
                               : "Set `jitter: full`, or `equal` to keep half of each delay."});
}

void check_budget(const link& call, findings& found) {
    const pipeline_options& options = call.options();
    // The usual floor is meant to free a quiet service from the budget.
    const bool raised_floor = options.retry.budget_floor > retry_options{}.budget_floor;
    const double calls = raised_floor ? call.traffic().value_or(unbounded) : unbounded;
    const int attempts = most_attempts(options);
    if (options.quorum > 0 || lasting_multiplier(options, calls) < attempts) return;
    const bool by_floor = lasting_multiplier(options) < attempts;
    std::string load = fmt::format("{} times its load", attempts);
    if (const auto traffic = call.traffic()) {
        const double all = *traffic * call.from->policy.service.replicas;
        load += fmt::format(" ({} instead of {})", pace(all * attempts), pace(all));
    }
    found.push_back({&rules::unbudgeted_retry,
                     {about(call)},
                     by_floor ? "retry.budget_floor" : "retry.budget",
                     fmt::format("No budget holds repeats back, so while {} fails it gets up to {}.",
                                 code(call.settings->name), load),
                     by_floor ? "Remove `budget_floor`, or lower it."
                              : "Set `budget: 20%`, which holds a lasting outage to about 1.2 times the load."});
}

void check_waits(const link& call, findings& found) {
    // The engine never sleeps past the deadline, and heeds a `Retry-After` up to `max_backoff`.
    const double longest = std::min(seconds_of(call.options().retry.max_backoff), call.deadline());
    if (longest <= longest_fair_wait) return;
    const double own = std::min(backoffs_of(call.options()).longest, longest);
    const bool by_itself = own > longest_fair_wait;
    found.push_back(
        {&rules::long_retry_wait,
         {about(call)},
         "retry.max_backoff",
         fmt::format("A caller may be kept waiting for {} between two attempts{}.",
                     time_span(by_itself ? own : longest), by_itself ? "" : ", if `Retry-After` asks for it"),
         "Set `max_backoff: 30s` or less. Work that can wait longer belongs in a queue."});
}

// Returns whether the tries fit.
bool check_fit(const link& call, subject where, std::string key, double deadline, bool after_timeouts,
               findings& found) {
    const pipeline_options& options = call.options();
    const timeout_options& timeout = options.timeout;
    const double attempt = seconds_of(timeout.adaptive.percentile ? timeout.adaptive.floor : timeout.attempt);
    const double each = after_timeouts ? attempt : 0;
    const int wanted = tries(options);
    const int fitting = tries_within(options, each, deadline);
    if (fitting == wanted) return true;

    const double waits = backoffs_of(options).usual;
    std::string mend =
        fmt::format("Set `retry.attempts: {}`, or allow {} in all", fitting, time_span(wanted * attempt + waits));
    mend += waits < deadline ? fmt::format(", or cut `timeout.attempt` to {}.", time_span((deadline - waits) / wanted))
                             : ", or shorten `backoff`.";
    found.push_back({&rules::retry_cannot_fit,
                     {std::move(where)},
                     std::move(key),
                     fmt::format("Only {} of {} attempts can start within {}: backoffs take about {}{}.", fitting,
                                 wanted, time_span(deadline), time_span(waits),
                                 after_timeouts ? ", and an attempt that hangs " + time_span(each) : ""),
                     std::move(mend)});
    return false;
}

void check_deadlines(const link& call, findings& found) {
    const duration total = call.options().timeout.total;
    const char* key = call.from->writes(call.path() + ".retry.attempts") ? "retry.attempts" : "timeout";
    if (!check_fit(call, about(call), key, seconds_of(total), call.repeats(), found)) return;
    for (const config::route* route : call.routes) {
        const duration own = route->timeout.value_or(total);
        if (own >= total) continue;
        check_fit(call, about(*call.from, *route), "timeout", seconds_of(own), repeats(*route, *call.settings), found);
    }
}

}  // namespace

void check_retries(const link& call, findings& found) {
    // A queue makes one attempt for each delivery, and has delays of its own.
    if (!call.has_callers() || most_attempts(call.options()) < 2) return;
    check_safety(call, found);
    check_budget(call, found);
    if (tries(call.options()) < 2) return;
    check_jitter(call, found);
    check_waits(call, found);
    check_deadlines(call, found);
}

}  // namespace seawall::check
