#include "proxy/plan/answer_source.hpp"

#include <string_view>

#include "fleet/service_profile.hpp"

namespace seawall::proxy {

std::string answer_source(const config::route& on, const config::dependency& to) {
    std::string facts;
    const auto add = [&facts](std::string_view what, std::string_view value) {
        facts.append(what).append(" ").append(std::to_string(value.size())).append(" ").append(value);
    };
    add("route", on.name);
    add("prefix", on.prefix);
    for (const net::header& line : on.match_headers) {
        add("match", line.name);
        add("value", line.value);
    }
    add("strip_prefix", on.strip_prefix ? "yes" : "no");
    for (const std::string& name : on.ignore_headers) add("ignore", name);

    add("to", on.to);
    add("host", std::to_string(static_cast<int>(to.host)));
    add("forwarded", to.forwarded ? "yes" : "no");
    add("cert", to.tls.own.cert);
    for (const std::string& name : to.headers.remove) add("remove", name);
    for (const net::header& line : to.headers.set) {
        add("set", line.name);
        add("value", line.value);
    }
    for (const config::endpoint& each : to.endpoints) add("endpoint", each.url);
    if (to.discover) add("discover", to.discover->name + to.discover->tag + to.discover->base_path);
    if (to.run) {
        const config::launch_settings& launch = to.run->launch;
        add("folder", launch.folder);
        add("heartbeat", launch.heartbeat ? std::to_string(launch.heartbeat->count()) : "");
        for (const std::string& word : launch.command) add("word", word);
        for (const auto& [name, value] : launch.environment) {
            add("variable", name);
            add("value", value);
        }
    }
    return fleet::short_digest(facts);
}

}  // namespace seawall::proxy
