#include <algorithm>
#include <set>
#include <string_view>

#include <seawall/bulkhead.hpp>
#include <seawall/options.hpp>

#include "core/checker.hpp"

namespace seawall {
namespace {

using detail::checker;

constexpr std::int64_t most_units = 1'000'000'000'000;
constexpr std::size_t most_voters = 64;

void check_timeouts(checker& check, const timeout_options& timeout) {
    check.period("timeout.attempt", timeout.attempt);
    check.period("timeout.total", timeout.total);
    if (!timeout.adaptive.percentile) return;
    check.positive_share("timeout.adaptive.percentile", *timeout.adaptive.percentile);
    check.delay("timeout.adaptive.padding", timeout.adaptive.padding);
    check.period("timeout.adaptive.floor", timeout.adaptive.floor);
    check.that(timeout.adaptive.floor <= timeout.attempt, "timeout.adaptive.floor",
               "must not exceed timeout.attempt, which is the ceiling");
}

void check_redundancy(checker& check, const pipeline_options& options) {
    const hedge_options& hedge = options.hedge;
    if (hedge.after) check.delay("hedge.after", *hedge.after);
    if (hedge.percentile) check.positive_share("hedge.percentile", *hedge.percentile);
    check.count("hedge.attempts", hedge.attempts, 2, 10);

    check.count("quorum", options.quorum, 0);
    if (options.quorum <= 0) return;
    check.that(static_cast<std::size_t>(options.quorum) <= options.endpoints.size(), "quorum",
               "must not exceed the number of endpoints");
    check.that(options.endpoints.size() <= most_voters, "quorum", "can ask 64 endpoints at most");
    check.that(!hedge.after && !hedge.percentile, "hedge", "cannot go with quorum, which asks every endpoint at once");
}

void check_endpoints(checker& check, const pipeline_options& options) {
    std::set<std::string_view> seen;
    for (const std::string& address : options.endpoints) {
        check.that(seen.insert(address).second, "endpoints", "lists " + address + " twice");
    }
    check.that(options.weights.size() <= options.endpoints.size(), "weights", "must not outnumber the endpoints");
    for (const int weight : options.weights) check.count("weights", weight, 1, max_weight);
    check.delay("slow_start", options.slow_start);
    check.count("eject.failures", options.eject.failures, 1);
    check.period("eject.out_for", options.eject.out_for);
    check.share("eject.at_most", options.eject.at_most);
}

void check_faults(checker& check, const fault_options& faults) {
    check.share("faults.latency.share", faults.latency.share);
    check.delay("faults.latency.delay", faults.latency.delay);
    check.share("faults.errors", faults.errors);
    check.share("faults.wrong_results", faults.wrong_results);
}

}  // namespace

std::optional<option_error> validate(const retry_options& options) {
    checker check;
    check.count("attempts", options.attempts, 1);
    check.delay("backoff", options.backoff);
    check.delay("max_backoff", options.max_backoff);
    check.that(!options.delays.empty() || options.backoff <= options.max_backoff, "backoff",
               "must not exceed max_backoff");
    for (const duration delay : options.delays) {
        check.delay("delays", delay);
        check.that(delay <= options.max_backoff, "delays", "must not exceed max_backoff");
    }
    check.that(options.delays.empty() || !options.backoff_function, "backoff_function", "cannot go with delays");
    if (options.budget) {
        check.that(*options.budget >= 0 && *options.budget <= 10, "budget", "must be a share from 0 to 10 (1000%)");
    }
    check.count("budget_floor", options.budget_floor, 0);
    return check.error;
}

std::optional<option_error> validate(const breaker_options& options) {
    checker check;
    if (options.failure_rate) check.positive_share("failure_rate", *options.failure_rate);
    if (const int* calls = std::get_if<int>(&options.window)) {
        check.count("window", *calls, 1);
    } else {
        check.period("window", std::get<duration>(options.window));
    }
    check.count("min_calls", options.min_calls, 1);
    if (options.failures) check.count("failures", *options.failures, 1);
    if (options.slow.over) check.period("slow.over", *options.slow.over);
    check.positive_share("slow.rate", options.slow.rate);
    check.period("open_for", options.open_for);
    check.count("probes", options.probes, 1);
    check.delay("ramp", options.ramp);
    if (options.probe_timeout) check.period("probe_timeout", *options.probe_timeout);
    return check.error;
}

std::optional<option_error> validate(const bulkhead_options& options) {
    checker check;
    if (const int* fixed = std::get_if<int>(&options.concurrent)) check.count("concurrent", *fixed, 1);
    check.count("queue", options.queue_size(), 0);
    check.delay("wait", options.longest_wait());
    check.that(!options.within || !options.within->within(), "within", "must not itself be within another bulkhead");
    check.positive_share("share", options.share);
    return check.error;
}

std::optional<option_error> validate(const limiter_options& options) {
    checker check;
    check.count("rate", options.rate.count, 1, most_units);
    check.period("rate", options.rate.per);
    if (options.burst) {
        check.that(options.algorithm == limit_algorithm::token_bucket, "burst", "applies only to the token bucket");
        check.count("burst", *options.burst, 1, most_units);
        const double periods =
            static_cast<double>(*options.burst) / static_cast<double>(std::max<std::int64_t>(options.rate.count, 1));
        check.that(options.rate.per * periods <= longest_duration, "burst", "must refill within 3650 days");
    }
    check.count("queue", options.queue, 0);
    if (options.wait) check.delay("wait", *options.wait);
    check.count("max_keys", options.max_keys, 1, most_units);
    return check.error;
}

std::optional<option_error> validate(const pipeline_options& options) {
    checker check;
    check_timeouts(check, options.timeout);
    check.nested("retry", validate(options.retry));
    check.nested("breaker", validate(options.breaker));
    check.nested("bulkhead", validate(options.bulkhead));
    check.count("rate", options.rate.count, 0, most_units);
    check.period("rate", options.rate.per);
    check_redundancy(check, options);
    check_endpoints(check, options);
    check_faults(check, options.faults);
    return check.error;
}

}  // namespace seawall
