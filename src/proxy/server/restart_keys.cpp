#include "proxy/server/restart_keys.hpp"

#include <algorithm>

#include "config/model/guards.hpp"
#include "fleet/service_identity.hpp"

namespace seawall::proxy {

std::optional<std::string> key_needing_restart(const config::policy& old, const config::policy& next) {
    const auto same_listener = [](const config::listener& left, const config::listener& right) {
        return left.name == right.name && left.address == right.address && left.tcp == right.tcp;
    };
    if (!std::ranges::equal(old.listeners, next.listeners, same_listener)) return "listen";
    if (old.workers != next.workers) return "workers";
    if (old.pin_workers != next.pin_workers) return "pin_workers";
    if (old.state_dir != next.state_dir) return "state_dir";
    if (auto key = fleet::moved_service(old, next)) return key;
    if (old.admin.enabled != next.admin.enabled) return "admin";
    if (old.admin.listen != next.admin.listen) return "admin.listen";
    if (old.admin.token != next.admin.token) return "admin.token";
    return config::moved_dependency(old, next);
}

}  // namespace seawall::proxy
