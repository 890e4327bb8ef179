#include "proof/drill/sandbox.hpp"

#include <stdexcept>
#include <thread>
#include <utility>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "config/parse/text.hpp"
#include "identity/token.hpp"
#include "proof/drill/replicas.hpp"

namespace seawall::drill {
namespace {

// Only what is named here is carried over, so a key that is added to the file later cannot reach anything real.
config::policy without_addresses(const config::policy& real) {
    config::policy copy{.listeners = {},
                        .admin = {.listen = {}},
                        .workers = real.workers,
                        .trusted_proxies = real.trusted_proxies,
                        .inbound = real.inbound,
                        .limits = real.limits,
                        .bulkheads = real.bulkheads,
                        .dependencies = real.dependencies,
                        .routes = real.routes};
    for (const auto& each : real.listeners) copy.listeners.push_back({.name = each.name, .address = {}});
    return copy;
}

config::endpoint endpoint_at(const evil::server& stand_in, const std::string& base_path) {
    const net::address where{.port = stand_in.port()};
    return {.url = stand_in.url() + base_path, .address = where, .authority = to_string(where), .base_path = base_path};
}

constexpr std::string_view health_path = "/seawall-drill-health";

// Real processes under the real supervisor, each of which relays to one of the servers. They have no heartbeat,
// metrics or memory to speak of.
void stand_in_for_command(config::dependency& dependency, const std::vector<evil::server>& servers) {
    config::run_settings& run = *dependency.run;
    run.launch = {.command = {"/proc/self/exe", "stand-in"}, .folder = "/"};
    for (const auto& each : servers) run.launch.command.push_back(std::to_string(each.port()));
    run.watchdog = {.health = run.watchdog.health};
    dependency.endpoints.clear();
    dependency.options.endpoints.clear();
    dependency.options.weights.clear();
}

void await_replicas(const replica_client& replicas) {
    const instant deadline = std::chrono::steady_clock::now() + std::chrono::seconds{30};
    while (!replicas.look().complete) {
        if (std::chrono::steady_clock::now() > deadline)
            throw std::runtime_error{"the stand-in replicas did not start"};
        std::this_thread::sleep_for(std::chrono::milliseconds{20});
    }
}

// The same outputs, with none of the real places or headers, so that a drill pays for them but pages nobody.
telemetry_options stand_in_outputs(const telemetry_options& real, const std::filesystem::path& folder,
                                   std::optional<evil::server>& receiver) {
    const auto url_for = [&receiver](const std::string& given) {
        if (given.empty()) return given;
        if (!receiver) receiver.emplace(evil::behaviour::service, evil::server_options{.max_arrivals = 0});
        return receiver->url();
    };
    const auto file_for = [&folder](const std::string& given, const char* name) {
        return given.empty() ? given : (folder / name).string();
    };
    constexpr std::uint64_t small_log = std::uint64_t{8} << 20;
    return {
        .logs = {file_for(real.logs.events, "events.log"), file_for(real.logs.requests, "requests.log"), small_log, 0},
        .traces = {.collector = url_for(real.traces.collector), .sample = real.traces.sample},
        .alerts = {.webhook = url_for(real.alerts.webhook), .group_for = real.alerts.group_for}};
}

// It guards nothing: a sandbox reaches only its own stand-ins.
constexpr std::string_view stand_in_secret = "the secret of a drill's sandbox, which is no secret";

}  // namespace

void sign_in(net::request& request, std::map<std::string, std::string> claims) {
    claims.try_emplace("sub", "drill");
    boost::json::object payload;
    for (const auto& [name, value] : claims) payload[name] = value;
    payload["exp"] = 253402300799;  // the end of the year 9999
    std::erase_if(request.headers,
                  [](const net::header& line) { return config::lower_case(line.name) == "authorization"; });
    request.headers.push_back(
        {"Authorization", "Bearer " + identity::sign(boost::json::serialize(payload), stand_in_secret)});
}

std::vector<evil::arrival> take_calls(evil::server& stand_in) {
    auto arrivals = stand_in.take_arrivals();
    std::erase_if(arrivals, [](const evil::arrival& each) { return each.target == health_path; });
    return arrivals;
}

void fix_endpoints(config::dependency& dependency) {
    const std::string base_path = dependency.discover ? dependency.discover->base_path : "";
    dependency.endpoints.resize(dependency.assumed_endpoints(), {.base_path = base_path});
    dependency.discover.reset();
    // Every host has the same guards, so one stand-in shows what each gets.
    dependency.destinations.reset();
}

sandbox::sandbox(const config::policy& policy, const launcher& launch, evil::server_options servers,
                 listener on_event) {
    auto confined = without_addresses(policy);
    confined.jwt = {.enabled = policy.jwt.enabled, .secret = std::string{stand_in_secret}};
    confined.queues = policy.queues;
    confined.state_dir = state_.path();
    for (auto& dependency : confined.dependencies) {
        auto& replicas = stand_ins_[dependency.name];
        dependency.options.endpoints.clear();
        dependency.options.weights.clear();
        // The stand-ins speak plain HTTP/1.1, so the real certificates are never read.
        dependency.tls = {};
        dependency.protocol = config::http_version::http1;
        // Stand-ins answer in HTTP and JSON, whatever the real one speaks.
        dependency.tcp = false;
        if (!dependency.valid.content_types.empty()) dependency.valid.content_types = {"application/json"};
        fix_endpoints(dependency);
        for (auto& endpoint : dependency.endpoints) {
            dependency.options.weights.push_back(endpoint.weight);
            endpoint = endpoint_at(replicas.emplace_back(evil::behaviour::service, servers), endpoint.base_path);
            dependency.options.endpoints.push_back(endpoint.url);
            endpoint.weight = dependency.options.weights.back();
            ++servers.seed;
        }
        if (dependency.health && !dependency.health->path.empty()) dependency.health->path = health_path;
        if (dependency.run) stand_in_for_command(dependency, replicas);
    }
    confined.telemetry = stand_in_outputs(policy.telemetry, state_.path(), receiver_);
    sidecar_ = launch(confined, std::move(on_event));
    for (const auto& each : confined.dependencies) {
        if (each.run) await_replicas({sidecar_.admin, each.name});
    }
}

}  // namespace seawall::drill
