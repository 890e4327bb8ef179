// The rules for a dependency whose callers choose the host.
#include <algorithm>

#include <fmt/core.h>

#include "config/model/credentials.hpp"
#include "config/model/network.hpp"
#include "proof/check/finding.hpp"
#include "proof/check/words.hpp"

namespace seawall::check {
namespace {

bool lets_strangers_in(const config::policy& policy, const config::route& route) {
    const config::listener* entrance = find_named(policy.listeners, route.listener);
    if (entrance == nullptr || route.auth == config::auth_mode::mandatory) return false;
    if (entrance->tls && !entrance->tls->client_ca_file.empty()) return false;
    return entrance->address.path.empty() && !config::is_loopback(entrance->address.host);
}

}  // namespace

void check_destinations(const link& call, findings& found) {
    using pattern = config::destination_pattern;
    const config::dependency& settings = *call.settings;
    if (!settings.destinations) return;
    const std::vector<pattern>& allowed = settings.destinations->allow;
    const bool any_host = std::ranges::any_of(allowed, [](const pattern& each) {
        return each.is == pattern::form::any ||
               (each.is == pattern::form::network && each.bits <= 96 && each.bytes[0] == 0);
    });
    const bool by_address = std::ranges::count(allowed, pattern::form::network, &pattern::is) > 0;

    for (const config::route& route : call.from->policy.routes) {
        if (route.to != settings.name || (!any_host && !by_address) || !lets_strangers_in(call.from->policy, route))
            continue;
        found.push_back({&rules::open_proxy,
                         {about(*call.from, route), about(call)},
                         "auth",
                         fmt::format("Whoever can reach the listener can send requests from this machine to {}.",
                                     any_host ? "any public host" : "the listed addresses"),
                         "Listen on loopback or a Unix socket, or ask for a token or a client certificate."});
    }
    for (const net::header& line : settings.headers.set) {
        if (!any_host || !config::is_credential(line.name)) continue;
        found.push_back({&rules::secret_to_any_host,
                         {about(call)},
                         "headers.set",
                         fmt::format("Every host that a request names is sent {}.", code(line.name)),
                         "List the hosts that may see it in a dependency of their own."});
    }
}

}  // namespace seawall::check
