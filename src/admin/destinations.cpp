#include "admin/destinations.hpp"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include <fmt/format.h>

namespace seawall::admin {

boost::json::value destinations_json(const std::optional<proxy::destinations_status>& hosts) {
    if (!hosts) return nullptr;
    boost::json::array worst;
    for (const proxy::failing_host& each : hosts->worst) {
        worst.emplace_back(boost::json::object{{"origin", each.origin},
                                               {"failures", each.failures},
                                               {"in_flight", each.in_flight},
                                               {"breaker", name_of(each.breaker)}});
    }
    return boost::json::object{{"known", hosts->known},
                               {"guarded", hosts->guarded},
                               {"failing", hosts->failing},
                               {"breakers_open", hosts->breakers_open},
                               {"worst", std::move(worst)}};
}

void add_destination_metrics(telemetry::exposition& out, const telemetry::labels& labels,
                             const proxy::destinations_status& hosts) {
    out.gauge("destinations", "Destinations that are remembered.", labels, hosts.known);
    out.gauge("destinations_failing", "Destinations called lately that fail or hang.", labels, hosts.failing);
    out.gauge("destination_breakers_open", "Destinations called lately whose breaker is open.", labels,
              hosts.breakers_open);
}

std::optional<concern> about_destinations(const std::string& name, const proxy::destinations_status& hosts,
                                          const windows& seen) {
    // Among thousands of hosts, some are always down.
    const bool shows = assess(seen).level != health::healthy;
    if (hosts.failing == 0 || (!shows && hosts.in_flight < static_cast<int>(smallest_pile))) return std::nullopt;

    constexpr std::size_t most_named = 3;
    const std::span shown = std::span{hosts.worst}.first(std::min(most_named, hosts.worst.size()));
    std::vector<std::string_view> origins(shown.size());
    std::ranges::transform(shown, origins.begin(), &proxy::failing_host::origin);
    const bool one = hosts.failing == 1;
    // One host that is down says nothing of the others, even if no other is being called.
    const bool all_fail = hosts.working == 0 && !one;
    return concern{
        .what = fmt::format("{} of the destinations of {} {} failing: {}{}", hosts.failing, name, one ? "is" : "are",
                            fmt::join(origins, ", "), hosts.failing > shown.size() ? " and others" : ""),
        .doing = all_fail ? "Each host has its own guards, so calls to any other would go on."
                          : "Each host has its own guards, so calls to the others go on.",
        .advice =
            all_fail
                ? "No recently called host is answering. Check what they share, such as DNS or the outbound network."
                : "Tell their owners. /api/status lists the worst.",
        .explains = {cause::errors, cause::silence, cause::breaker, cause::load, cause::fallback},
        .at_worst = all_fail ? health::failing : health::degraded};
}

}  // namespace seawall::admin
