// What the parts that look after one dependency share. All of them run on the manager's thread.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "http/client/fetch.hpp"
#include "telemetry/journal.hpp"
#include "upkeep/directory.hpp"

namespace seawall::upkeep {

struct environment {
    io::name_service names;
    telemetry::journal& journal;
    std::string warden;                           // the `seawall` program, under which each replica runs
    std::map<std::string, int> first_replicas{};  // by dependency: how many to begin with, if it scales
};

// A copy, so that upkeep keeps no plan alive.
struct dependency : live_dependency {
    config::dependency settings;
};

struct context {
    io::loop& loop;
    const environment& options;
    std::shared_ptr<const dependency> current;  // as the latest plan has it
    health_status checks{};

    const config::dependency& settings() const { return current->settings; }

    // A GET with the dependency's own connection settings and headers.
    http::fetch::order get(const endpoint& from, const std::string& target, duration timeout,
                           std::size_t max_body = 0) const {
        http::fetch::order made{from.host,
                                {.protocol = protocol_of(settings())},
                                from.settings.authority,
                                target,
                                settings().headers.set,
                                timeout,
                                max_body};
        if (const std::string& query = from.settings.query; !query.empty())
            made.target.append(target.find('?') == std::string::npos ? "?" : "&").append(query);
        aim(made.to, from.settings, settings().tls, current->tls.get());
        return made;
    }

    void tell(telemetry::severity level, std::string_view kind, const std::string& text, bool alert = false) const {
        const std::string& name = settings().name;
        options.journal.record({level, kind, name, name + ": " + text, alert});
    }
};

}  // namespace seawall::upkeep
