#include "proof/scenario/load.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include <boost/url/parse.hpp>
#include <fmt/core.h>

#include "config/keys/http_bindings.hpp"
#include "config/keys/keys.hpp"
#include "config/parse/text.hpp"
#include "proof/evil/tuning.hpp"

namespace seawall::scenario {
namespace {

using config::binding;
using config::input;
using config::required;

constexpr std::size_t most_streams = 64;

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& items) {
    std::vector<std::string> names(items.size());
    std::ranges::transform(items, names.begin(), &Named::name);
    return names;
}

binding behaviour_name(std::optional<evil::behaviour>& into) {
    std::vector<binding> words;
    for (const auto& each : evil::behaviours()) words.push_back(config::word(each.name, [&] { into = each.kind; }));
    return config::either(std::move(words));
}

binding spread_name(std::optional<evil::distribution>& into) {
    std::vector<binding> words;
    words.reserve(evil::distribution_names.size());
    for (const auto name : evil::distribution_names) {
        const auto kind = static_cast<evil::distribution>(words.size());
        words.push_back(config::word(name, [&into, kind] { into = kind; }));
    }
    return config::either(std::move(words));
}

binding service_time(std::optional<duration>& into) {
    return config::delay(into).then([&into](const input& from) {
        if (into > evil::longest_service_time) from.refuse("must be an hour at most");
    });
}

binding bounded_share(std::optional<double>& into) {
    return config::share(into).then([&into](const input& from) {
        if (into && (*into < 0 || *into > 1)) from.refuse("must be from 0% to 100%");
    });
}

binding socket_address(std::optional<net::address>& into) {
    return config::scalar("address", "HOST:PORT", "", [&into](const std::string& text, const input&) {
        into = net::parse_address(text);
        return into && into->port != 0;
    });
}

binding target_url(std::optional<net::address>& into) {
    const auto draft = std::make_shared<config::endpoint>();
    return config::endpoint_url(*draft).then([&into, draft](const input& from) {
        if (!draft->base_path.empty() || !draft->query.empty())
            from.refuse("cannot have a path; each entry of `load` gives its own");
        into = draft->address;
    });
}

binding request_path(std::string& into) {
    return config::text(into).then([&into](const input& from) {
        if (!boost::urls::parse_origin_form(into)) from.refuse("must start with `/`, and be percent-encoded");
    });
}

// `own` keys, and those that say how a dependency acts.
binding with_conduct_keys(changes& into, std::vector<config::key> own) {
    own.insert(own.end(),
               {{"behaviour", behaviour_name(into.behaviour), "One of the behaviours of `seawall evil`."},
                {"latency", service_time(into.latency), "The mean time to serve a request."},
                {"spread", spread_name(into.spread), "How that time is distributed."},
                {"stall_rate", bounded_share(into.stall_rate), "The share of requests that take `stall` longer."},
                {"stall", service_time(into.stall), "How much longer."},
                {"stall_path", config::text(into.stall_path), "Only requests whose target contains this can stall."},
                {"error_rate", bounded_share(into.error_rate), "The share of requests that fail."},
                {"error_status", config::count(into.error_status, 400, 599), "The status that they fail with."},
                {"error_path", config::text(into.error_path), "Only requests whose target contains this can fail."},
                {"capacity", config::count(into.capacity), "Requests served at once; 0 is no limit."},
                {"queue", config::count(into.queue), "Requests that wait for capacity."},
                {"body", config::text(into.body), "What a good answer holds."}});
    return config::section(std::move(own));
}

binding claim_map(std::optional<std::map<std::string, std::string>>& into) {
    std::string sample;
    return config::map(
        config::text(sample).shape, [&into] { into.emplace(); },
        [&into](const config::input& entry) { return config::text((*into)[entry.key()]); });
}

binding traffic_keys(traffic& into, const std::vector<std::string>& listeners) {
    return config::section({
        {"path", request_path(into.request.target), "The path and query.", required},
        {"rate", config::frequency(into.rate), "How often a call starts.", required},
        {"method", config::method_name(into.request.method), "The method."},
        {"headers", config::header_map(into.request.headers), "The headers."},
        {"body", config::text(into.request.body), "The body."},
        {"claims", claim_map(into.claims), "The claims of a token that the drill signs for each call."},
        {"users", config::count(into.users, 1), "How many signed-in users make the calls, in turn."},
        {"arrivals", config::choice(into.poisson, {{"even", false}, {"poisson", true}}), "How calls are spaced."},
        {"from", config::delay(into.from), "When the calls begin."},
        {"until", config::period(into.until), "When they end."},
        {"patience", config::period(into.patience), "How long a caller waits before it hangs up."},
        {"abusive", config::flag(into.abusive), "These callers misbehave, so refusing them is no loss."},
        {"listener", config::name_from("listen", listeners, into.listener), "The listener that they go to."},
    });
}

binding dependency_keys(dependency& into) {
    return with_conduct_keys(into.normally,
                             {{"listen", socket_address(into.listen), "Where the target expects to find it."},
                              {"upstream", socket_address(into.upstream), "The real server, to put a proxy before."}});
}

binding fault_keys(fault& into, const std::vector<std::string>& dependencies) {
    return with_conduct_keys(
        into.change,
        {{"at", config::delay(into.at), "When it begins.", required},
         {"for", config::period(into.lasts), "How long it lasts."},
         {"dependency", config::name_from("dependencies", dependencies, into.dependency), "What it hits.", required},
         {"endpoint", config::count(into.endpoint, 1), "Hits only this endpoint, counted from 1."},
         {"action",
          config::choice(into.action, {{"kill", action::kill}, {"upgrade", action::upgrade}, {"cut", action::cut}}),
          "Kills a replica, restarts them all in turn, or cuts the network."}});
}

binding expectation_keys(expectations& into) {
    return config::section({
        {"availability", bounded_share(into.availability), "The least share of calls that get a good answer."},
        {"time_to_detect", config::period(into.time_to_detect), "The longest, from the first fault."},
        {"time_to_recover", config::period(into.time_to_recover), "The longest, from the end of the last fault."},
        {"p99", config::period(into.p99), "The highest 99th percentile of latency."},
        {"load_multiplier", config::number(into.load_multiplier), "The most requests to dependencies, per call."},
        {"lost", config::count(into.lost), "The most accepted calls that get no whole answer."},
        {"verdict",
         config::choice(into.verdict, {{"same", report::standing::same}, {"better", report::standing::better}}),
         "The least that a simulation's comparison may give."},
    });
}

binding script_keys(script& into, const config::defined_names& names) {
    const auto one_stream = [&names](traffic& item) { return traffic_keys(item, names.listeners); };
    const auto one_fault = [&names](fault& item) { return fault_keys(item, names.dependencies); };
    return config::section({
        {"name", config::text(into.name), "Its name in reports."},
        {"duration", config::period(into.length), "How long calls start.", required},
        {"target", target_url(into.target), "A running system to aim at."},
        {"load", config::list_of(into.load, one_stream), "Streams of calls.", required},
        {"dependencies", config::named(into.dependencies, dependency_keys), "How they act when nothing is wrong."},
        {"faults", config::list_of(into.faults, one_fault), "What goes wrong, and when."},
        {"expect", expectation_keys(into.expect), "What must hold for it to pass."},
    });
}

config::defined_names names_in_scope(const config::node& root, const config::policy* policy) {
    if (policy != nullptr)
        return {.listeners = names_of(policy->listeners), .dependencies = names_of(policy->dependencies)};
    config::defined_names names;
    if (const auto* own = root.find("dependencies")) {
        for (const auto& entry : own->children) names.dependencies.push_back(entry.key);
    }
    return names;
}

void check_load(const script& loaded, config::report& found) {
    if (loaded.length > longest_scenario) found.add("duration", "must be an hour at most");
    if (loaded.load.empty() || loaded.load.size() > most_streams) {
        found.add("load", fmt::format("must list from 1 to {} streams of calls", most_streams));
    }
    double calls = 0;
    for (std::size_t index = 0; index < loaded.load.size(); ++index) {
        const auto& stream = loaded.load[index];
        const auto path = fmt::format("load[{}]", index);
        const auto until = stream.until.value_or(loaded.length);
        if (until > loaded.length) found.add(path + ".until", "is after the scenario's `duration`");
        if (stream.from >= until) found.add(path + ".from", "leaves no time for any call");
        if (loaded.target && (stream.claims || stream.users))
            found.add(path, "the drill cannot sign tokens for a `target`; put one in `headers`");
        if (stream.per_second() > 100'000) found.add(path + ".rate", "must be 100000/s at most");
        calls += stream.per_second() * report::to_seconds(until - stream.from);
    }
    if (!loaded.load.empty() && std::ranges::all_of(loaded.load, &traffic::abusive))
        found.add("load", "needs a stream that is not `abusive`");
    if (calls > most_calls) found.add("load", fmt::format("makes {:.0f} calls, but the most is {}", calls, most_calls));
}

// A proxy sees bytes, not requests.
void check_fits_proxy(const changes& change, const std::string& path, config::report& found) {
    using enum evil::behaviour;
    const auto kind = change.behaviour.value_or(service);
    const bool needs_http = change.spread || change.stall_rate || change.stall || change.stall_path ||
                            change.error_rate || change.error_status || change.error_path || change.capacity ||
                            change.queue || change.body;
    if (needs_http || (kind != service && kind != refuses && kind != silent && kind != resets)) {
        found.add(path, "with `upstream`, only `latency` and the behaviours `refuses`, `silent` and `resets` apply");
    }
}

void check_dependencies(const script& loaded, const config::policy* policy, config::report& found) {
    for (const auto& each : loaded.dependencies) {
        const auto path = "dependencies." + each.name;
        if (policy == nullptr) {
            if (!each.listen) found.add(path, "needs `listen`: the address at which the target calls it");
        } else if (config::find_named(policy->dependencies, each.name) == nullptr) {
            found.add(path, found.positions[path], "is not a dependency in the policy file",
                      config::nearest(each.name, names_of(policy->dependencies)));
        } else if (each.listen || each.upstream) {
            found.add(path, "`listen` and `upstream` go only with a `target`");
        }
        if (each.upstream) check_fits_proxy(each.normally, path, found);
    }
}

void settle_actions(script& loaded, const config::policy* policy, config::report& found) {
    for (std::size_t index = 0; index < loaded.faults.size(); ++index) {
        fault& each = loaded.faults[index];
        const auto path = fmt::format("faults[{}].action", index);
        if (each.action == action::none) continue;
        if (each.change.behaviour) found.add(path, "cannot go with `behaviour`");
        if (each.action == action::cut) {
            const auto* described = config::find_named(loaded.dependencies, each.dependency);
            const bool proxied = described != nullptr && described->upstream;
            each.change.behaviour = proxied ? evil::behaviour::silent : evil::behaviour::never_accepts;
            continue;
        }
        if (policy == nullptr || !config::find_named(policy->dependencies, each.dependency)->run)
            found.add(path, "needs a drill of a policy in which this dependency has `run`");
        if (each.lasts) found.add(path, "takes no time, so it cannot have `for`");
        if (each.action == action::upgrade && each.endpoint)
            found.add(path, "replaces every replica, so it cannot have `endpoint`");
        each.lasts = duration{};
    }
}

void check_faults(const script& loaded, const config::policy* policy, config::report& found) {
    for (std::size_t index = 0; index < loaded.faults.size(); ++index) {
        const auto& each = loaded.faults[index];
        const auto path = fmt::format("faults[{}]", index);
        if (each.at >= loaded.length) found.add(path + ".at", "is not within the scenario's `duration`");
        const auto endpoints =
            policy != nullptr ? config::find_named(policy->dependencies, each.dependency)->assumed_endpoints() : 1;
        if (std::cmp_greater(each.endpoint.value_or(0), endpoints))
            found.add(path + ".endpoint", fmt::format("there are only {}", endpoints));
        const auto* described = config::find_named(loaded.dependencies, each.dependency);
        if (described != nullptr && described->upstream) check_fits_proxy(each.change, path, found);
    }
}

}  // namespace

script load_file(const std::filesystem::path& file, const config::policy* policy) {
    return load_text(config::read_file(file), file.string(), policy);
}

script load_text(std::string_view text, const std::string& name, const config::policy* policy) {
    config::report found{name};
    const auto root = config::parse_document(text, found);
    const auto* target = root->find("target");
    if (policy == nullptr && target == nullptr) found.give_up({}, "names no `target`, so it needs a policy file");
    if (policy != nullptr && target != nullptr)
        found.give_up(target->where, "has a `target`, so it takes no policy file");

    const auto names = names_in_scope(*root, policy);
    script loaded{.name = std::filesystem::path{name}.stem().string()};
    config::read_value(input{*root, found}, script_keys(loaded, names));
    found.throw_if_any();

    check_load(loaded, found);
    check_dependencies(loaded, policy, found);
    settle_actions(loaded, policy, found);
    check_faults(loaded, policy, found);
    found.throw_if_any();
    return loaded;
}

void add_expectation(const std::string& setting, expectations& into) {
    config::report found{"--expect"};
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos) found.give_up({}, config::quote(setting) + " must be KEY=VALUE");
    const auto value = std::make_shared<config::node>(
        config::node{.is = config::node::kind::scalar, .text = config::printable(setting.substr(equals + 1))});
    const config::node root{.is = config::node::kind::map,
                            .children = {{.key = config::printable(setting.substr(0, equals)), .value = value}}};
    config::read_value(input{root, found}, expectation_keys(into));
    found.throw_if_any();
}

}  // namespace seawall::scenario
