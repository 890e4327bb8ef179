// `seawall reload`, `cache`, `breaker`, `endpoint`, `canary` and `faults`: what the dashboard's buttons do.
#include <initializer_list>
#include <memory>
#include <string>

#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "cli/admin_client.hpp"
#include "cli/commands.hpp"

namespace seawall::cli {
namespace {

struct action_verb {
    const char* name;
    const char* help;
    const char* body;
    const char* outcome;
};

struct action_arguments {
    admin_client admin;
    std::string dependency;
    std::string endpoint;
};

void add_action(CLI::App& app, const std::string& noun, const char* help, std::initializer_list<action_verb> verbs) {
    const auto given = std::make_shared<action_arguments>();
    const bool about_endpoint = noun == "endpoint";
    CLI::App* command = app.add_subcommand(noun, help);
    given->admin.add_options(*command);
    command->require_subcommand(1);
    for (const action_verb& verb : verbs) {
        CLI::App* added = command->add_subcommand(verb.name, verb.help);
        added->add_option("DEPENDENCY", given->dependency, "The dependency's name")->required();
        if (about_endpoint) added->add_option("ENDPOINT", given->endpoint, "As `seawall status` shows it")->required();
        added->callback([given, noun, about_endpoint, verb] {
            const std::string what = about_endpoint ? "endpoints/" + url_part(given->endpoint) : noun;
            const auto answer =
                given->admin.post(fmt::format("/api/dependencies/{}/{}", url_part(given->dependency), what), verb.body);
            if (given->admin.wants_json()) return fmt::print("{}\n", boost::json::serialize(answer));
            fmt::print("{}: {} {}\n", given->dependency, about_endpoint ? given->endpoint : noun, verb.outcome);
        });
    }
}

void add_reload(CLI::App& app) {
    const auto admin = std::make_shared<admin_client>();
    CLI::App* command = app.add_subcommand("reload", "Reload the policy of a running sidecar, and report the result");
    admin->add_options(*command);
    command->callback([admin] {
        const auto answer = admin->post("/api/reload");
        fmt::print("{}\n", admin->wants_json() ? boost::json::serialize(answer) : "reloaded the policy");
    });
}

void add_cache(CLI::App& app) {
    const auto admin = std::make_shared<admin_client>();
    CLI::App* command = app.add_subcommand("cache", "Purge the cached responses of a running sidecar");
    admin->add_options(*command);
    command->require_subcommand(1);
    command->add_subcommand("purge", "Empty `cache` and `stale`; with a `store`, on every sidecar")->callback([admin] {
        const auto answer = admin->post("/api/cache/purge");
        if (admin->wants_json()) return fmt::print("{}\n", boost::json::serialize(answer));
        fmt::print("purged{}\n", answer.at("shared") == true ? "; the other sidecars follow within a second" : "");
    });
}

}  // namespace

void add_actions(CLI::App& app, exit_status& /*status*/) {
    add_reload(app);
    add_cache(app);
    add_action(app, "breaker", "Force a circuit breaker open or closed, or release it",
               {{"open", "Refuse every call", R"({"force": "open"})", "forced open until it is released"},
                {"close", "Let every call through", R"({"force": "closed"})", "forced closed until it is released"},
                {"release", "Let it open and close by itself again", R"({"force": "none"})",
                 "released; it opens and closes by itself again"}});
    add_action(app, "endpoint", "Drain or restore an endpoint of a running sidecar",
               {{"drain", "Send it no new calls", R"({"drained": true})", "drained until it is restored"},
                {"restore", "Use it again", R"({"drained": false})", "restored"}});
    add_action(
        app, "canary", "Roll back a canary of a running sidecar, or try it again",
        {{"rollback", "Send it no more callers", R"({"action": "rollback"})", "is rolled back until it is retried"},
         {"retry", "Start again from its first share", R"({"action": "retry"})", "is being tried"}});
    add_action(app, "faults", "Start or stop fault injection in a running sidecar",
               {{"start", "Inject the policy's faults", R"({"enabled": true})", "are being injected"},
                {"stop", "Stop injecting faults", R"({"enabled": false})", "are not being injected"}});
}

}  // namespace seawall::cli
