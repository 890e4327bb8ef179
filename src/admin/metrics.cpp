// The names and labels here are a promise to dashboards and alert rules. docs/admin.md lists them.
#include <algorithm>
#include <chrono>
#include <limits>
#include <utility>

#include <fmt/core.h>
#include <prometheus/text_serializer.h>

#include "admin/snapshot.hpp"

namespace seawall::admin {
namespace {

using labels = std::vector<prometheus::ClientMetric::Label>;

labels with(labels known, std::string name, std::string_view value) {
    known.push_back({std::move(name), std::string{value}});
    return known;
}

double in_seconds(duration span) {
    return std::chrono::duration<double>{span}.count();
}

// Gathers samples into families, in the order in which each name first appears.
class exposition {
public:
    void counter(std::string_view name, std::string_view help, const labels& about, std::uint64_t value) {
        sample(name, help, prometheus::MetricType::Counter, about).counter.value = static_cast<double>(value);
    }

    template <class Number>
    void gauge(std::string_view name, std::string_view help, const labels& about, Number value) {
        sample(name, help, prometheus::MetricType::Gauge, about).gauge.value = static_cast<double>(value);
    }

    prometheus::ClientMetric::Histogram& histogram(std::string_view name, std::string_view help, const labels& about) {
        return sample(name, help, prometheus::MetricType::Histogram, about).histogram;
    }

    std::string text() const { return prometheus::TextSerializer{}.Serialize(families_); }

private:
    prometheus::ClientMetric& sample(std::string_view name, std::string_view help, prometheus::MetricType type,
                                     const labels& about) {
        const std::string full_name = fmt::format("seawall_{}", name);
        auto family = std::ranges::find(families_, full_name, &prometheus::MetricFamily::name);
        if (family == families_.end()) family = families_.insert(family, {full_name, std::string{help}, type, {}});
        family->metric.emplace_back().label = about;
        return family->metric.back();
    }

    std::vector<prometheus::MetricFamily> families_;
};

void add_route(exposition& out, const labels& route, const sidecar::request_counts& counts) {
    for (std::size_t index = 0; index < counts.endings.size(); ++index) {
        out.counter("requests_total", "Requests, by how they ended.",
                    with(route, "outcome", name_of(static_cast<sidecar::ending>(index))), counts.endings[index]);
    }
    for (std::size_t index = 0; index < counts.status_classes.size(); ++index) {
        out.counter("responses_total", "Responses sent to callers, by status class.",
                    with(route, "class", fmt::format("{}xx", index + 1)), counts.status_classes[index]);
    }
    for (std::size_t index = 0; index < counts.cache_lookups.size(); ++index) {
        out.counter("cache_lookups_total", "Requests to a route's cache, by what it had.",
                    with(route, "result", name_of(static_cast<sidecar::cache_result>(index))),
                    counts.cache_lookups[index]);
    }
    auto& latency =
        out.histogram("request_duration_seconds", "Time from a request's head to its response's head.", route);
    latency.sample_sum = in_seconds(duration{counts.latency_nanoseconds});
    for (std::size_t index = 0; index < counts.latency.size(); ++index) {
        latency.sample_count += counts.latency[index];
        const bool bounded = index < sidecar::latency_bounds.size();
        latency.bucket.push_back({latency.sample_count, bounded ? in_seconds(sidecar::latency_bounds[index])
                                                                : std::numeric_limits<double>::infinity()});
    }
}

void add_calls(exposition& out, const labels& dependency, const counters& counted) {
    out.counter("calls_total", "Calls to a dependency, refused ones included.", dependency, counted.calls);
    out.counter("attempts_total", "Attempts started, retries and hedges included.", dependency, counted.attempts);
    for (std::size_t index = 0; index < counted.failures.size(); ++index) {
        out.counter("call_failures_total", "Calls that failed or were refused, before any fallback.",
                    with(dependency, "reason", name_of(static_cast<reason>(index))), counted.failures[index]);
    }
    for (std::size_t index = 0; index < counted.events.size(); ++index) {
        out.counter("guard_events_total", "Actions of a dependency's guards.",
                    with(dependency, "event", name_of(static_cast<event_kind>(index))), counted.events[index]);
    }
}

void add_bulkhead(exposition& out, const std::string& prefix, const labels& owner, const bulkhead_status& bulkhead) {
    if (!bulkhead.enabled) return;
    out.gauge(prefix + "_limit", "The most calls that may be in flight.", owner, bulkhead.limit);
    out.gauge(prefix + "_in_flight", "Calls that hold a slot.", owner, bulkhead.in_flight);
    out.gauge(prefix + "_waiting", "Calls that wait for a slot.", owner, bulkhead.waiting);
}

void add_guards(exposition& out, const labels& dependency, const pipeline_status& status) {
    for (const breaker_state state : {breaker_state::closed, breaker_state::open, breaker_state::half_open}) {
        out.gauge("breaker_state", "1 for the state that the breaker is in.", with(dependency, "state", name_of(state)),
                  status.breaker.state == state);
    }
    add_bulkhead(out, "bulkhead", dependency, status.bulkhead);
    if (status.budget.enabled) {
        out.gauge("retry_budget_allowed", "Retries allowed in the last 10 s.", dependency, status.budget.allowed);
        out.gauge("retry_budget_spent", "Retries and hedges made in the last 10 s.", dependency, status.budget.spent);
    }
    out.gauge("attempt_timeout_seconds", "The attempt timeout in force.", dependency,
              in_seconds(status.attempt_timeout));
    out.gauge("throttled_ratio", "The share of calls that the throttle refuses.", dependency, status.throttled_share);
    out.gauge("injecting_faults", "1 while faults are injected.", dependency, status.injecting_faults);
}

void add_endpoint(exposition& out, const labels& endpoint, const endpoint_status& status) {
    out.counter("endpoint_attempts_total", "Attempts sent to an endpoint.", endpoint, status.attempts);
    out.counter("endpoint_failures_total", "Attempts that failed at an endpoint.", endpoint, status.failures);
    out.gauge("endpoint_in_flight", "Attempts in flight at an endpoint.", endpoint, status.in_flight);
    out.gauge("endpoint_ejected", "1 while an endpoint is ejected.", endpoint, status.ejected_for.has_value());
}

void add_limit(exposition& out, const labels& limit, const limiter_status& status) {
    out.counter("limit_admitted_total", "Requests that a limit admitted.", limit, status.admitted);
    out.counter("limit_delayed_total", "Requests that waited in a limit's queue.", limit, status.delayed);
    out.counter("limit_refused_total", "Requests that a limit refused.", limit, status.refused);
    out.gauge("limit_keys", "Keys that a limit tracks.", limit, status.keys);
    out.gauge("limit_waiting", "Requests in a limit's queue.", limit, status.waiting);
}

void add_queue(exposition& out, const labels& queue, const queue_status& status) {
    out.counter("queue_delivered_total", "Messages that a queue has ever delivered.", queue, status.delivered);
    out.gauge("queue_waiting", "Messages that wait, those in flight included.", queue, status.waiting);
    out.gauge("queue_in_flight", "Messages that this sidecar is delivering.", queue, status.in_flight);
    out.gauge("queue_quarantined", "Messages in quarantine.", queue, status.quarantined);
    out.gauge("queue_bytes", "The size of the messages that wait or are quarantined.", queue, status.bytes);
    out.gauge("queue_oldest_seconds", "How long the oldest message has waited.", queue, in_seconds(status.oldest));
    out.gauge("queue_paused", "1 while a queue is paused.", queue, status.paused.has_value());
    out.gauge("queue_available", "1 while a queue's store can be used.", queue, status.available);
}

labels label(std::string name, std::string_view value) {
    return with({}, std::move(name), value);
}

void add_pressure(exposition& out, const pressure_status& status) {
    const auto& [memory, descriptors] = status.reading;
    out.gauge("memory_used_bytes", "Resident memory, without mapped files.", {}, memory.used);
    out.gauge("memory_ceiling_bytes", "The ceiling on memory.", {}, memory.ceiling);
    out.gauge("descriptors_used", "Open file descriptors.", {}, descriptors.used);
    out.gauge("descriptors_ceiling", "The ceiling on file descriptors.", {}, descriptors.ceiling);
    for (const priority rank : {priority::critical, priority::normal, priority::sheddable}) {
        out.gauge("pressure_shedding", "1 while Seawall's own pressure refuses this priority.",
                  label("priority", name_of(rank)), status.shedding && rank >= *status.shedding);
    }
    out.counter("pressure_refused_total", "Requests refused for Seawall's own pressure.", {}, status.refused);
}

}  // namespace

std::string metrics_text(const snapshot& taken) {
    exposition out;
    out.gauge("ready", "1 while the sidecar takes traffic.", {}, taken.ready);
    out.gauge("connections", "Open connections from callers.", {}, taken.connections);
    for (const auto& [name, counts] : taken.routes) add_route(out, label("route", name), counts);
    add_route(out, label("route", ""), taken.unrouted);
    for (const auto& [name, status] : taken.dependencies) {
        const labels dependency = label("dependency", name);
        add_calls(out, dependency, status.counters);
        add_guards(out, dependency, status);
        for (const endpoint_status& endpoint : status.endpoints) {
            add_endpoint(out, with(dependency, "endpoint", endpoint.address), endpoint);
        }
    }
    for (const auto& [name, status] : taken.bulkheads)
        add_bulkhead(out, "shared_bulkhead", label("bulkhead", name), status);
    for (const auto& [name, status] : taken.limits) add_limit(out, label("limit", name), status);
    for (const auto& [name, share] : taken.brownouts) {
        out.gauge("brownout_ratio", "The share of optional requests that go straight to their fallback.",
                  label("dependency", name), share);
    }
    add_pressure(out, taken.pressure);
    for (const auto& [name, status] : taken.queues) add_queue(out, label("queue", name), status);
    return out.text();
}

}  // namespace seawall::admin
