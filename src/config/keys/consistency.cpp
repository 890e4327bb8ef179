#include "config/keys/consistency.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <span>
#include <tuple>

#include <fmt/format.h>

#include "config/keys/canary_keys.hpp"
#include "config/keys/destination_keys.hpp"
#include "config/keys/header_routes.hpp"
#include "config/keys/plain_tcp.hpp"
#include "config/keys/website_keys.hpp"
#include "config/model/network.hpp"
#include "config/parse/text.hpp"

namespace seawall::config {
namespace {

// Whether a connection to `target` would arrive at a socket that listens on `bound`.
bool reaches(const net::address& target, const net::address& bound) {
    if (!target.path.empty() || !bound.path.empty()) return target.path == bound.path;
    if (target.port != bound.port || bound.port == 0) return false;
    const auto numeric = [](const std::string& host) { return host == "localhost" ? "127.0.0.1" : host; };
    const bool everywhere = bound.host == "0.0.0.0" || bound.host == "::";
    return numeric(target.host) == numeric(bound.host) || (everywhere && is_loopback(target.host));
}

void check_addresses(const policy& loaded, report& found) {
    const auto check_free = [&](const std::string& path, const net::address& wanted, std::size_t listeners) {
        for (const listener& other : std::span{loaded.listeners}.first(listeners)) {
            if (found.is_faulty("listen." + other.name)) continue;
            if (!reaches(wanted, other.address) && !reaches(other.address, wanted)) continue;
            found.add(path, fmt::format("the listener {} has this address too", quote(other.name)));
        }
    };
    for (std::size_t index = 0; index < loaded.listeners.size(); ++index) {
        check_free("listen." + loaded.listeners[index].name, loaded.listeners[index].address, index);
    }
    if (!loaded.admin.enabled) return;
    check_free("admin.listen", loaded.admin.listen, loaded.listeners.size());
    if (loaded.admin.token.empty() && !is_loopback(loaded.admin.listen.host)) {
        found.add("admin.token", "`token` is required, because the admin port is not on loopback");
    }
}

void check_has_endpoints(const policy& loaded, const std::string& name, const std::string& path, report& found) {
    const dependency* target = find_named(loaded.dependencies, name);
    if (target == nullptr || target->assumed_endpoints() > 0) return;
    const std::string home = "dependencies." + name;
    for (const char* key : {"", ".endpoints", ".destinations", ".discover", ".run"}) {
        if (found.is_faulty(home + key)) return;
    }
    found.add(path, fmt::format("the dependency {} has no `endpoints` to send to", quote(name)));
}

void check_targets(const policy& loaded, const route& checked, const std::string& path, report& found) {
    check_has_endpoints(loaded, checked.to, path + ".to", found);
    if (checked.canary) check_has_endpoints(loaded, checked.canary->to, path + ".canary.to", found);
    check_canary(loaded, checked, path, found);
    for (std::size_t index = 0; index < checked.fallbacks.size(); ++index) {
        const auto* other = std::get_if<dependency_fallback>(&checked.fallbacks[index].action);
        if (other == nullptr || other->to.empty()) continue;
        const std::string other_path = fmt::format("{}.fallback[{}].to", path, index);
        if (other->to == checked.to) found.add(other_path, "this is the dependency that has just failed");
        check_has_endpoints(loaded, other->to, other_path, found);
    }

    const dependency* target = find_named(loaded.dependencies, checked.to);
    const listener* entrance = find_named(loaded.listeners, checked.listener);
    if (target == nullptr || entrance == nullptr || checked.strip_prefix || !checked.host.empty()) return;
    for (const endpoint& place : target->endpoints) {
        if (!place.base_path.empty() || !reaches(place.address, entrance->address)) continue;
        found.add(path + ".to", "Seawall itself listens on this endpoint's address, so requests would go in a circle");
    }
}

std::string default_name(const route& unnamed, bool several_listeners) {
    std::string name = several_listeners ? unnamed.listener + ": " : "";
    if (!unnamed.methods.empty()) name += fmt::format("{} ", fmt::join(unnamed.methods, ","));
    return name + unnamed.host + printable(unnamed.prefix);
}

void check_routes(policy& loaded, report& found) {
    using match = std::tuple<std::string, std::string, std::vector<std::string>, std::string, std::string>;
    std::map<match, std::size_t> matches;
    std::map<std::string, std::size_t> names;
    const bool several_listeners = loaded.listeners.size() > 1;
    for (std::size_t index = 0; index < loaded.routes.size(); ++index) {
        route& next = loaded.routes[index];
        const std::string path = fmt::format("routes[{}]", index);
        if (found.is_faulty(path)) continue;
        if (loaded.listeners.size() == 1) next.listener = loaded.listeners.front().name;
        if (several_listeners && next.listener.empty()) {
            found.add(path + ".listener", "`listener` is required, because there are several");
        }
        if (next.optional && next.fallbacks.empty() && !found.is_faulty(path + ".fallback")) {
            found.add(path + ".optional", "an optional route needs a `fallback` to answer with");
        }
        check_route_protocol(loaded, next, path, found);
        check_targets(loaded, next, path, found);
        check_website_keys(loaded, next, path, found);
        if (const queue_settings* through = find_named(loaded.queues, next.queue)) next.to = through->to;
        if (next.prefix.empty() || next.listener.empty() || found.is_faulty(path + ".prefix")) continue;

        // Values that were not read may differ.
        const bool is_unread =
            std::ranges::any_of(next.match_headers, [](const net::header& line) { return line.value.empty(); });
        const std::string headers = is_unread ? path : header_match_key(next);
        for (const std::string& method : next.methods.empty() ? std::vector<std::string>{""} : next.methods) {
            const std::size_t first =
                matches.emplace(match{next.listener, next.host, next.segments, method, headers}, index).first->second;
            if (first != index) found.add(path, fmt::format("routes[{}] already matches the same requests", first));
        }
        if (next.name.empty())
            next.name = default_name(next, several_listeners) + header_match_label(next, path, found);
        const std::size_t first = names.emplace(next.name, index).first->second;
        if (first != index) found.add(path, fmt::format("routes[{}] already has the same name", first));
    }
}

// Only deliveries are signed, and a receiver would refuse the requests that went to it directly.
void check_signing(const policy& loaded, const queue_settings& queue, report& found) {
    if (!queue.sign) return;
    const auto falls_into = [&](const fallback& choice) {
        const auto* later = std::get_if<queue_fallback>(&choice.action);
        return later != nullptr && later->name == queue.name;
    };
    const auto overflows = [&](const std::string& name) {
        const limit* charged = find_named(loaded.limits, name);
        return charged != nullptr && charged->overflow == queue.name;
    };
    const auto calls_first = [&](const route& each) {
        return each.queue.empty() && each.to == queue.to &&
               (std::ranges::any_of(each.fallbacks, falls_into) || std::ranges::any_of(each.limits, overflows));
    };
    if (std::ranges::none_of(loaded.routes, calls_first)) return;
    found.add("queues." + queue.name + ".sign",
              "a route that falls back or overflows to this queue would send its other requests unsigned; give it "
              "`queue` in place of `to`");
}

void check_queues(const policy& loaded, report& found) {
    for (const queue_settings& each : loaded.queues) {
        const std::string path = "queues." + each.name;
        check_signing(loaded, each, found);
        check_has_endpoints(loaded, each.to, path + ".to", found);
        check_has_endpoints(loaded, each.quarantine, path + ".quarantine", found);
        if (!each.to.empty() && each.quarantine == each.to)
            found.add(path + ".quarantine", "this is the queue's own dependency");
    }
    for (const limit& each : loaded.limits) {
        if (each.respond && !each.overflow.empty()) {
            found.add("limits." + each.name + ".respond", "`respond` cannot go with `overflow`, which refuses nothing");
        }
    }
}

// Whatever reads a route's `limits` can then take each for protection.
void set_observed_limits_apart(policy& loaded) {
    const auto observes = [&loaded](const std::string& name) {
        const limit* found = find_named(loaded.limits, name);
        return found != nullptr && found->observe;
    };
    for (route& each : loaded.routes) {
        std::ranges::copy_if(each.limits, std::back_inserter(each.observed_limits), observes);
        std::erase_if(each.limits, observes);
    }
}

// Whoever writes `tls` believes that the traffic is encrypted.
void check_tls(const policy& loaded, report& found) {
    for (const dependency& each : loaded.dependencies) {
        const std::string path = "dependencies." + each.name;
        if (!each.tls.given || each.destinations || each.assumed_endpoints() == 0 || each.may_find_https() ||
            std::ranges::any_of(each.endpoints, &endpoint::secure))
            continue;
        if (each.endpoints.size() != each.options.endpoints.size()) continue;
        found.add(path + ".tls", "`tls` has no effect, because no endpoint starts with https:// or tls://");
    }
}

void check_upkeep(const policy& loaded, report& found) {
    for (const dependency& each : loaded.dependencies) {
        const std::string path = "dependencies." + each.name;
        if (each.run && (each.discover || !each.endpoints.empty()))
            found.add(path + ".run", "`run` makes the endpoints, so it cannot go with `endpoints` or `discover`");
        if (each.is_dynamic() && each.options.quorum > 0)
            found.add(path + ".quorum", "`quorum` needs a fixed list of `endpoints`");
        if (!each.options.weights.empty() && (each.options.balance == balance::failover || each.options.quorum > 0))
            found.add(path + ".endpoints", "weights have no effect with `balance: failover` or a `quorum`");
        if (each.quarantine.to.empty() || found.is_faulty(path + ".run")) continue;
        if (!each.run)
            found.add(path + ".quarantine",
                      "`quarantine` needs `run`, since only then does Seawall see a replica crash or hang");
        if (each.quarantine.to == each.name) found.add(path + ".quarantine", "this is the dependency itself");
        check_has_endpoints(loaded, each.quarantine.to, path + ".quarantine", found);
    }
}

// Where the file's key differs from the engine's member.
std::string_view key_for(std::string_view option) {
    if (option == "retry.delays") return "retry.backoff";
    if (option == "eject.out_for") return "eject.for";
    if (option == "hedge.percentile") return "hedge.after";
    return option;
}

template <class Named>
void check_each(std::string_view home, const std::vector<Named>& items, report& found) {
    for (const Named& item : items) {
        const std::string path = fmt::format("{}.{}", home, item.name);
        const auto error = validate(item.options);
        if (error && !found.is_faulty(path))
            found.add(fmt::format("{}.{}", path, key_for(error->option)), error->problem);
    }
}

// `false` passes, so that a route's answers stay out of a store that is added later.
void check_kept_in_store(const policy& loaded, report& found) {
    if (loaded.store.cache || found.is_faulty("store")) return;
    for (std::size_t index = 0; index < loaded.routes.size(); ++index) {
        const std::string path = fmt::format("routes[{}].keep_in_store", index);
        if (loaded.routes[index].keep_in_store && found.positions.contains(path))
            found.add(path, "has no effect without `store.cache`");
    }
}

}  // namespace

void check_consistency(policy& loaded, report& found) {
    check_addresses(loaded, found);
    check_tcp_dependencies(loaded, found);
    check_routes(loaded, found);
    check_destinations(loaded, found);
    check_queues(loaded, found);
    check_kept_in_store(loaded, found);
    check_upkeep(loaded, found);
    check_tls(loaded, found);
    check_schedules(loaded, found);
    check_registration(loaded, found);
    set_observed_limits_apart(loaded);
    check_identity(loaded, found);
    check_header_routes(loaded, found);
    check_logged_headers(loaded, found);
}

void check_options(const policy& loaded, report& found) {
    if (const auto error = validate(loaded.pressure); error && !found.is_faulty("pressure"))
        found.add("pressure." + error->option, error->problem);
    check_each("limits", loaded.limits, found);
    check_each("bulkheads", loaded.bulkheads, found);
    for (const dependency& each : loaded.dependencies) {
        // A quorum cannot be judged against a list that has lost a faulty endpoint.
        if (each.endpoints.size() != each.options.endpoints.size())
            found.excuse(fmt::format("dependencies.{}.quorum", each.name));
    }
    check_each("dependencies", loaded.dependencies, found);
    check_each("queues", loaded.queues, found);
    for (std::size_t index = 0; index < loaded.routes.size(); ++index) {
        const std::optional<retry_options>& own = loaded.routes[index].retry;
        if (const auto error = own ? validate(*own) : std::nullopt)
            found.add(fmt::format("routes[{}].{}", index, key_for("retry." + error->option)), error->problem);
    }
}

}  // namespace seawall::config
