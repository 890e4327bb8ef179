// Ranges that the engine's `validate` enforces are not repeated here.
#include <algorithm>
#include <memory>

#include <fmt/format.h>

#include "config/keys/destination_keys.hpp"
#include "config/keys/http_bindings.hpp"
#include "config/keys/keys.hpp"
#include "config/parse/values.hpp"

namespace seawall::config {
namespace {

binding auto_or(std::function<void()> turn_off, binding settings) {
    return either(
        {word("auto").by_default("`auto`"), word("true"), word("false", std::move(turn_off)), std::move(settings)});
}

// A guard that is automatic until the file says `false`, or writes any of its keys.
template <class Options>
binding guard(Options& into, std::vector<key> keys) {
    return auto_or([&into] { into = {.enabled = off}; }, section(std::move(keys)).then([&into](const input& from) {
        if (!from.entries().empty()) into.automatic = false;
    }));
}

// A guard that is off unless it is given. `false` undoes one that `<<` merged in.
binding extra(binding settings) {
    return either({word("false"), std::move(settings)}).by_default("`false`");
}

binding unstoppable(binding timeout) {
    timeout.accept = [accept = std::move(timeout.accept)](const input& from) {
        if (parse_flag(from.text().value_or("")) == false) from.refuse("a timeout cannot be turned off");
        return accept(from);
    };
    return timeout;
}

binding status_list(std::vector<int>& into) {
    return list_of(into, [](int& item) { return status_code(item, 400); })
        .by_default(into.empty() ? "" : fmt::format("`[{}]`", fmt::join(into, ", ")));
}

binding adaptive_timeout_keys(adaptive_timeout_options& into) {
    return extra(section({
        {"percentile", percentile(into.percentile), "The latency to follow, such as `p99.9`.", required},
        {"padding", delay(into.padding), "Added to that latency."},
        {"floor", delay(into.floor), "The minimum timeout."},
    }));
}

// Whoever raises one timeout above the other's default does not mean to be cut off by that default.
void follow_the_longer(const input& from, timeout_options& into) {
    const timeout_options usual;
    if (!from.has("attempt")) into.attempt = std::max(usual.attempt, into.total);
    if (!from.has("total")) into.total = std::max(usual.total, into.attempt);
}

binding timeout_keys(timeout_options& engine, transport_timeouts& transport) {
    binding idle = period(transport.idle)
                       .then([&transport](const input&) { transport.stream_idle = transport.idle; })
                       .by_default(fmt::format("`{}`; in a stream or tunnel, `{}`", format_duration(transport.idle),
                                               format_duration(transport.stream_idle)));
    binding keys = section({
        {"connect", unstoppable(period(transport.connect)), "The time to open a connection."},
        {"attempt", unstoppable(delay(engine.attempt)),
         "The time for one attempt, from the request's last byte until the response is committed. If not set, it rises "
         "with `total`."},
        {"total", unstoppable(delay(engine.total)),
         "The time from arrival until commit, including waits and retries, but not an upload in progress. If not set, "
         "it rises with `attempt`."},
        {"first_event", extra(period(transport.first_event)),
         "The time from a stream's headers to its first event, where it is then committed. If `attempt` and `total` "
         "are not set, they are at least twice this."},
        {"idle", unstoppable(std::move(idle)),
         "The maximum time without data in a body or stream, in either direction."},
        {"body", unstoppable(period(transport.body)), "The time for a whole upload or download. Streams are exempt."},
        {"adaptive", adaptive_timeout_keys(engine.adaptive),
         "Sets the attempt timeout from measured latency, up to `attempt`."},
    });
    return unstoppable(std::move(keys).then([&engine, &transport](const input& from) {
        if (transport.first_event && !from.has("attempt") && !from.has("total"))
            engine.total = std::clamp(2 * *transport.first_event, engine.total, longest_duration);
        follow_the_longer(from, engine);
    }));
}

binding breaker_keys(breaker_options& into) {
    binding slow = section({
        {"over", delay(into.slow.over), "A call that takes longer is slow.", required},
        {"rate", share(into.slow.rate), "The share of slow calls that opens the breaker."},
    });
    return guard(
        into,
        {
            {"failure_rate", share(into.failure_rate).by_default("`50%`"),
             "The breaker opens when this share of the calls in the window fail."},
            {"window", either({delay(into.window), count(into.window)}),
             "The sliding window for the rates: a time, or a number of calls."},
            {"min_calls", count(into.min_calls), "The minimum number of calls in the window before a rate counts."},
            {"failures", count(into.failures),
             "The breaker opens after this many failures in a row. If set alone, it replaces `failure_rate`."},
            {"slow", extra(std::move(slow)), "Also opens the breaker on slow calls."},
            {"open_for", delay(into.open_for), "How long the breaker stays open before it sends a probe."},
            {"probes", count(into.probes), "The number of probes that must all succeed to close it."},
            {"probe_timeout", delay(into.probe_timeout).by_default("`timeout.total`"),
             "How long a probe may stay unanswered."},
            {"ramp", delay(into.ramp), "After it closes, traffic returns gradually over this long."},
        });
}

binding own_bulkhead_keys(dependency& into, const defined_names& names) {
    std::vector<key> keys = bulkhead_keys(into.options.bulkhead);
    keys.push_back({"within", name_from("bulkheads", names.bulkheads, into.within),
                    "A shared bulkhead, from `bulkheads`, in which each call also needs a slot."});
    return auto_or([&into] { into.options.bulkhead.enabled = off; }, section(std::move(keys)));
}

binding eject_keys(eject_options& into) {
    return guard(
        into, {
                  {"failures", count(into.failures), "Failed attempts in a row that eject an endpoint."},
                  {"for", delay(into.out_for), "How long it stays ejected."},
                  {"at_most", share(into.at_most), "The maximum share of the endpoints that may be ejected at once."},
              });
}

binding hedge_keys(hedge_options& into) {
    return extra(section({
        {"after", either({delay(into.after), percentile(into.percentile)}),
         "When the next attempt starts, such as `50ms` or `p95`.", required},
        {"attempts", count(into.attempts), "The maximum number of concurrent attempts, including the first."},
    }));
}

binding fault_keys(fault_options& into, std::optional<schedule_settings>& schedule) {
    binding latency = section({
        {"share", share(into.latency.share), "The share of attempts that are delayed.", required},
        {"delay", delay(into.latency.delay), "The delay to add.", required},
    });
    return extra(section({
        {"enabled", flag(into.enabled), "Injects faults from the start. `seawall faults` switches this at run time."},
        {"latency", std::move(latency), "Delays attempts."},
        {"errors", share(into.errors), "The share of attempts that fail without being sent."},
        {"wrong_results", share(into.wrong_results), "The share of attempts whose response is corrupted."},
        {"schedule", fault_schedule_keys(schedule),
         "Injects the faults on a schedule. It stops if callers are affected."},
    }));
}

binding header_keys(header_edits& into) {
    return section({
        {"set", header_map(into.set), "Headers to set, replacing the caller's."},
        {"remove", list_of(into.remove, removable_header), "Headers to remove from the request."},
    });
}

binding connection_keys(connection_upkeep& into) {
    binding silence = period(into.keep_alive).then([&into](const input& from) {
        if (into.keep_alive < std::chrono::seconds{1} || into.keep_alive > std::chrono::hours{9})
            from.refuse("must be from 1s to 9h");
    });
    return section({
        {"keep_alive", either({std::move(silence), word("false", [&into] { into.keep_alive.reset(); })}),
         "The idle time after which TCP keep-alive probes are sent."},
        {"max_age", period(into.max_age), "A connection older than this is not reused."},
    });
}

binding valid_keys(valid_answer& into) {
    return extra(section({
        {"content_type", list_of(into.content_types, media_type).by_default("any"), "The allowed content types."},
        {"json", flag(into.json), "Requires the body to be well-formed JSON."},
    }));
}

binding endpoint_list(dependency& into) {
    return list_of(into.endpoints, [&into](endpoint& item) {
        binding weighted = section({
            {"url", endpoint_url(item), "The endpoint.", required},
            {"weight", count(item.weight, 1, seawall::max_weight),
             "Its share of the calls, relative to the other weights."},
        });
        return either({endpoint_url(item), std::move(weighted)}).then([&into, &item](const input& from) {
            std::vector<std::string>& urls = into.options.endpoints;
            if (item.url.empty() || from.found().is_faulty(from.path_of("url"))) return;
            // The engine would say so too, but would quote a URL that may come from the environment.
            if (std::ranges::find(urls, item.url) != urls.end()) return from.refuse("this endpoint is listed twice");
            urls.push_back(item.url);
            if (item.weight == 1) return;
            into.options.weights.resize(urls.size(), 1);
            into.options.weights.back() = item.weight;
        });
    });
}

binding balance_keys(dependency& into) {
    balance& how = into.options.balance;
    binding hashed =
        section({{"hash", session_key(into.hash_by),
                  "Requests with the same value go to the same endpoint, unless it is overloaded.", required}});
    return either({word("least-loaded", [&how] { how = balance::least_loaded; }).by_default("`least-loaded`"),
                   word("round-robin", [&how] { how = balance::round_robin; }),
                   word("failover", [&how] { how = balance::failover; }),
                   std::move(hashed).then([&how](const input&) { how = balance::hash; })});
}

}  // namespace

binding retry_keys(retry_options& into, std::vector<int>& statuses) {
    binding exact_delays =
        list_of(into.delays, [](duration& item) { return delay(item); }).then([&into](const input& from) {
            if (into.delays.empty()) from.refuse("needs a duration, or a list of them");
        });
    return guard(
        into,
        {
            {"attempts", count(into.attempts), "The maximum number of attempts, including the first."},
            {"backoff", either({delay(into.backoff), std::move(exact_delays)}),
             "The first delay, which then doubles. A list gives exact delays, and its last one repeats."},
            {"max_backoff", delay(into.max_backoff), "The maximum delay, and the longest `Retry-After` to wait for."},
            {"jitter",
             choice(into.jitter, {{"full", jitter::full},
                                  {"equal", jitter::equal},
                                  {"decorrelated", jitter::decorrelated},
                                  {"none", jitter::none}}),
             "How delays are randomised."},
            {"statuses", status_list(statuses), "The statuses that are retried."},
            {"budget", either({share(into.budget), word("false", [&into] { into.budget.reset(); })}),
             "Retries allowed, as a share of the calls in the last 10 s."},
            {"budget_floor", count(into.budget_floor), "Retries allowed in 10 s on top of `budget`."},
        });
}

binding failure_status_list(std::optional<std::vector<int>>& into) {
    const auto given = std::make_shared<std::vector<int>>();
    return status_list(*given).then([&into, given](const input&) { into = *given; });
}

std::vector<key> bulkhead_keys(bulkhead_options& into) {
    const auto make_auto = [&into] { into.concurrent = adaptive; };
    const auto defaults = [](const auto& automatic, const auto& otherwise) {
        return fmt::format("`{}`; with a number for `concurrent`, `{}`", automatic, otherwise);
    };
    const bulkhead_options usual;
    const bulkhead_options fixed{.concurrent = 1};
    return {
        {"concurrent",
         either({word("auto", make_auto).by_default("`auto`"), word("adaptive", make_auto), count(into.concurrent)}),
         "The concurrency limit. `auto` (or `adaptive`) limits calls only while there is a backlog."},
        {"queue", count(into.queue).by_default(defaults(usual.queue_size(), fixed.queue_size())),
         "How many calls may wait for a slot."},
        {"wait",
         delay(into.wait).by_default(
             defaults(format_duration(usual.longest_wait()), format_duration(fixed.longest_wait()))),
         "The maximum wait for a slot."},
        {"share", share(into.share),
         "The share of the slots and the queue that one caller may hold. See a route's `share_by`."},
    };
}

binding dependency_keys(dependency& into, const defined_names& names) {
    pipeline_options& options = into.options;
    return section({
        {"endpoints", endpoint_list(into),
         "`http://` or `https://` URLs, each with an optional base path and query, or `unix:PATH`. For plain TCP: "
         "`tcp://`, "
         "`tls://` or `tcp+unix:PATH`. A route needs these, `destinations`, `discover` or `run`."},
        {"destinations", destination_keys(into.destinations),
         "Lets each request name its own URL, as for webhooks. Each host gets its own guards."},
        {"discover", discover_keys(into.discover),
         "Service discovery: finds the endpoints, and keeps the list up to date."},
        {"run", run_keys(into.run), "Starts the endpoints as child processes, and keeps them running."},
        {"quarantine", quarantine_keys(into.quarantine, names),
         "With `run`: isolates poison requests, which kill or hang replicas, by sending them to another dependency."},
        {"health", health_keys(into.health), "Health checks. Calls go only to the endpoints that pass."},
        {"slow_start", delay(options.slow_start),
         "How long a new or returning endpoint takes to reach its full share of calls."},
        {"balance", balance_keys(into),
         "How to balance load over the endpoints. `failover` uses them in the listed order."},
        {"eject", eject_keys(options.eject),
         "Ejects an endpoint that keeps failing. Setting any key gives a fixed rule."},
        {"host",
         choice(into.host, {{"preserve", host_header::preserve}, {"endpoint", host_header::endpoint}})
             .by_default("`preserve`; for `https`, `endpoint`"),
         "Which `Host` header to send: the caller's (`preserve`) or the endpoint's."},
        {"protocol",
         choice(into.protocol,
                {{"auto", http_version::automatic}, {"http1", http_version::http1}, {"http2", http_version::http2}}),
         "The HTTP version. `auto` uses HTTP/2 for gRPC, and where TLS offers it."},
        {"tls", client_tls_keys(into.tls), "How to verify `https` endpoints, and the client certificate to send."},
        {"forwarded", flag(into.forwarded).by_default("`true`; with `destinations`, `false`"),
         "Whether to send `X-Forwarded-*`, `Via` and `Seawall-*` headers."},
        {"headers", header_keys(into.headers), "Changes to each request's headers."},
        {"idempotency_key", flag(into.idempotency_key),
         "Set this if the dependency honours `Idempotency-Key`. A POST or PATCH with a key may then be retried."},
        {"unprocessed", status_list(into.unprocessed),
         "Statuses that guarantee that the request had no effect, so that it is safe to repeat."},
        {"failure_statuses", failure_status_list(into.failure_statuses).by_default("every 5xx"),
         "The statuses that count as failures, for the guards and for fallbacks."},
        {"max_response", size(into.max_response), "The maximum size of a response body. Streams are exempt."},
        {"valid", valid_keys(into.valid), "Validates 2xx responses. An invalid one counts as a failure."},
        {"connections", connection_keys(into.connections),
         "Connection settings, for firewalls that drop idle connections."},
        {"streams", count(into.streams), "The maximum number of open streams."},
        {"timeout", timeout_keys(options.timeout, into.timeout), "Timeouts. They cannot be turned off."},
        {"retry", retry_keys(options.retry, into.retry_statuses),
         "Retries a failed attempt when that is safe. Setting any key gives a fixed rule."},
        {"breaker", breaker_keys(options.breaker),
         "The circuit breaker, which refuses calls that keep failing. Setting any key gives a fixed rule."},
        {"bulkhead", own_bulkhead_keys(into, names), "Limits concurrent calls."},
        {"rate", extra(frequency(options.rate)),
         "Paces attempts evenly, up to this rate. With a `store`, the sidecars share it."},
        {"cool_down", flag(options.cool_down),
         "After a 429, also holds back later calls for its `Retry-After`, up to 5 minutes."},
        {"throttle", flag(options.throttle.enabled),
         "Client-side throttling: refuses calls locally, in proportion to the dependency's own refusals."},
        {"hedge", hedge_keys(options.hedge),
         "Starts another attempt while the first is slow, and uses the first response."},
        {"quorum", extra(count(options.quorum, 1)),
         "Sends each call to every endpoint, and requires this many to agree."},
        {"facts", fact_keys(into.facts), "Facts about the dependency, for `seawall check` and `seawall simulate`."},
        waiver_key(into.waivers),
        {"faults", fault_keys(options.faults, into.fault_schedule), "Faults to inject, for rehearsing an outage."},
    });
}

}  // namespace seawall::config
