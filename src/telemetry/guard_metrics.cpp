// The names and labels here are a promise to dashboards and alert rules. docs/telemetry.md lists them.
#include "telemetry/guard_metrics.hpp"

#include <limits>
#include <map>

#include "core/seconds.hpp"
#include "telemetry/text.hpp"
#include "telemetry/threshold_alerts.hpp"

namespace seawall::telemetry {
namespace {

void add_calls(exposition& out, const labels& dependency, const counters& counted) {
    out.counter("calls_total", "Calls to a dependency, refused ones included.", dependency, counted.calls);
    out.counter("attempts_total", "Attempts started, retries and hedges included.", dependency, counted.attempts);
    for (std::size_t index = 0; index < counted.failures.size(); ++index) {
        out.counter("call_failures_total", "Calls that failed or were refused, before any fallback.",
                    with(dependency, "reason", seawall::name_of(static_cast<reason>(index))), counted.failures[index]);
    }
    for (std::size_t index = 0; index < counted.events.size(); ++index) {
        out.counter("guard_events_total", "Actions of a dependency's guards.",
                    with(dependency, "event", seawall::name_of(static_cast<event_kind>(index))), counted.events[index]);
    }
}

void add_guards(exposition& out, const labels& dependency, const pipeline_status& status) {
    for (const breaker_state state : {breaker_state::closed, breaker_state::open, breaker_state::half_open}) {
        out.gauge("breaker_state", "1 for the state that the breaker is in.",
                  with(dependency, "state", seawall::name_of(state)), status.breaker.state == state);
    }
    // A count, since callers choose the kinds, and must not be able to add series.
    out.gauge("breaker_kinds_cut_off", "Kinds of call that the breaker refuses.", dependency,
              status.breaker.cut_off.size());
    add_bulkhead(out, "bulkhead", dependency, status.bulkhead);
    if (status.budget.enabled) {
        out.gauge("retry_budget_allowed", "Retries allowed in the last 10 s.", dependency, status.budget.allowed);
        out.gauge("retry_budget_spent", "Retries and hedges made in the last 10 s.", dependency, status.budget.spent);
    }
    out.gauge("attempt_timeout_seconds", "The attempt timeout in force.", dependency,
              detail::in_seconds(status.attempt_timeout));
    out.gauge("throttled_ratio", "The share of calls that the throttle refuses.", dependency, status.throttled_share);
    out.gauge("cool_down_seconds", "How much longer calls are held back after a 429.", dependency,
              detail::in_seconds(status.cooling_down_for.value_or(duration{})));
    out.gauge("injecting_faults", "1 while faults are injected.", dependency, status.injecting_faults);
}

void add_endpoint(exposition& out, const labels& endpoint, const endpoint_status& status) {
    out.counter("endpoint_attempts_total", "Attempts sent to an endpoint.", endpoint, status.attempts);
    out.counter("endpoint_failures_total", "Attempts that failed at an endpoint.", endpoint, status.failures);
    out.gauge("endpoint_in_flight", "Attempts in flight at an endpoint.", endpoint, status.in_flight);
    out.gauge("endpoint_ejected", "1 while an endpoint is ejected.", endpoint, status.ejected_for.has_value());
    out.gauge("endpoint_avoided", "1 while an endpoint gets few calls for being slow or failing.", endpoint,
              status.avoided);
    out.gauge("endpoint_healthy", "0 while an endpoint is left out as unhealthy.", endpoint, status.healthy);
    out.gauge("endpoint_weight", "An endpoint's part of its full share; below 1 in a slow start.", endpoint,
              status.weight);
}

}  // namespace

void hide_secrets(std::vector<endpoint_status>& endpoints) {
    std::map<std::string, int> seen;
    for (endpoint_status& endpoint : endpoints) {
        endpoint.address = std::string{public_address(endpoint.address)};
        if (const int count = ++seen[endpoint.address]; count > 1) endpoint.address += '#' + std::to_string(count);
    }
}

void add_pipeline(exposition& out, const labels& dependency, const pipeline_status& status) {
    add_calls(out, dependency, status.counters);
    add_guards(out, dependency, status);
    for (const endpoint_status& endpoint : status.endpoints) {
        add_endpoint(out, with(dependency, "endpoint", endpoint.address), endpoint);
    }
}

void add_latency_and_fallbacks(exposition& out, const labels& dependency, const detail::call_totals& totals) {
    out.counter("fallbacks_total", "Failed calls that a fallback followed.", dependency, totals.fallbacks);
    auto& latency =
        out.histogram("call_duration_seconds", "Time that calls took, of those that made an attempt.", dependency);
    latency.sample_sum = static_cast<double>(totals.latency_microseconds) / 1e6;
    latency.bucket.reserve(totals.latency.size());
    for (std::size_t index = 0; index < totals.latency.size(); ++index) {
        latency.sample_count += totals.latency[index];
        const bool bounded = index < detail::exported_bounds.size();
        latency.bucket.push_back({latency.sample_count, bounded ? detail::in_seconds(detail::exported_bounds[index])
                                                                : std::numeric_limits<double>::infinity()});
    }
}

void add_keys(exposition& out, const labels& dependency, const std::vector<pipeline>& members,
              const detail::call_totals& dropped) {
    detail::call_totals totals = dropped;
    int open = 0;
    for (const pipeline& member : members) {
        totals += detail::call_meter::read(member);
        if (member.breaker().status(member.clock().now()).state != breaker_state::closed) ++open;
    }
    add_calls(out, dependency, totals.counters);
    add_latency_and_fallbacks(out, dependency, totals);
    out.gauge("keyed_pipelines", "Pipelines that a registry holds for a dependency's keys.", dependency,
              members.size());
    out.gauge("keyed_breakers_open", "Those of them whose breaker is not closed.", dependency, open);
}

void add_bulkhead(exposition& out, const std::string& prefix, const labels& owner, const bulkhead_status& bulkhead) {
    if (!bulkhead.enabled) return;
    out.gauge(prefix + "_limit", "The most calls that may be in flight.", owner, bulkhead.limit);
    if (bulkhead.adaptive) {
        out.gauge(prefix + "_limiting", "1 while an automatic bulkhead holds a backlog down.", owner,
                  bulkhead.limiting);
    }
    out.gauge(prefix + "_in_flight", "Calls that hold a slot.", owner, bulkhead.in_flight);
    out.gauge(prefix + "_waiting", "Calls that wait for a slot.", owner, bulkhead.waiting);
}

void add_inbound(exposition& out, const labels& guard, const inbound_status& status) {
    out.counter("inbound_admitted_total", "Requests that an inbound guard admitted.", guard, status.admitted);
    out.counter("inbound_late_total", "Admitted requests that ended after their caller had left.", guard, status.late);
    for (std::size_t index = 0; index < status.refused.size(); ++index) {
        out.counter("inbound_refused_total", "Requests that an inbound guard refused.",
                    with(guard, "reason", seawall::name_of(static_cast<reason>(index))), status.refused[index]);
    }
    add_bulkhead(out, "inbound", guard, status.bulkhead);
    for (const inbound_status::limit& each : status.limits)
        add_limit(out, with(guard, "limit", each.name), each.status);
}

void add_limit(exposition& out, const labels& limit, const limiter_status& status) {
    out.counter("limit_admitted_total", "Requests that a limit admitted.", limit, status.admitted);
    out.counter("limit_delayed_total", "Requests that waited in a limit's queue.", limit, status.delayed);
    out.counter("limit_refused_total", "Requests that a limit refused.", limit, status.refused);
    out.counter("limit_would_delay_total", "Requests that an observed limit would have made wait.", limit,
                status.would_delay);
    out.counter("limit_would_refuse_total", "Requests that an observed limit would have refused.", limit,
                status.would_refuse);
    out.gauge("limit_keys", "Keys that a limit tracks.", limit, status.keys);
    out.gauge("limit_waiting", "Requests in a limit's queue.", limit, status.waiting);
}

void add_queue(exposition& out, const labels& queue, const queue_status& status, const queue_options& bounds) {
    out.counter("queue_delivered_total", "Messages that a queue has ever delivered.", queue, status.delivered);
    out.gauge("queue_waiting", "Messages that wait, those in flight included.", queue, status.waiting);
    out.gauge("queue_in_flight", "Messages that this process is delivering.", queue, status.in_flight);
    out.gauge("queue_quarantined", "Messages in quarantine.", queue, status.quarantined);
    out.gauge("queue_bytes", "The size of the messages that wait or are quarantined.", queue, status.bytes);
    out.gauge("queue_fill_ratio", "The share that a queue has used of its nearer bound.", queue,
              fill_of(status, bounds));
    out.gauge("queue_oldest_seconds", "How long the oldest message has waited.", queue,
              detail::in_seconds(status.oldest));
    out.gauge("queue_paused", "1 while a queue is paused.", queue, status.paused.has_value());
    out.gauge("queue_available", "1 while a queue's store can be used.", queue, status.available);
    if (!status.lanes) return;
    out.gauge("queue_failing_destinations", "Destinations that a queue is backing off from.", queue,
              status.lanes->failing);
}

void add_outputs(exposition& out, const std::vector<output_status>& outputs) {
    for (const output_status& status : outputs) {
        const labels output = label("output", status.name);
        out.counter("telemetry_sent_total", "Log lines, alerts or traced requests that were delivered.", output,
                    status.sent);
        out.counter("telemetry_dropped_total", "Log lines, alerts or traced requests that were lost.", output,
                    status.dropped);
        out.gauge("telemetry_waiting", "Items in an output's buffer.", output, status.waiting);
        out.gauge("telemetry_failing", "1 if an output's last delivery failed.", output, status.failing);
    }
}

}  // namespace seawall::telemetry
