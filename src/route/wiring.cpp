#include "route/wiring.hpp"

#include <utility>
#include <variant>

namespace seawall::route {

const config::dependency& wiring::no_dependency() {
    static const config::dependency none;
    return none;
}

wiring::wiring(const config::policy& within, const config::route& written)
    : policy{within}, settings{written}, to{settings.respond ? 0 : position_of(policy.dependencies, settings.to)} {
    if (!settings.queue.empty()) queue = position_of(policy.queues, settings.queue);
    may_queue = queue.has_value();
    for (const std::string& name : settings.limits) {
        limits.push_back(position_of(policy.limits, name));
        may_queue |= !policy.limits[limits.back()].overflow.empty();
    }
    for (const std::string& name : settings.required) required.push_back(position_of(policy.dependencies, name));
    for (const config::fallback& choice : settings.fallbacks) {
        std::size_t& target = fallback_targets.emplace_back();
        if (const auto* other = std::get_if<config::dependency_fallback>(&choice.action)) {
            target = position_of(policy.dependencies, other->to);
        } else if (const auto* later = std::get_if<config::queue_fallback>(&choice.action)) {
            target = position_of(policy.queues, later->name);
            may_queue = true;
        } else if (const auto* stale = std::get_if<config::stale_fallback>(&choice.action)) {
            keeps_stale = true;
            forces_stale |= stale->force;
        }
    }
    if (!settings.canary) return;
    config::route other = settings;
    other.to = settings.canary->to;
    other.canary.reset();
    canary_settings = std::make_shared<const config::route>(std::move(other));
    canary_side = std::make_shared<const wiring>(policy, *canary_settings);
}

}  // namespace seawall::route
