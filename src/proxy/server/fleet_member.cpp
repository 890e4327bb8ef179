#include "proxy/server/fleet_member.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include <fmt/core.h>

#include "config/parse/text.hpp"
#include "fleet/forced_breakers.hpp"
#include "fleet/service_identity.hpp"
#include "fleet/shared_turns.hpp"

namespace seawall::proxy {
namespace {

void tell_store_health(telemetry::journal& journal, const std::string& fault, bool alert) {
    const bool down = !fault.empty();
    const std::string text = down ? "store: each sidecar now counts its own limits: " + config::printable(fault)
                                  : "store: limits are shared again";
    journal.record({.severity = down ? telemetry::severity::critical : telemetry::severity::info,
                    .kind = down ? "store_unavailable" : "store_available",
                    .subject = "store",
                    .text = text,
                    .alert = alert});
}

}  // namespace

std::unique_ptr<fleet::answer_link> link_answers(const config::store_settings& settings, fleet::membership* service) {
    if (service == nullptr) return nullptr;
    const config::stored_cache_settings cache = settings.cache.value_or(config::stored_cache_settings{.max_bytes = 0});
    return std::make_unique<fleet::answer_link>(fleet::store_address(settings), *service, cache.max_bytes,
                                                cache.timeout,
                                                fleet::outlasting(std::max(settings.timeout, cache.timeout)));
}

fleet_member::fleet_member(const config::store_settings& settings, fleet::membership& service,
                           telemetry::journal& journal, std::function<bool()> queue_alerts,
                           std::function<std::vector<pipeline>()> dependencies)
    : quotas_{fleet::store_address(settings), service, settings.timeout, fleet::outlasting(settings.timeout),
              [&journal, told = std::move(queue_alerts)](const std::string& fault) {
                  tell_store_health(journal, fault, !told());
              }},
      cool_downs_{fleet::store_address(settings), service, fleet::outlasting(settings.timeout)},
      forced_breakers_{fleet::share_forced_breakers(fleet::store_address(settings), service, std::move(dependencies))} {
}

void fleet_member::adopt(const plan& next) {
    std::vector<pipeline> cooling;
    fleet::shared_cool_downs::host_lists cooling_hosts;
    for (const dependency& each : next.dependencies) {
        const pipeline_options& options = each.settings.options;
        if (each.hosts) {
            each.hosts->share_paces([this, name = each.settings.name](const std::string& origin) {
                return std::make_shared<fleet::shared_turns>(quotas_, fmt::format("{}:{}", name, origin));
            });
            if (options.cool_down == on) cooling_hosts.emplace(each.settings.name, each.hosts->cool_downs());
            continue;
        }
        if (options.rate.count > 0)
            each.guards.share_pace(std::make_shared<fleet::shared_turns>(quotas_, each.settings.name));
        if (options.cool_down == on) cooling.push_back(each.guards);
    }
    cool_downs_.follow(std::move(cooling), std::move(cooling_hosts));
}

}  // namespace seawall::proxy
