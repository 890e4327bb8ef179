// A route with its names resolved to positions in the policy's lists. A driver keeps its live guards in the same order.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "config/model/policy.hpp"

namespace seawall::route {

// Of an item that is known to be in the list.
template <class Named>
std::size_t position_of(const std::vector<Named>& items, std::string_view name) {
    return config::find_named(items, name) - items.data();
}

struct wiring {
    // Both must outlive it.
    wiring(const config::policy& within, const config::route& written);

    // A route with a fixed answer has none, and gets one with no name and the default timeouts.
    const config::dependency& dependency() const {
        return settings.respond ? no_dependency() : policy.dependencies[to];
    }
    static const config::dependency& no_dependency();

    const config::policy& policy;
    const config::route& settings;
    std::size_t to;  // means nothing with a fixed answer
    std::optional<std::size_t> queue;
    std::vector<std::size_t> limits;
    std::vector<std::size_t> required;
    std::vector<std::size_t> fallback_targets;  // for each fallback, its dependency or its queue, if it has one
    bool may_queue = false;  // always, as a fallback, or as an overflow. Its requests then all get an idempotency key
    bool keeps_stale = false;
    bool forces_stale = false;
    // With a canary: the same route, as it would be if it led to that dependency.
    std::shared_ptr<const config::route> canary_settings;
    std::shared_ptr<const wiring> canary_side;
};

}  // namespace seawall::route
