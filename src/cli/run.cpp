// `seawall run`: the sidecar, until a signal ends it.
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include <fmt/core.h>

#include <seawall/event.hpp>

#include "admin/server.hpp"
#include "automation/fault_scheduler.hpp"
#include "automation/file_watch.hpp"
#include "automation/registration.hpp"
#include "cli/commands.hpp"
#include "cli/console_log.hpp"
#include "cli/retirement.hpp"
#include "cli/signals.hpp"
#include "config/keys/load.hpp"
#include "core/wording.hpp"
#include "net/limits.hpp"
#include "proxy/server/server.hpp"
#include "telemetry/follower.hpp"
#include "upgrade/handover.hpp"
#include "upgrade/systemd.hpp"
#include "upgrade/takeover.hpp"

namespace seawall::cli {
namespace {

struct run_arguments {
    std::string file;
    std::string to;
    std::optional<std::string> listen;
    std::optional<std::string> admin;
    bool watch = false;

    config::policy load() const {
        return file.empty() ? config::single_dependency(to, listen, admin) : config::load_file(file);
    }
};

// Changes of state only. What happens to single requests is for the JSON logs.
void show_entry(console_log& log, const telemetry::entry& item) {
    if (item.echo || (item.routine && item.kind != name_of(event_kind::breaker_opened))) return;
    item.severity == telemetry::severity::info ? log.info(item.text) : log.warn(item.text);
}

std::unique_ptr<io::listening_socket> open_admin_socket(const config::admin_settings& settings,
                                                        io::listening_sockets& sockets, const run_arguments& arguments,
                                                        console_log& log) {
    if (!settings.enabled) return nullptr;
    try {
        // No listener can have this name.
        return std::make_unique<io::listening_socket>(sockets.open("/admin", settings.listen));
    } catch (const std::runtime_error& error) {
        if (!arguments.file.empty()) throw std::runtime_error{fmt::format("admin.listen: {}", error.what())};
        if (arguments.admin) throw std::runtime_error{fmt::format("--admin: {}", error.what())};
        // Nobody asked for this port, and a second such sidecar should still start.
        log.warn(fmt::format("running without an admin port, which --admin can move: {}", error.what()));
        return nullptr;
    }
}

// True if a new process has taken over, and false at SIGTERM.
bool obey_signals(signals& heard, admin::reloader& reloads, upgrade::handover successor) {
    const std::jthread readiness = upgrade::notify_when_ready([&successor] { return successor.server.ready(); });
    for (signals::order next = heard.wait(); next != signals::order::stop; next = heard.wait()) {
        if (next == signals::order::reload) reloads.reload();
        if (next == signals::order::upgrade && successor.attempt()) return true;
    }
    successor.requests.close();
    successor.processes.stop_all();
    upgrade::notify_systemd("STOPPING=1");
    return false;
}

// True if a new process has taken over.
bool serve(const run_arguments& arguments, config::policy policy, upgrade::takeover& start, upgrade::family& processes,
           signals& heard, std::unique_ptr<automation::file_watch> watched) {
    console_log log;
    const config::admin_settings admin_settings = policy.admin;
    const proxy::server_options& options = start.options(policy);
    proxy::server server{std::move(policy), options};
    const telemetry::follower shown{server.journal(),
                                    [&log](const telemetry::entry& item, std::uint64_t) { show_entry(log, item); }};
    admin::reloader reloads{server, [&] {
                                config::policy next = arguments.load();
                                heard.allow(next.drain.delay + next.drain.timeout);
                                return next;
                            }};
    auto admin_socket = open_admin_socket(admin_settings, start.sockets(), arguments, log);
    const auto stop_asked = [&heard] { return heard.stop_asked(); };
    start.prepare(server, stop_asked);

    admin::upgrade_requests upgrades{[&heard] { heard.ask_for_upgrade(); }, start.is_upgrade()};
    std::unique_ptr<admin::server> admin_port;
    if (admin_socket) {
        admin_port =
            std::make_unique<admin::server>(admin_settings, server, &reloads, &upgrades, admin_socket->file.get());
        log.info(fmt::format("admin port at http://{}", to_string(admin_port->where())));
    }
    start.complete(server);
    for (const auto& [name, address] : server.listeners())
        log.info(fmt::format("listening on {} ({})", to_string(address), name));

    bool upgraded = false;
    {
        // These end before the drain, so that after an upgrade only the new process does them.
        const std::jthread watching = automation::reload_on_change(std::move(watched), upgrades, reloads);
        const automation::fault_scheduler scheduled_faults{server};
        automation::registration announced{server};
        upgraded = obey_signals(heard, reloads,
                                {server, admin_port.get(), admin_socket.get(), upgrades, processes, stop_asked});
        upgraded ? announced.leave_in_place() : announced.withdraw();
    }
    admin_socket.reset();
    if (!upgraded) server.journal().record({.kind = "draining", .text = "draining"});
    const bool drained = upgraded ? retire(server, admin_port.get(), processes, heard) : server.drain();
    if (!drained)
        log.warn(fmt::format("drain.timeout ran out; cutting off {}",
                             detail::counted(server.view().connections, "connection")));
    return upgraded;
}

void run_sidecar(const run_arguments& arguments) {
    upgrade::takeover start;
    try {
        auto watched = arguments.watch ? std::make_unique<automation::file_watch>(arguments.file) : nullptr;
        config::policy policy = arguments.load();
        if (policy.routes.empty()) {
            throw config::bad_file{
                {{.file = arguments.file, .cause = "there are no `routes`, so there is nothing to serve"}}};
        }
        signals heard;
        heard.allow(policy.drain.delay + policy.drain.timeout);
        net::raise_descriptor_limit();
        upgrade::family processes{start.links()};
        if (serve(arguments, std::move(policy), start, processes, heard, std::move(watched)))
            outlast_successors(processes, heard);
    } catch (const std::exception& error) {
        start.fail(error);
        throw;
    }
}

}  // namespace

void add_run(CLI::App& app, exit_status& /*status*/) {
    const auto arguments = std::make_shared<run_arguments>();
    CLI::App* command =
        app.add_subcommand("run", "Run the sidecar. SIGHUP reloads the file, SIGUSR2 upgrades, SIGTERM drains");
    CLI::App* source = command->add_option_group("Policy")->require_option(1);
    source->add_option("FILE", arguments->file, "The policy file");
    CLI::Option* to =
        source->add_option("--to", arguments->to, "Forward to this URL with the default guards, without a policy file")
            ->type_name("URL");
    command->add_option("--listen", arguments->listen, "With --to: where to listen, instead of 127.0.0.1:8080")
        ->type_name("ADDR")
        ->needs(to);
    command->add_option("--admin", arguments->admin, "With --to: the admin port, instead of 127.0.0.1:9901; or off")
        ->type_name("ADDR")
        ->needs(to);
    command->add_flag("--watch", arguments->watch, "Reload when the file, or a certificate that it names, changes")
        ->excludes(to);
    command->callback([arguments] { run_sidecar(*arguments); });
}

}  // namespace seawall::cli
