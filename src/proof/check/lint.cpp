// Runs the rules, and applies the waivers.
#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "config/parse/binding.hpp"
#include "config/parse/report.hpp"
#include "config/parse/text.hpp"
#include "proof/check/finding.hpp"
#include "proof/check/words.hpp"

namespace seawall::check {
namespace {

std::string joined(const std::string& path, const std::string& key) {
    return path.empty() || key.empty() ? path + key : path + '.' + key;
}

std::string rule_name_in(const config::waiver& given) {
    return config::plain_spelling(given.name);
}

// By its place, since an anchor lets several subjects share one waiver.
using waiver_place = std::pair<const service*, config::position>;

waiver_place place_of(const subject& holder, const config::waiver& given) {
    return {holder.home, finding{.subjects = {holder}, .key = "waive." + given.name}.where()};
}

std::set<waiver_place> apply_waivers(findings& found) {
    std::set<waiver_place> used;
    for (finding& each : found) {
        std::vector<subject> holders = each.subjects;
        for (const subject& concerned : each.subjects) holders.push_back(about(*concerned.home));
        for (const subject& holder : holders) {
            const auto given = std::ranges::find(*holder.waivers, each.rule->name, rule_name_in);
            if (given == holder.waivers->end()) continue;
            used.insert(place_of(holder, *given));
            if (!each.waived) each.waived = given->reason;
        }
    }
    return used;
}

void check_waivers(const service& home, std::set<waiver_place>& settled, findings& found) {
    std::vector<subject> holders{about(home)};
    for (const link& call : home.links) holders.push_back(about(call));
    for (const config::route& route : home.policy.routes) holders.push_back(about(home, route));
    for (const config::queue_settings& queue : home.policy.queues) holders.push_back(about(home, queue));
    std::vector<std::string> names;
    names.reserve(rules::all.size());
    for (const rule* each : rules::all) names.emplace_back(each->name);

    for (const subject& holder : holders) {
        for (const config::waiver& given : *holder.waivers) {
            const auto* const* named = std::ranges::find(rules::all, rule_name_in(given), &rule::name);
            const bool known = named != rules::all.end();
            if ((known && (*named)->across_files) || !settled.insert(place_of(holder, given)).second) continue;
            const std::string meant = known ? "" : config::nearest(given.name, names);
            found.push_back(
                {&rules::unused_waiver,
                 {holder},
                 "waive." + given.name,
                 known ? fmt::format("It waives 0 findings, and would hide the next {} here.", code(given.name))
                       : fmt::format("No rule is called {}, so it waives 0 findings.", code(given.name)),
                 meant.empty() ? "Remove it." : fmt::format("Write {}.", code(meant))});
        }
    }
}

void check_alerts(const service& home, findings& found) {
    if (home.has_alerts() || home.links.empty()) return;
    found.push_back(
        {&rules::no_alerts,
         {about(home)},
         "alerts",
         fmt::format(
             "No alert is sent when a breaker opens or a message is quarantined, so trouble with {} can go unnoticed.",
             counted(home.links.size(), "dependency", "dependencies")),
         "Set `alerts: {webhook: URL}`. If you alert on `/metrics` instead, say so in a waiver."});
}

}  // namespace

subject about(const service& home) {
    return {&home, "", &home.policy.waivers};
}

subject about(const link& call) {
    return {call.from, call.path(), &call.settings->waivers};
}

subject about(const service& home, const config::route& route) {
    return {&home, home.path_of(route), &route.waivers};
}

subject about(const service& home, const config::queue_settings& queue) {
    return {&home, "queues." + queue.name, &queue.waivers};
}

std::string finding::path() const {
    return joined(subjects.front().path, key);
}

config::position finding::where() const {
    return config::position_near(home().policy.positions, path()).value_or(config::position{1, 1});
}

findings lint(const service_graph& services) {
    findings found;
    for (const service& home : services) {
        for (const link& call : home.links) {
            check_retries(call, found);
            check_breaker(call, found);
            check_spread(call, found);
            check_destinations(call, found);
        }
        check_routes(home, found);
        check_queues(home, found);
        check_alerts(home, found);
        check_promises(home, found);
    }
    check_calls(services, found);

    std::set<waiver_place> settled = apply_waivers(found);
    for (const service& home : services) check_waivers(home, settled, found);

    std::multimap<std::pair<std::string_view, config::position>, finding*> by_place;
    for (finding& each : found) by_place.emplace(std::pair{std::string_view{each.home().file}, each.where()}, &each);
    findings ordered;
    for (const auto& entry : by_place) ordered.push_back(std::move(*entry.second));
    return ordered;
}

}  // namespace seawall::check
