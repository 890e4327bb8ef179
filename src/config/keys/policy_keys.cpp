#include <algorithm>

#include <fmt/core.h>

#include "config/keys/http_bindings.hpp"
#include "config/keys/keys.hpp"
#include "config/keys/website_keys.hpp"
#include "config/parse/text.hpp"

namespace seawall::config {
namespace {

binding listener_keys(listener& into) {
    return either({
                      listen_address_or_path(into.address),
                      section({
                          {"address", listen_address_or_path(into.address), "Where this listener accepts connections.",
                           required},
                          {"tls", server_tls_keys(into.tls.emplace()), "Serves TLS on this listener, and requires it."},
                      }),
                  })
        .then([&into](const input& from) {
            if (!from.has("tls")) into.tls.reset();
        });
}

binding listen_keys(std::vector<listener>& into) {
    return either({
        listen_address_or_path(into.front().address),
        named(into, listener_keys).then([&into](const input& from) {
            if (into.empty()) from.refuse("needs an address, or at least one named listener");
        }),
    });
}

binding admin_keys(admin_settings& into) {
    return either({
        word("false", [&into] { into.enabled = false; }),
        section({
            {"listen", listen_address(into.listen), "The address of the admin port."},
            {"token", secret_token(into.token),
             "The bearer token or basic-auth password. Required unless the port is on loopback."},
        }),
    });
}

binding drain_keys(drain_settings& into) {
    return section({
        {"delay", delay(into.delay),
         "How long to keep serving after reporting not ready. With `register`, the default is `5s`."},
        {"timeout", delay(into.timeout), "How long requests in flight then have to finish."},
    });
}

binding inbound_keys(inbound_settings& into) {
    return section({
        {"header_timeout", period(into.header_timeout), "How long a caller may take to send a request's headers."},
        {"idle_timeout", period(into.idle_timeout), "How long a connection may be idle between requests."},
        {"max_header", size(into.max_header, kibibyte, kibibyte * kibibyte),
         "The maximum size of a request's line and headers."},
        {"max_body", size(into.max_body), "The maximum size of a request body."},
        {"max_connections", count(into.max_connections, 1), "The maximum number of open connections."},
        {"max_streams", count(into.max_streams, 1, 10000),
         "The maximum number of open streams on one HTTP/2 connection."},
    });
}

binding pressure_keys(pressure_options& into) {
    return either({
        word("true").by_default("`true`"),
        word("false", [&into] { into.enabled = off; }),
        section({
            {"memory", size(into.memory, 1).by_default("the system's"), "The ceiling on resident memory."},
            {"descriptors", large_count(into.descriptors, 1).by_default("the system's"),
             "The ceiling on open file descriptors."},
            {"sheddable", share(into.sheddable), "`sheddable` routes are refused from this share of either ceiling."},
            {"normal", share(into.normal), "`normal` routes are refused from this share."},
            {"critical", share(into.critical), "`critical` routes are refused from this share."},
        }),
    });
}

binding limit_keys(limit& into, const defined_names& names) {
    limiter_options& options = into.options;
    into.respond = static_response{.status = 429};
    return section({
                       {"rate", frequency(options.rate), "The rate allowed for each key.", required},
                       {"key", caller_key(into.key), "What identifies a caller. Requests without it share one quota."},
                       {"show_keys", flag(into.show_keys),
                        "Shows the most limited keys on the dashboard in clear, instead of as fingerprints."},
                       {"algorithm",
                        choice(options.algorithm, {{"token-bucket", limit_algorithm::token_bucket},
                                                   {"fixed-window", limit_algorithm::fixed_window},
                                                   {"sliding-window", limit_algorithm::sliding_window}}),
                        "How the quota is counted."},
                       {"burst", large_count(options.burst).by_default("the rate's count"),
                        "The size of the token bucket."},
                       {"queue", count(options.queue), "How many requests for each key may wait for quota."},
                       {"wait", delay(options.wait).by_default("the rate's period"), "The maximum wait in that queue."},
                       {"max_keys", large_count(options.max_keys),
                        "The maximum number of keys to track. Further keys share one quota."},
                       {"observe", flag(into.observe),
                        "A dry run: reports what it would refuse, but refuses and delays nothing."},
                       {"alert", flag(into.alert), "Sends an alert when this limit begins to refuse requests."},
                       {"respond", response_keys(*into.respond), "A fixed response to send instead of the usual 429."},
                       {"applies_to",
                        choice(into.applies_to, {{"all", audience::all},
                                                 {"authenticated", audience::authenticated},
                                                 {"anonymous", audience::anonymous}}),
                        "Which requests it counts: all, those with a valid token, or those without."},
                       {"when", request_condition(into.when.emplace()),
                        "Counts only the requests that match this condition."},
                       {"unless", request_condition(into.unless.emplace()),
                        "Exempts the requests that match this condition."},
                       {"overflow", name_from("queues", names.queues, into.overflow),
                        "A queue for requests over the quota, instead of refusing them."},
                       {"challenge", challenge_url(into.challenge), "A page that the 429 links to, such as a CAPTCHA."},
                   })
        .then([&into](const input& from) {
            if (!from.has("respond")) into.respond.reset();
            if (!from.has("when")) into.when.reset();
            if (!from.has("unless")) into.unless.reset();
        });
}

}  // namespace

binding name_from(std::string_view home, const std::vector<std::string>& names, std::string& into) {
    return scalar("name", "a name", "", [home, &names, &into](const std::string& written, const input& from) {
        if (std::ranges::find(names, trimmed(written)) == names.end()) {
            from.refuse(fmt::format("{} is not defined under `{}`", from.shown(), home), names);
        } else {
            into = std::string{trimmed(written)};
        }
        return true;
    });
}

binding policy_keys(policy& into, const defined_names& names) {
    const auto shared_keys = [](shared_bulkhead& item) { return section(bulkhead_keys(item.options)); };
    return section({
        {"service", service_keys(into.service),
         "Facts about this service, for `seawall check` and `seawall simulate`."},
        waiver_key(into.waivers),
        {"listen", listen_keys(into.listeners),
         "Where callers connect: `HOST:PORT` or `unix:PATH`, or several by name."},
        {"admin", admin_keys(into.admin), "The port for health checks, status and metrics. It is on by default."},
        {"workers", either({word("auto").by_default("`auto`"), count(into.workers, 1, 256)}),
         "Threads that serve requests. `auto` is one for each core, within the cgroup's CPU limit."},
        {"pin_workers", flag(into.pin_workers), "Pins each worker thread to one core."},
        {"drain", drain_keys(into.drain), "Graceful shutdown, on SIGTERM."},
        {"register", register_keys(into.registration, names),
         "Registers this sidecar with Consul or Eureka while it is ready."},
        {"trusted_proxies", list_of(into.trusted_proxies, cidr), "Proxies whose `X-Forwarded-For` is trusted."},
        {"inbound", inbound_keys(into.inbound), "Timeouts and maximum sizes for incoming requests."},
        {"error_page", error_page_keys(into.error_page),
         "The page that browsers get for Seawall's own responses: built in, an HTML file, or JSON with `false`."},
        {"pressure", pressure_keys(into.pressure),
         "Sheds requests when Seawall runs short of memory or file descriptors."},
        {"logs", log_keys(into.telemetry.logs, into.logged), "JSON logs of events and of requests."},
        {"traces", trace_keys(into.telemetry.traces), "Exports a span for each request, call and attempt."},
        {"alerts", alert_keys(into.telemetry.alerts),
         "Sends alerts about breakers, rate limits and queues to a webhook."},
        {"limits", named(into.limits, [&names](limit& item) { return limit_keys(item, names); }),
         "Rate limits for callers. Routes that name the same one share its quota."},
        {"bulkheads", named(into.bulkheads, shared_keys), "Concurrency limits that several dependencies share."},
        {"dependencies", named(into.dependencies, [&names](dependency& item) { return dependency_keys(item, names); }),
         "The services that Seawall calls, each with its guards."},
        {"routes", list_of(into.routes, [&names](route& item) { return route_keys(item, names); }),
         "Which requests go where. The longest matching prefix wins."},
        {"queues", named(into.queues, [&names](queue_settings& item) { return queue_keys(item, names); }),
         "Durable queues, which accept a request now and deliver it later."},
        {"state_dir", file_path(into.state_dir).by_default(into.state_dir),
         "The folder for queues if there is no `store`. It is created only if there are queues."},
        {"store", store_keys(into.store), "A Redis or Valkey server that sidecars share."},
        {"identity", identity_keys(into.jwt), "How callers are authenticated."},
    });
}

}  // namespace seawall::config
