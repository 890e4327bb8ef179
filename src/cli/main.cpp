#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <exception>

#include <fmt/core.h>

#include <seawall/version.hpp>

#include "cli/commands.hpp"
#include "config/parse/problem.hpp"
#include "supervisor/warden.hpp"

int main(int argc, char** argv) {
    using namespace seawall::cli;

    if (argc == 1 && argv[0] == seawall::supervisor::warden_name) seawall::supervisor::run_warden();

    // A closed one would be the next file or socket, which would then get our messages, and replicas would lack it.
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (::fcntl(standard, F_GETFD) < 0 && ::open("/dev/null", O_RDWR) < 0)
            return static_cast<int>(exit_status::failed);
    }
    // A peer that hangs up must be an error on that write, not the end of the process.
    std::signal(SIGPIPE, SIG_IGN);
    // A limit on file sizes is then a full disk, and not the end of the process.
    std::signal(SIGXFSZ, SIG_IGN);

    CLI::App app{"Seawall keeps a service up when what it calls is slow, down or overloaded.", "seawall"};
    app.set_version_flag("--version", "seawall " SEAWALL_VERSION_STRING);
    app.require_subcommand(1);

    auto status = exit_status::fine;
    add_run(app, status);
    add_status(app, status);
    add_actions(app, status);
    add_queue(app, status);
    add_restart(app, status);
    add_upgrade(app, status);
    add_check(app, status);
    add_simulate(app, status);
    add_tune(app, status);
    add_demo(app, status);
    add_drill(app, status);
    add_evil(app, status);
    add_stand_in(app, status);

    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        status = app.exit(error) == 0 ? exit_status::fine : exit_status::bad_usage;
    } catch (const seawall::config::bad_file& error) {
        fmt::print(stderr, "{}\n", error.what());
        status = exit_status::bad_usage;
    } catch (const std::exception& error) {
        fmt::print(stderr, "seawall: {}\n", error.what());
        status = exit_status::failed;
    }
    return static_cast<int>(status);
}
