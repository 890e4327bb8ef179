// `seawall restart`: a rolling restart of a dependency's replicas, through the admin port.
#include <chrono>
#include <memory>
#include <string>
#include <thread>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "cli/admin_client.hpp"
#include "cli/commands.hpp"

namespace seawall::cli {
namespace {

struct restart_arguments {
    admin_client admin;
    std::string dependency;
};

// The sidecar's own timeouts bound the wait.
exit_status restart_and_wait(const restart_arguments& given) {
    given.admin.post("/api/dependencies/" + url_part(given.dependency) + "/restart");
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds{100})) {
        const boost::json::object status = given.admin.get("/api/status");
        const boost::json::value* dependency = status.at("dependencies").as_object().if_contains(given.dependency);
        const boost::json::object* run = dependency != nullptr ? dependency->at("run").if_object() : nullptr;
        if (run == nullptr) throw std::runtime_error{"a reload has taken the dependency's `run` away"};
        if (run->at("rollout") == "running") continue;

        const bool done = run->at("rollout") == "done";
        if (given.admin.wants_json()) {
            fmt::print("{}\n", boost::json::serialize(*run));
        } else {
            fmt::print("{}: {}; {} of {} replicas serve\n", given.dependency,
                       done ? "restarted" : "stopped, because a new replica failed (the sidecar's log says how)",
                       run->at("serving").as_int64(), run->at("wanted").as_int64());
        }
        return done ? exit_status::fine : exit_status::failed;
    }
}

}  // namespace

void add_restart(CLI::App& app, exit_status& status) {
    const auto given = std::make_shared<restart_arguments>();
    CLI::App* command =
        app.add_subcommand("restart", "Restart a dependency's replicas one at a time, and wait until that is done");
    given->admin.add_options(*command);
    command->add_option("DEPENDENCY", given->dependency, "A dependency that has `run`")->required();
    command->callback([given, &status] { status = restart_and_wait(*given); });
}

}  // namespace seawall::cli
