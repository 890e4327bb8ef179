// The names and labels here are a promise to dashboards and alert rules. docs/telemetry.md lists them.
#include <algorithm>
#include <array>
#include <chrono>
#include <limits>

#include <fmt/core.h>

#include "admin/canaries.hpp"
#include "admin/destinations.hpp"
#include "admin/snapshot.hpp"
#include "core/latency_bounds.hpp"
#include "core/seconds.hpp"
#include "telemetry/guard_metrics.hpp"

namespace seawall::admin {
namespace {

using detail::exported_bounds;
using detail::in_seconds;
using telemetry::exposition;
using telemetry::label;
using telemetry::labels;
using telemetry::with;

static_assert(std::ranges::includes(proxy::latency_bounds, exported_bounds));

void add_route(exposition& out, const labels& route, const proxy::request_counts& counts) {
    for (std::size_t index = 0; index < counts.endings.size(); ++index) {
        out.counter("requests_total", "Requests, by how they ended.",
                    with(route, "outcome", name_of(static_cast<proxy::ending>(index))), counts.endings[index]);
    }
    for (std::size_t index = 0; index < counts.status_classes.size(); ++index) {
        out.counter("responses_total", "Responses sent to callers, by status class.",
                    with(route, "class", fmt::format("{}xx", index + 1)), counts.status_classes[index]);
    }
    for (std::size_t index = 0; index < counts.cache_lookups.size(); ++index) {
        out.counter("cache_lookups_total", "Requests to a route's cache, by result.",
                    with(route, "result", name_of(static_cast<proxy::cache_result>(index))),
                    counts.cache_lookups[index]);
    }
    auto& latency =
        out.histogram("request_duration_seconds", "Time from a request's head to its response's head.", route);
    latency.sample_sum = in_seconds(duration{counts.latency_nanoseconds});
    for (std::size_t index = 0; index < counts.latency.size(); ++index) {
        latency.sample_count += counts.latency[index];
        const bool bounded = index < proxy::latency_bounds.size();
        if (bounded && std::ranges::count(exported_bounds, proxy::latency_bounds[index]) == 0) continue;
        latency.bucket.push_back({latency.sample_count, bounded ? in_seconds(proxy::latency_bounds[index])
                                                                : std::numeric_limits<double>::infinity()});
    }
}

void add_tls(exposition& out, const proxy::tls_status& status) {
    const labels whose = with(label("side", status.side), "name", status.name);
    const auto count = [&](std::string_view result, std::uint64_t value) {
        out.counter("tls_handshakes_total", "TLS handshakes, by how they ended.", with(whose, "result", result), value);
    };
    count("full", status.full);
    count("resumed", status.resumed);
    count("failed", status.failed);
    if (status.expiry == 0) return;
    out.gauge("tls_expiry_timestamp_seconds", "When Seawall's own certificate expires.", whose, status.expiry);
}

void add_upkeep_metrics(exposition& out, const labels& dependency, const upkeep::upkeep_status& status) {
    if (const auto& health = status.health) {
        out.counter("health_checks_total", "Health checks made.", dependency, health->checks);
        out.counter("health_check_failures_total", "Health checks that failed.", dependency, health->failures);
    }
    if (const auto& found = status.discovery) {
        out.gauge("discovery_available", "1 while the last look-up gave a list.", dependency,
                  found->updated && found->fault.empty());
        out.counter("discovery_failures_total", "Look-ups that gave no list.", dependency, found->failures);
    }
    if (const auto& run = status.run) {
        out.gauge("replicas_wanted", "Replicas that should run.", dependency, run->wanted);
        out.gauge("replicas_serving", "Replicas that take calls.", dependency, run->serving);
        out.gauge("replicas_given_up", "Replicas that keep failing, and are tried only at the longest backoff.",
                  dependency, run->given_up);
        out.counter("replica_restarts_total", "Replicas restarted after a failure.", dependency, run->restarts);
    }
    if (const auto& held = status.quarantine)
        out.counter("diverted_requests_total", "Poison requests sent to the isolation dependency.", dependency,
                    held->diverted);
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

void add_identity(exposition& out, const identity::status& status) {
    for (std::size_t index = 0; index < status.tokens.size(); ++index) {
        out.counter("tokens_total", "Requests on routes with `auth`, by the result of checking their token.",
                    label("result", name_of(static_cast<identity::finding>(index))), status.tokens[index]);
    }
    out.counter("token_cache_misses_total", "Tokens that were verified, because no result was cached.", {},
                status.cache_misses);
    out.gauge("identity_keys", "Keys that verify tokens.", {}, status.keys);
    if (!status.jwks) return;
    for (const bool good : {true, false}) {
        out.counter("jwks_fetches_total", "Fetches of the key set.", label("result", good ? "success" : "failure"),
                    good ? status.jwks->succeeded : status.jwks->failed);
    }
    out.gauge("jwks_failing", "1 if the last fetch of the key set failed.", {}, !status.jwks->fault.empty());
}

}  // namespace

std::string metrics_text(const snapshot& taken) {
    exposition out;
    out.gauge("ready", "1 while the sidecar takes traffic.", {}, taken.ready);
    out.gauge("connections", "Open connections from callers.", {}, taken.connections);
    out.counter("reloads_total", "Reloads of the policy.", label("result", "applied"), taken.reloads.applied);
    out.counter("reloads_total", "Reloads of the policy.", label("result", "refused"), taken.reloads.refused);
    out.gauge("reload_refused", "1 if the last reload was refused.", {}, !taken.reloads.problem.empty());
    for (const auto& [name, counts] : taken.routes) add_route(out, label("route", name), counts);
    add_route(out, label("route", ""), taken.unrouted);
    for (const auto& [name, status] : taken.canaries) add_canary_metrics(out, label("route", name), status);
    for (const auto& [name, status] : taken.dependencies) add_pipeline(out, label("dependency", name), status);
    for (std::size_t index = 0; index < taken.upkeep.size(); ++index)
        add_upkeep_metrics(out, label("dependency", taken.dependencies[index].name), taken.upkeep[index]);
    for (std::size_t index = 0; index < taken.destinations.size(); ++index) {
        if (const auto& hosts = taken.destinations[index])
            add_destination_metrics(out, label("dependency", taken.dependencies[index].name), *hosts);
    }
    for (const auto& [name, status] : taken.bulkheads)
        add_bulkhead(out, "shared_bulkhead", label("bulkhead", name), status);
    for (const auto& [name, status] : taken.limits) add_limit(out, label("limit", name), status);
    for (const auto& [name, share] : taken.brownouts) {
        out.gauge("brownout_ratio", "The share of optional requests that go straight to their fallback.",
                  label("dependency", name), share);
    }
    for (const auto& [name, open] : taken.streams)
        out.gauge("streams", "Open streams, WebSockets and TCP connections.", label("dependency", name), open);
    add_pressure(out, taken.pressure);
    for (const proxy::tls_status& each : taken.tls) add_tls(out, each);
    for (std::size_t index = 0; index < taken.queues.size(); ++index) {
        const auto& [name, status] = taken.queues[index];
        add_queue(out, label("queue", name), status, taken.queue_bounds[index]);
    }
    std::int64_t left_behind = 0;
    for (const proxy::left_queue& each : taken.left_behind) {
        if (!each.served) left_behind += each.status.waiting + each.status.quarantined;
    }
    out.gauge("messages_left_behind", "Messages in queues that the policy does not have, and that nothing delivers.",
              {}, left_behind);
    add_outputs(out, taken.outputs);
    if (taken.store) {
        out.gauge("store_available", "1 while limits are shared through the store.", {}, taken.store->fault.empty());
        out.counter("store_local_decisions_total", "Requests whose limits were decided without the store.", {},
                    taken.store->local_decisions);
    }
    if (taken.tokens) add_identity(out, *taken.tokens);
    return out.text();
}

}  // namespace seawall::admin
