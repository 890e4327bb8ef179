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
                          {"tls", server_tls_keys(into.tls.emplace()), "Callers must use TLS."},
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
            {"token", secret_token(into.token), "The bearer token or basic password. Required off loopback."},
        }),
    });
}

binding drain_keys(drain_settings& into) {
    return section({
        {"delay", delay(into.delay),
         "How long to serve on after reporting not ready. With `register`, `5s` by default."},
        {"timeout", delay(into.timeout), "How long requests in flight then have to finish."},
    });
}

binding inbound_keys(inbound_settings& into) {
    return section({
        {"header_timeout", period(into.header_timeout), "The time to send a request's head."},
        {"idle_timeout", period(into.idle_timeout), "How long a connection may sit unused between requests."},
        {"max_header", size(into.max_header, kibibyte, kibibyte * kibibyte), "The largest request head."},
        {"max_body", size(into.max_body), "The largest request body."},
        {"max_connections", count(into.max_connections, 1), "The most connections open at once."},
        {"max_streams", count(into.max_streams, 1, 10000), "The most streams open at once on one HTTP/2 connection."},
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
            {"sheddable", share(into.sheddable),
             "The share of either ceiling from which `sheddable` routes are refused."},
            {"normal", share(into.normal), "The same for `normal` routes."},
            {"critical", share(into.critical), "The same for `critical` routes."},
        }),
    });
}

binding limit_keys(limit& into, const defined_names& names) {
    limiter_options& options = into.options;
    into.respond = static_response{.status = 429};
    return section({
                       {"rate", frequency(options.rate), "The quota of each key.", required},
                       {"key", caller_key(into.key), "What tells callers apart. Requests without it share one bucket."},
                       {"show_keys", flag(into.show_keys),
                        "The dashboard shows the most limited keys as they are, not as fingerprints."},
                       {"algorithm",
                        choice(options.algorithm, {{"token-bucket", limit_algorithm::token_bucket},
                                                   {"fixed-window", limit_algorithm::fixed_window},
                                                   {"sliding-window", limit_algorithm::sliding_window}}),
                        "How the quota is counted."},
                       {"burst", large_count(options.burst).by_default("the rate's count"),
                        "The size of the token bucket."},
                       {"queue", count(options.queue), "Callers per key who may wait for quota."},
                       {"wait", delay(options.wait).by_default("the rate's period"), "The longest wait in that queue."},
                       {"max_keys", large_count(options.max_keys),
                        "The most keys tracked. Past it, new keys share one bucket."},
                       {"observe", flag(into.observe),
                        "Only counts and reports whom it would refuse. Nobody is refused or delayed."},
                       {"alert", flag(into.alert), "Tells the `alerts` webhook when this limit begins to refuse."},
                       {"respond", response_keys(*into.respond), "A fixed answer instead of the usual 429."},
                       {"applies_to",
                        choice(into.applies_to, {{"all", audience::all},
                                                 {"authenticated", audience::authenticated},
                                                 {"anonymous", audience::anonymous}}),
                        "Whose requests it counts: those with a valid token, or those without."},
                       {"when", request_condition(into.when.emplace()), "Counts only the requests that meet this."},
                       {"unless", request_condition(into.unless.emplace()), "Passes over the requests that meet this."},
                       {"overflow", name_from("queues", names.queues, into.overflow),
                        "A queue for requests over the quota, instead of refusing them."},
                       {"challenge", challenge_url(into.challenge), "A page that the 429 offers, such as a CAPTCHA."},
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
        {"admin", admin_keys(into.admin), "The port for health checks, status and metrics."},
        {"workers", either({word("auto").by_default("`auto`"), count(into.workers, 1, 256)}),
         "Threads that serve requests. `auto` is one for each core, within a control group's CPU limit."},
        {"pin_workers", flag(into.pin_workers), "Keeps each worker on one core."},
        {"drain", drain_keys(into.drain), "What happens on SIGTERM."},
        {"register", register_keys(into.registration, names),
         "Announces this sidecar to Consul or Eureka while it is ready."},
        {"trusted_proxies", list_of(into.trusted_proxies, cidr), "Peers whose `X-Forwarded-For` is believed."},
        {"inbound", inbound_keys(into.inbound), "Bounds on what callers send."},
        {"error_page", error_page_keys(into.error_page),
         "What browsers get for Seawall's own answers: the built-in page, an HTML file, or with `false` JSON."},
        {"pressure", pressure_keys(into.pressure), "Refuses requests as Seawall itself runs out of room."},
        {"logs", log_keys(into.telemetry.logs, into.logged), "JSON logs of events and of requests."},
        {"traces", trace_keys(into.telemetry.traces), "Exports a span for each request, call and attempt."},
        {"alerts", alert_keys(into.telemetry.alerts), "Tells a webhook about breakers, limits and queues."},
        {"limits", named(into.limits, [&names](limit& item) { return limit_keys(item, names); }),
         "Quotas for callers. Routes that name the same limit share it."},
        {"bulkheads", named(into.bulkheads, shared_keys), "Ceilings that several dependencies share."},
        {"dependencies", named(into.dependencies, [&names](dependency& item) { return dependency_keys(item, names); }),
         "The services that are called, each with its guards."},
        {"routes", list_of(into.routes, [&names](route& item) { return route_keys(item, names); }),
         "Which requests go where. The longest matching prefix wins."},
        {"queues", named(into.queues, [&names](queue_settings& item) { return queue_keys(item, names); }),
         "Durable queues: accept now, deliver later."},
        {"state_dir", file_path(into.state_dir).by_default(into.state_dir),
         "Where queues are kept without a `store`. It is made only if there are any."},
        {"store", store_keys(into.store), "A Redis or Valkey server that sidecars share."},
        {"identity", identity_keys(into.jwt), "How callers prove who they are."},
    });
}

}  // namespace seawall::config
