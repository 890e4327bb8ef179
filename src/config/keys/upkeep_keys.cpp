// The keys by which a dependency's endpoints are checked, found or run.
#include <algorithm>
#include <array>
#include <memory>

#include <boost/url/parse.hpp>

#include "config/keys/http_bindings.hpp"
#include "config/keys/keys.hpp"
#include "config/model/network.hpp"
#include "config/parse/text.hpp"

namespace seawall::config {
namespace {

constexpr int most_replicas = 256;

// A section that is absent unless the file gives it.
template <class Settings, class Bind>
binding if_given(std::optional<Settings>& into, Bind bind) {
    const auto draft = std::make_shared<Settings>();
    return either({word("false"), bind(*draft).then([&into, draft](const input&) { into = *draft; })})
        .by_default("`false`");
}

binding path_and_query(std::string& into) {
    return text(into).then([&into](const input& from) {
        if (!boost::urls::parse_origin_form(into)) from.refuse("must start with `/`, and be percent-encoded");
    });
}

binding some_text(std::string& into) {
    return text(into).then([&into](const input& from) {
        if (trimmed(into).empty()) from.refuse("cannot be empty");
    });
}

// A pause that is too short would spin.
binding interval(slot<duration> into) {
    into.store = [store = std::move(into.store)](duration value) {
        store(std::max<duration>(value, std::chrono::milliseconds{10}));
    };
    return period(std::move(into));
}

binding dns_name(discovery_settings& into) {
    return scalar("name", "NAME:PORT, or the NAME of SRV records", "",
                  [&into](const std::string& written, const input&) {
                      const std::string name = lower_case(trimmed(written));
                      const bool has_port = name.find(':') != std::string::npos;
                      const auto parsed = endpoint_at("http://" + name);
                      if (!parsed || name.find('/') != std::string::npos) return false;
                      into.name = parsed->address.host;
                      into.port = has_port ? parsed->address.port : std::uint16_t{};
                      return true;
                  });
}

binding name_server(std::optional<net::address>& into) {
    return scalar("address", "an IPv4 address and a port (such as 127.0.0.1:8600)", "",
                  [&into](const std::string& written, const input&) {
                      into = net::parse_address(trimmed(written));
                      return into && into->port != 0 && into->host.find(':') == std::string::npos &&
                             parse_network(into->host);
                  });
}

binding registry_url(endpoint& into) {
    return endpoint_url(into).then([&into](const input& from) {
        if (!into.url.starts_with("http")) from.refuse("must be an HTTP URL");
        if (!into.query.empty()) from.refuse("cannot have a query");
    });
}

binding discovery_keys(discovery_settings& into) {
    using enum discovery_settings::source;
    const auto source = [&into](discovery_settings::source which, binding keys) {
        return std::move(keys).then([&into, which](const input&) { into.from = which; });
    };
    binding consul_keys = section({
        {"url", registry_url(into.registry), "The agent's HTTP address.", required},
        {"service", some_text(into.name), "The service name. Only passing instances are used.", required},
        {"tag", some_text(into.tag), "Uses only the instances with this tag."},
        {"datacenter", some_text(into.datacenter), "The datacenter to query, instead of the agent's own."},
        {"headers", header_map(into.headers), "Headers to send to Consul, such as `X-Consul-Token`."},
        {"tls", client_tls_keys(into.tls), "TLS settings, for an `https` URL."},
    });
    binding eureka_keys = section({
        {"url", registry_url(into.registry), "The service URL, which usually ends in `/eureka`.", required},
        {"app", some_text(into.name), "The application name. Only `UP` instances are used.", required},
        {"headers", header_map(into.headers), "Headers to send to Eureka, such as `Authorization`."},
        {"tls", client_tls_keys(into.tls), "TLS settings, for an `https` URL."},
    });
    binding base_path = text(into.base_path).then([&into](const input& from) {
        if (!into.base_path.starts_with('/') || !endpoint_at("http://host" + into.base_path))
            from.refuse("must be a path that starts with `/`, percent-encoded");
    });
    return section(
               {
                   {"dns", source(dns, dns_name(into)), "Uses every address of NAME:PORT, or the SRV records of NAME."},
                   {"resolver", name_server(into.resolver), "The DNS server to ask, instead of the system's."},
                   {"file", source(file, file_path(into.name)), "A file with a URL or HOST:PORT on each line."},
                   {"consul", source(consul, std::move(consul_keys)), "A service in Consul."},
                   {"eureka", source(eureka, std::move(eureka_keys)), "An application in Eureka."},
                   {"every", interval(into.every).by_default("`1s` for a file, else `5s`"),
                    "How often to refresh the list. Consul reports a change at once."},
                   {"scheme",
                    choice(into.scheme, {{"http", "http"}, {"https", "https"}, {"tcp", "tcp"}, {"tls", "tls"}}),
                    "The scheme of the discovered endpoints."},
                   {"base_path", std::move(base_path), "The base path of the discovered endpoints."},
               })
        .then([&into](const input& from) {
            if (into.finds_tcp() && from.has("base_path")) return from.refuse("plain TCP has no `base_path`");
            constexpr std::array sources{"dns", "file", "consul", "eureka"};
            if (std::ranges::count_if(sources, [&from](const char* key) { return from.has(key); }) != 1)
                return from.refuse("needs exactly one of `dns`, `file`, `consul` and `eureka`");
            if (from.has("resolver") && !from.has("dns")) from.refuse("`resolver` goes only with `dns`");
        });
}

binding argument(std::string& into) {
    return text(into).then([&into](const input& from) {
        if (into.find('\0') != std::string::npos) from.refuse("cannot hold a zero byte");
    });
}

binding command_line(std::vector<std::string>& into) {
    return list_of(into, argument).then([&into](const input& from) {
        if (from.found().is_faulty(from.path() + "[0]")) return;
        if (into.empty() || into.front().empty()) return from.refuse("needs a program to run");
        if (from.is(node::kind::scalar) && into.front().find(' ') != std::string::npos)
            from.refuse("this is not run by a shell; write a list, such as [python3, app.py]");
    });
}

binding variables(std::map<std::string, std::string>& into) {
    std::string sample;
    return map(
        argument(sample).shape, [&into] { into.clear(); },
        [&into](const input& entry) {
            if (entry.key().empty() || entry.key().find_first_of(std::string{'=', '\0'}) != std::string::npos)
                entry.refuse_key("this cannot be a variable's name");
            if (entry.key() == "PORT") entry.refuse_key("Seawall chooses each replica's `PORT`");
            return argument(into[entry.key()]);
        });
}

binding replica_keys(replica_range& into) {
    binding fixed = count(into.least, 1, most_replicas).then([&into](const input&) { into.most = into.least; });
    binding range = section({
        {"min", count(into.least, 1, most_replicas), "The minimum number of replicas."},
        {"max", count(into.most, 1, most_replicas).by_default(""), "The maximum number of replicas.", required},
        {"target", count(into.target, 1), "The target number of concurrent calls for each replica."},
        {"down_after", period(into.down_after), "How long the load must stay low before scaling down."},
    });
    return either({std::move(fixed), std::move(range).then([&into](const input& from) {
                       const bool has_most = from.has("max") && !from.found().is_faulty(from.path_of("max"));
                       if (has_most && into.least > into.most) from.refuse("`min` must not exceed `max`");
                   })});
}

binding threshold_keys(metric_threshold& into) {
    return section({
                       {"name", some_text(into.name), "The metric, with `{labels}` to choose one series.", required},
                       {"above", number(into.above), "A higher value is a failure."},
                       {"below", number(into.below), "A lower value is a failure."},
                       {"for", delay(into.lasting), "How long the value must stay beyond the threshold."},
                       {"path", path_and_query(into.path).by_default(literal(into.path)),
                        "Where the replica serves Prometheus's text format."},
                   })
        .then([](const input& from) {
            if (!from.has("above") && !from.has("below")) from.refuse("needs `above` or `below`");
        });
}

binding supervision_keys(run_settings& into) {
    binding restart = section({
        {"attempts", count(into.restart.attempts),
         "After this many restarts in a row, Seawall alerts, and keeps trying every `max_backoff`."},
        {"backoff", period(into.restart.backoff), "The first delay, which then doubles."},
        {"max_backoff", period(into.restart.max_backoff), "The maximum delay."},
        {"reset_after", period(into.restart.reset_after),
         "The count of restarts is reset once a replica has served this long."},
    });
    binding watchdog = section({
        {"health", flag(into.watchdog.health),
         "Restarts a replica that fails its health checks. With `false`, it only gets no traffic."},
        {"heartbeat", period(into.launch.heartbeat), "The maximum time between `WATCHDOG=1` notifications."},
        {"memory", size(into.watchdog.memory, 1), "The maximum resident memory, including child processes."},
        {"metric", if_given(into.watchdog.metric, threshold_keys), "A threshold on one of the replica's metrics."},
        {"every", interval(into.watchdog.every), "How often memory and the metric are read."},
    });
    return section({
        {"command", command_line(into.launch.command), "The program and its arguments. `$PORT` is filled in.",
         required},
        {"env", variables(into.launch.environment),
         "Extra environment variables. Replicas also inherit Seawall's, except those that the policy uses elsewhere."},
        {"dir", file_path(into.launch.folder).by_default("the policy's folder"), "The working directory."},
        {"replicas", replica_keys(into.replicas),
         "The number of replicas, or a range within which to scale with the load."},
        {"start_timeout", period(into.start_timeout), "How long a replica may take to become healthy."},
        {"drain_timeout", delay(into.drain_timeout),
         "How long a replica's calls have to finish, before it gets SIGTERM."},
        {"stop_timeout", delay(into.stop_timeout), "The time from SIGTERM until SIGKILL."},
        {"restart", std::move(restart), "How a failed replica is restarted."},
        {"watchdog", std::move(watchdog), "When to restart a replica that is still running."},
        {"kill", kill_schedule_keys(into.kill),
         "Kills a random replica on a schedule, as a test. It stops if callers are affected."},
    });
}

}  // namespace

binding health_keys(std::optional<health_settings>& into) {
    return if_given(into, [](health_settings& draft) {
        return section({
            {"path", path_and_query(draft.path),
             "The path to GET; 2xx and 3xx pass. Without it, a check only connects."},
            {"every", interval(draft.every), "The time between checks."},
            {"timeout", period(draft.timeout), "The timeout for one check."},
            {"failures", count(draft.failures, 1), "Failed checks in a row that make an endpoint unhealthy."},
            {"passes", count(draft.passes, 1), "Passed checks in a row that make it healthy again."},
        });
    });
}

binding discover_keys(std::optional<discovery_settings>& into) {
    return if_given(into, discovery_keys);
}

binding run_keys(std::optional<run_settings>& into) {
    return if_given(into, supervision_keys);
}

binding quarantine_keys(quarantine_settings& into, const defined_names& names) {
    return either({
        section({
            {"to", name_from("dependencies", names.dependencies, into.to),
             "The isolation dependency, which gets the poison requests.", required},
            {"after", count(into.after, 1, 100),
             "How many replicas a request must kill or hang before it is isolated."},
            {"for", period(into.lasting), "How long Seawall remembers that a request did so."},
        }),
        name_from("dependencies", names.dependencies, into.to),
    });
}

}  // namespace seawall::config
