#include "proxy/plan/certificates.hpp"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include <fmt/core.h>

#include "telemetry/journal.hpp"

namespace seawall::proxy {
namespace {

std::shared_ptr<tls::handshake_tally> make_tally(const std::shared_ptr<telemetry::journal>& journal,
                                                 std::string_view kind, const std::string& name) {
    auto tally = std::make_shared<tls::handshake_tally>();
    if (!journal) return tally;
    tally->on_failure = [journal, kind, name](std::string_view peer, std::string_view cause) {
        journal->record({.severity = telemetry::severity::warning,
                         .kind = kind,
                         .subject = name,
                         .text = fmt::format("{}: the TLS handshake with {} failed: {}", name, peer, cause),
                         .routine = true});
    };
    return tally;
}

std::size_t fingerprint_of(const config::client_tls& settings) {
    std::ostringstream all;
    all << settings.verify;
    for (const std::string& path : {settings.ca_file, settings.own.cert, settings.own.key}) {
        std::ostringstream content;
        content << std::ifstream{path}.rdbuf();
        all << path << '\0' << content.view() << '\0';
    }
    return std::hash<std::string_view>{}(all.view());
}

// Made afresh by every reload, which also renews the key of its session tickets.
std::shared_ptr<const tls::server_context> load_server(const config::listener& settings,
                                                       std::shared_ptr<tls::handshake_tally> tally) try {
    std::vector<tls::certificate_files> files{{settings.tls->own.cert, settings.tls->own.key}};
    for (const config::certificate& other : settings.tls->others) files.push_back({other.cert, other.key});
    return std::make_shared<tls::server_context>(files, settings.tls->client_ca_file, !settings.tcp, std::move(tally));
} catch (const std::runtime_error& error) {
    throw std::runtime_error{fmt::format("listen.{}.tls: {}", settings.name, error.what())};
}

std::shared_ptr<tls::client_context> load_client(const config::client_tls& tls, const std::string& key,
                                                 std::shared_ptr<tls::handshake_tally> tally) try {
    return std::make_shared<tls::client_context>(tls.ca_file, tls::certificate_files{tls.own.cert, tls.own.key},
                                                 tls.verify, std::move(tally));
} catch (const std::runtime_error& error) {
    throw std::runtime_error{fmt::format("dependencies.{}.tls: {}", key, error.what())};
}

}  // namespace

certificate_set::certificate_set(const config::policy& policy, const std::shared_ptr<telemetry::journal>& journal,
                                 const certificate_set* previous) {
    for (const config::listener& each : policy.listeners) {
        const tls::server_context* old = previous ? previous->listeners[listeners.size()].get() : nullptr;
        listeners.push_back(
            each.tls ? load_server(each, old ? old->tally : make_tally(journal, "caller_handshake_failed", each.name))
                     : nullptr);
    }
    const auto add_client = [&](const std::string& name, const config::client_tls& tls, const std::string& key) {
        client& made = dependencies[name];
        if (previous && previous->dependencies.contains(name)) made = previous->dependencies.at(name);
        // While its files are the same, a dependency keeps its context, and so its connections and sessions.
        const std::size_t fingerprint = fingerprint_of(tls);
        if (made.context && made.fingerprint == fingerprint) return;
        made = {
            load_client(tls, key, made.context ? made.context->tally : make_tally(journal, "handshake_failed", name)),
            fingerprint};
    };
    for (const config::dependency& each : policy.dependencies) {
        if (each.tls.given || each.destinations || each.may_find_https() ||
            std::ranges::any_of(each.endpoints, &config::endpoint::secure))
            add_client(each.name, each.tls, each.name);
        if (!each.discover || !each.discover->registry.secure) continue;
        const bool consul = each.discover->from == config::discovery_settings::source::consul;
        add_client(each.name + "/registry", each.discover->tls,
                   each.name + (consul ? ".discover.consul" : ".discover.eureka"));
    }
}

std::shared_ptr<tls::client_context> certificate_set::of_dependency(const std::string& name) const {
    const auto found = dependencies.find(name);
    return found == dependencies.end() ? nullptr : found->second.context;
}

std::vector<tls_status> certificate_set::status(const config::policy& policy) const {
    std::vector<tls_status> all;
    const auto add = [&all](std::string_view side, const std::string& name, const auto& context) {
        const tls::handshake_tally& counts = *context.tally;
        all.push_back({side, name, counts.full, counts.resumed, counts.failed, context.expiry()});
    };
    for (std::size_t index = 0; index < listeners.size(); ++index) {
        if (listeners[index]) add("listener", policy.listeners[index].name, *listeners[index]);
    }
    for (const auto& [name, each] : dependencies) add("dependency", name, *each.context);
    return all;
}

void warn_of_expiry(const std::vector<tls_status>& all, telemetry::journal& events, std::set<std::string>& told) {
    using namespace std::chrono;
    const auto now = floor<seconds>(system_clock::now()).time_since_epoch();
    std::set<std::string> expiring;
    for (const tls_status& each : all) {
        const seconds left = seconds{each.expiry} - now;
        if (each.expiry == 0 || left > days{7}) continue;
        const std::string which = fmt::format("{} {} {}", each.side, each.name, each.expiry);
        expiring.insert(which);
        if (told.contains(which)) continue;
        const std::string when =
            left > seconds{} ? fmt::format("expires within {} h", ceil<hours>(left).count()) : "has expired";
        events.record({.severity = telemetry::severity::warning,
                       .kind = "certificate_expiring",
                       .subject = each.name,
                       .text = fmt::format("{}: Seawall's certificate for this {} {}", each.name, each.side, when),
                       .alert = true});
    }
    told = std::move(expiring);
}

}  // namespace seawall::proxy
