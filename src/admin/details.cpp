// What only some sidecars have, such as a store, certificates or replicas, in words for the dashboard and the terminal.
#include <algorithm>
#include <chrono>
#include <numeric>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "admin/concerns.hpp"
#include "admin/overview.hpp"
#include "config/model/policy.hpp"
#include "config/parse/text.hpp"
#include "core/wording.hpp"

namespace seawall::admin {
namespace {

using detail::counted;
using detail::format_rounded;

std::string use_text(const resource_use& use, std::uint64_t unit, std::string_view unit_name) {
    return fmt::format("{}{}{}", use.used / unit, use.ceiling == 0 ? "" : fmt::format(" of {}", use.ceiling / unit),
                       unit_name);
}

// Nothing if there is no certificate of Seawall's own.
std::optional<std::chrono::seconds> validity_left(const proxy::tls_status& tls) {
    using namespace std::chrono;
    if (tls.expiry == 0) return std::nullopt;
    return seconds{tls.expiry} - floor<seconds>(system_clock::now()).time_since_epoch();
}

std::string expiry_text(std::chrono::seconds left) {
    using namespace std::chrono;
    if (left <= seconds{}) return "has expired";
    return left < days{2} ? "expires within " + format_rounded(ceil<hours>(left), 1, hours{1})
                          : "expires in " + format_rounded(floor<days>(left));
}

std::optional<std::string> tls_text(const snapshot& taken, std::string_view side, const std::string& name) {
    const auto found =
        std::ranges::find_if(taken.tls, [&](const auto& each) { return each.side == side && each.name == name; });
    if (found == taken.tls.end()) return std::nullopt;
    const auto left = validity_left(*found);
    const std::uint64_t handshakes = found->full + found->resumed + found->failed;
    // A discovered dependency is ready for TLS, and may never use it.
    if (handshakes == 0 && !left) return std::nullopt;
    return fmt::format("{}, {} failed{}", counted(handshakes, "handshake"), found->failed,
                       left ? "; certificate " + expiry_text(*left) : "");
}

void add_upkeep_details(detail_lines& all, const upkeep::upkeep_status& upkeep) {
    if (const auto& run = upkeep.run) {
        all.push_back({"Replicas", fmt::format("{} of {} serving, {}{}", run->serving, run->wanted,
                                               counted(run->restarts, "restart"),
                                               run->rollout == "running" ? "; a rolling restart is under way" : "")});
    }
    if (const auto& checked = upkeep.health) {
        all.push_back({"Health checks", fmt::format("{} made, {} failed", checked->checks, checked->failures)});
    }
    if (const auto& found = upkeep.discovery) {
        const auto age = [](instant then) {
            return (std::chrono::steady_clock::now() - then) / std::chrono::seconds{1};
        };
        all.push_back({"Discovery", fmt::format("{}{}, {}", found->source, found->fault.empty() ? "" : ", failing",
                                                found->updated ? fmt::format("read {} s ago", age(*found->updated))
                                                               : "no list yet")});
    }
    if (const auto& held = upkeep.quarantine) {
        all.push_back(
            {"Quarantine", fmt::format("{} known, {} diverted", counted(held->requests, "request"), held->diverted)});
    }
}

}  // namespace

detail_lines sidecar_details(const snapshot& taken) {
    detail_lines all;
    for (std::size_t index = 0; index < taken.listeners.size(); ++index) {
        const auto& [name, address] = taken.listeners[index];
        const auto tls = tls_text(taken, "listener", name);
        all.push_back({"Listener " + name,
                       fmt::format("{}, {}{}", to_string(address), taken.policy->listeners[index].tcp ? "TCP" : "HTTP",
                                   tls ? " over TLS; " + *tls : "")});
    }
    if (taken.can_reload)
        all.push_back({"Reloads", fmt::format("{} applied, {} refused", taken.reloads.applied, taken.reloads.refused)});
    all.push_back({"Memory", use_text(taken.pressure.reading.memory, 1 << 20, " MiB")});
    all.push_back({"File descriptors", use_text(taken.pressure.reading.descriptors, 1, "")});
    if (const auto& verifier = taken.tokens) {
        const auto& counts = verifier->tokens;
        const std::uint64_t valid = counts[static_cast<std::size_t>(identity::finding::valid)];
        const std::uint64_t missing = counts[static_cast<std::size_t>(identity::finding::missing)];
        all.push_back({"Tokens", fmt::format("{} valid, {} bad, {} missing; {}", valid,
                                             std::reduce(counts.begin(), counts.end()) - valid - missing, missing,
                                             counted(verifier->keys, "key"))});
    }
    if (const auto& store = taken.store) {
        all.push_back({"Shared store",
                       fmt::format("{}; {} decided without it", store->fault.empty() ? "answers" : "cannot be used",
                                   counted(store->local_decisions, "request"))});
    }
    for (const telemetry::output_status& output : taken.outputs) {
        if (output.sent + output.waiting + output.dropped == 0 && !output.failing) continue;
        all.push_back({fmt::format("Output {}", output.name),
                       fmt::format("{}{} sent, {} waiting, {} dropped", output.failing ? "failing; " : "", output.sent,
                                   output.waiting, output.dropped)});
    }
    return all;
}

detail_lines dependency_details(const snapshot& taken, std::size_t index) {
    const auto& [name, status] = taken.dependencies[index];
    detail_lines all;
    const bool is_tcp = taken.policy->dependencies[index].tcp;
    if (const int open = taken.streams[index].status; is_tcp || open > 0) {
        all.push_back({is_tcp ? "TCP connections" : "Streams", fmt::format("{} open", open)});
    }
    add_upkeep_details(all, taken.upkeep[index]);
    if (auto tls = tls_text(taken, "dependency", name)) all.push_back({"TLS", std::move(*tls)});
    if (status.throttled_share > 0)
        all.push_back({"Throttle", fmt::format("refuses {:.0f}% of calls", status.throttled_share * 100)});
    const auto brownout = std::ranges::find(taken.brownouts, name, &named<double>::name);
    if (brownout != taken.brownouts.end()) {
        all.push_back({"Brownout", fmt::format("skips {:.0f}% of optional requests", brownout->status * 100)});
    }
    return all;
}

std::vector<concern> own_concerns(const snapshot& taken) {
    std::vector<concern> found;
    if (taken.draining) {
        found.push_back({.what = "Seawall is shutting down",
                         .doing = "It finishes the requests that are in flight.",
                         .advice = "Send its traffic elsewhere."});
    }
    if (!taken.reloads.problem.empty()) {
        found.push_back({.what = "The new policy was refused",
                         .doing = "It keeps the old policy. " + taken.reloads.problem,
                         .advice = "Fix the file and reload. A restart would read the file as it is now.",
                         .commands = {{"reload"}}});
    }
    if (const auto shed = taken.pressure.shedding) {
        found.push_back({.level = *shed == priority::sheddable ? health::degraded : health::failing,
                         .what = "Seawall is short of memory or file descriptors",
                         .doing = fmt::format("It refuses requests of {} priority and below.", name_of(*shed)),
                         .advice = "Raise its ceilings, or spread the traffic over more sidecars.",
                         .explains = {cause::load}});
    }
    if (taken.store && !taken.store->fault.empty()) {
        found.push_back({.what = "The shared store cannot be used",
                         .doing = "Each sidecar counts rate limits locally, so each allows the full rate.",
                         .advice = "Fix the Redis server: " + config::printable(taken.store->fault)});
    }
    if (const auto& verifier = taken.tokens; verifier && verifier->jwks && !verifier->jwks->fault.empty()) {
        found.push_back(
            {.level = verifier->keys == 0 ? health::failing : health::degraded,
             .what = "The keys for tokens cannot be fetched",
             .doing = verifier->keys == 0 ? "It has none, so it refuses every request with a token."
                                          : "It keeps the last good keys.",
             .advice = "Fix what `jwks_url` points to. The key set " + config::printable(verifier->jwks->fault) + '.',
             .explains = {cause::keys}});
    }
    for (const proxy::notice& each : taken.notices)
        found.push_back({.what = each.what, .doing = each.doing, .advice = each.advice});
    for (const proxy::tls_status& each : taken.tls) {
        const auto left = validity_left(each);
        if (!left || *left > std::chrono::days{7}) continue;
        found.push_back(
            {.level = *left > std::chrono::seconds{} ? health::degraded : health::failing,
             .what = fmt::format("The certificate for the {} {} {}", each.side, each.name, expiry_text(*left)),
             .doing = "It still uses this certificate. Peers refuse a certificate that has expired.",
             .advice = "Replace the certificate's files, and reload.",
             .commands = {{"reload"}}});
    }
    for (const telemetry::output_status& output : taken.outputs) {
        if (!output.failing) continue;
        found.push_back(
            {.what = fmt::format("Seawall cannot deliver its {}", output.name),
             .doing = fmt::format("It keeps trying, and slows no request. Dropped so far: {}.", output.dropped),
             .advice = fmt::format("Fix what the policy's `{}` points to.", output.name)});
    }
    return found;
}

}  // namespace seawall::admin
