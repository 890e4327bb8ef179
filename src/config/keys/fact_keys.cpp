#include <memory>

#include "config/keys/keys.hpp"
#include "config/parse/text.hpp"
#include "config/parse/values.hpp"

namespace seawall::config {
namespace {

// Reports print this text, so a secret must have no way into it.
binding public_text(std::string& into) {
    return text(into).then([&into](const input& from) {
        into = std::string{trimmed(into)};
        if (from.found().from_environment.contains(from.path())) {
            from.refuse("reports show this, so it cannot come from the environment");
        }
    });
}

binding service_name(std::string& into, std::string initial) {
    return public_text(into).by_default(std::move(initial)).then([&into](const input& from) {
        if (!is_name(into)) from.refuse(std::string{name_form});
    });
}

binding stated_rate(std::optional<rate>& into) {
    const auto given = std::make_shared<rate>();
    return frequency(*given).then([&into, given](const input&) { into = *given; });
}

binding latency_keys(std::optional<stated_latency>& into) {
    const auto median = std::make_shared<std::optional<duration>>();
    const auto p99 = std::make_shared<std::optional<duration>>();
    binding spread = section({
        {"median", period(*median), "The median latency.", required},
        {"p99", period(*p99), "The 99th percentile of latency.", required},
    });
    return either({period(*median), std::move(spread)}).then([&into, median, p99](const input& from) {
        if (!*median) return;
        into = stated_latency{**median, p99->value_or(**median)};
        if (into->p99 < into->median) from.refuse("`p99` cannot be less than `median`");
    });
}

binding availability(std::optional<double>& into) {
    return share(into).then([&into](const input& from) {
        if (into <= 0 || into > 1) from.refuse("must be above 0% and at most 100%");
    });
}

}  // namespace

binding service_keys(service_facts& into) {
    return section({
        {"name", service_name(into.name, "the file's name, without its extension"),
         "The service's name in other policies. With a `store`, sidecars with the same name share rate limits and "
         "queues."},
        {"replicas", count(into.replicas, 1, 1'000'000),
         "How many replicas the service has, each with its own guards."},
        {"capacity", count(into.capacity, 1), "Requests that one replica can work on at once."},
        {"latency", latency_keys(into.latency), "How long its own work takes, without its dependencies."},
        {"availability", availability(into.availability), "The availability that it promises its callers."},
    });
}

binding fact_keys(dependency_facts& into) {
    return section({
        {"service", service_name(into.service, "the dependency's name"),
         "Its service name, which links it to that service's policy."},
        {"traffic", stated_rate(into.traffic).by_default("that of its routes"), "Calls from all replicas together."},
        {"capacity", count(into.capacity, 1), "Calls that it can work on at once, over all its endpoints."},
        {"latency", latency_keys(into.latency), "How long it takes to answer when healthy."},
        {"availability", availability(into.availability), "The availability that you expect of it."},
    });
}

binding fact_keys(route_facts& into) {
    return section({
        {"traffic", stated_rate(into.traffic), "Requests to all replicas together."},
        {"availability", availability(into.availability), "The availability that the route promises its callers."},
    });
}

key waiver_key(std::vector<waiver>& into) {
    const auto reason = [](waiver& item) {
        return public_text(item.reason).then([&item](const input& from) {
            if (item.reason.empty() || parse_flag(item.reason)) from.refuse("a waiver needs its reason, in words");
        });
    };
    return {"waive", named(into, reason), "Findings of `seawall check` to accept, as `RULE: REASON`."};
}

}  // namespace seawall::config
