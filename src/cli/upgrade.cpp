// `seawall upgrade`: what SIGUSR2 does, through the admin port, and with the outcome.
#include <chrono>
#include <memory>
#include <string>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "cli/admin_client.hpp"
#include "cli/commands.hpp"
#include "config/parse/values.hpp"

namespace seawall::cli {

void add_upgrade(CLI::App& app, exit_status& /*status*/) {
    const auto admin = std::make_shared<admin_client>();
    const auto timeout = std::make_shared<std::string>();
    CLI::App* command = app.add_subcommand("upgrade", "Replace a running sidecar's process without failing a request");
    admin->add_options(*command);
    command->add_option("--timeout", *timeout, "How long the new process may take to be ready")
        ->type_name("DURATION")
        ->check([](const std::string& text) {
            return config::parse_duration(text) ? "" : "expected a duration, such as 30s";
        });
    command->callback([admin, timeout] {
        boost::json::object body;
        if (!timeout->empty()) body["timeout"] = *timeout;
        // The sidecar's own timeouts bound the wait.
        admin->wait_at_most(std::chrono::hours{1});
        const boost::json::object answer = admin->post("/api/upgrade", boost::json::serialize(body));
        if (admin->wants_json()) return fmt::print("{}\n", boost::json::serialize(answer));
        fmt::print("upgraded: process {} has taken over\n", answer.at("pid").as_int64());
    });
}

}  // namespace seawall::cli
