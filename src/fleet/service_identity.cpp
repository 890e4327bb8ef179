#include "fleet/service_identity.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <sstream>
#include <vector>

#include <fmt/format.h>

#include "config/model/credentials.hpp"
#include "config/parse/text.hpp"

namespace seawall::fleet {
namespace {

std::vector<std::string> sources_of(const config::dependency& called) {
    std::vector<std::string> sources;
    sources.reserve(called.endpoints.size() + 2);
    // Without the digest of its query: a new key does not make it another service.
    for (const config::endpoint& each : called.endpoints)
        sources.push_back(each.query.empty() ? each.url : each.url.substr(0, each.url.rfind('#')));
    if (const auto& found = called.discover)
        sources.push_back(fmt::format("{} {} {} {}", found->name, found->port, found->tag, found->base_path));
    if (called.run)
        sources.push_back(fmt::format("{} {}", called.run->launch.folder, fmt::join(called.run->launch.command, " ")));
    if (!called.destinations) return sources;
    for (const config::destination_pattern& each : called.destinations->allow)
        sources.push_back(fmt::format("allow {} {}/{}", each.name, fmt::join(each.bytes, "."), each.bits));
    return sources;
}

// One provider's address serves many accounts, so the credentials are part of where a message goes.
std::vector<std::string> destinations_of(const config::policy& policy, const config::queue_settings& queue) {
    const config::dependency& called = *config::find_named(policy.dependencies, queue.to);
    std::vector<std::string> account{called.tls.own.cert};
    for (const net::header& each : called.headers.set) {
        const std::string name = config::lower_case(each.name);
        const bool says_whose =
            name == "host" || name.find("account") != std::string::npos || name.find("tenant") != std::string::npos;
        if (says_whose || config::is_credential(name)) account.push_back(name + ':' + each.value);
    }
    if (queue.sign) account.insert(account.end(), queue.sign->secrets.begin(), queue.sign->secrets.end());
    std::ranges::sort(account);
    std::vector<std::string> destinations = sources_of(called);
    for (std::string& each : destinations) each = short_digest(fmt::format("{}\n{}", each, fmt::join(account, "\n")));
    return destinations;
}

// The listeners are in it since one file, with other variables, may run two services.
std::string place_of(const config::policy& policy) {
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    std::string place =
        fmt::format("{}\n{}", host.data(), std::filesystem::path{policy.service.file}.lexically_normal().string());
    for (const config::listener& each : policy.listeners) place += '\n' + to_string(each.address);
    return short_digest(place);
}

}  // namespace

std::string written_service_name(const config::policy& policy) {
    // `seawall init` writes this one into every file.
    const bool chosen = policy.positions.contains("service.name") && policy.service.name != "my-service";
    return chosen ? policy.service.name : "";
}

service_profile profile_of(const config::policy& policy) {
    using kind = mark::kind;
    const std::string place = place_of(policy);
    service_profile marks{{kind::place, "", place}};
    const std::string name = written_service_name(policy);
    if (!name.empty()) marks.push_back({kind::name, name});
    for (const config::queue_settings& queue : policy.queues) {
        marks.push_back({kind::queue_place, queue.name, place});
        if (!name.empty()) marks.push_back({kind::named_queue, queue.name});
        for (const std::string& each : destinations_of(policy, queue)) marks.push_back({kind::queue, queue.name, each});
    }
    for (const config::dependency& called : policy.dependencies) {
        for (const std::string& each : sources_of(called))
            marks.push_back({kind::dependency, called.name, short_digest(each)});
    }
    for (const config::limit& each : policy.limits) marks.push_back({kind::limit, each.name});
    for (const config::route& each : policy.routes) {
        const std::string matched = short_digest(fmt::format("{}/{}", each.host, fmt::join(each.segments, "/")));
        marks.push_back({kind::route, matched, matched});
    }
    return marks;
}

std::string owner_note(const config::policy& policy, const config::queue_settings& queue) {
    return fmt::format("{}\n{}\n{}", short_digest(policy.service.name), fmt::join(destinations_of(policy, queue), " "),
                       policy.service.file);
}

std::string other_owner(const config::policy& policy, std::string_view queue, const std::string& note) {
    std::istringstream lines{note};
    std::string name;
    std::string destinations;
    std::string file;
    std::getline(std::getline(std::getline(lines, name), destinations), file, '\0');
    std::error_code unreadable;
    // A file that is gone has been renamed.
    if (name == short_digest(policy.service.name) || !std::filesystem::exists(file, unreadable) ||
        std::filesystem::equivalent(file, policy.service.file, unreadable)) {
        return {};
    }
    const config::queue_settings* mine = config::find_named(policy.queues, queue);
    const auto is_noted = [&](const std::string& each) { return destinations.find(each) != std::string::npos; };
    return mine != nullptr && std::ranges::any_of(destinations_of(policy, *mine), is_noted) ? "" : file;
}

store::address store_address(const config::store_settings& settings) {
    store::address where = store::parse_url(settings.url, settings.password).value();
    where.ca_file = settings.ca_file;
    where.sentinel_user = settings.sentinel_user;
    where.sentinel_password = settings.sentinel_password;
    return where;
}

store::redis_options outlasting(duration patience) {
    store::redis_options options;
    options.timeout = std::max(options.timeout, patience);
    options.connect_timeout = std::max(options.connect_timeout, patience);
    return options;
}

std::unique_ptr<membership> join_service(const config::policy& policy) {
    if (policy.store.url.empty()) return nullptr;
    auto service =
        std::make_unique<membership>(store_address(policy.store), profile_of(policy), outlasting(policy.store.timeout));
    try {
        service->id();
    } catch (const store::misconfigured&) {
        throw;
    } catch (const store::unavailable&) {
        // Nothing is shared until it comes up.
    }
    return service;
}

std::optional<std::string> moved_service(const config::policy& old, const config::policy& next) {
    if (old.store != next.store) return "store";
    if (!old.store.url.empty() && written_service_name(old) != written_service_name(next)) return "service.name";
    return std::nullopt;
}

}  // namespace seawall::fleet
