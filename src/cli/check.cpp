#include <cerrno>
#include <cstdio>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/reporter.hpp"
#include "proof/check/authoring.hpp"
#include "proof/check/review.hpp"

namespace seawall::cli {
namespace {

struct check_arguments {
    std::vector<std::string> files{};
    bool json = false;
    bool report = false;
    bool maturity = false;
    bool allow_unset = false;
};

void print_problems(const check::review& done) {
    bool unset = false;
    for (const check::reviewed_file& file : done.files) {
        for (const config::problem& found : file.problems) {
            fmt::print(stderr, "{}\n", to_string(found));
            unset |= found.cause.starts_with("the environment variable");
        }
    }
    if (unset) fmt::print(stderr, "To check a file without its secrets, add --allow-unset.\n");
}

exit_status check_files(const check_arguments& arguments) {
    using config::unset_variables;
    const check::review done{arguments.files,
                             arguments.allow_unset ? unset_variables::allowed : unset_variables::refused};
    if (arguments.json) {
        write_whole(stdout, as_json(done));
    } else {
        print_problems(done);
        if (!arguments.report) write_whole(stdout, as_text(done, arguments.maturity));
        if (arguments.report && done.is_valid()) write_whole(stdout, as_markdown(done));
    }
    if (!done.is_valid()) return exit_status::bad_usage;
    return done.is_clean() ? exit_status::fine : exit_status::failed;
}

exit_status write_starter(const std::string& name) {
    if (name.empty()) {
        write_whole(stdout, check::starter_policy());
        return exit_status::fine;
    }
    // `x` refuses a file that exists.
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file{std::fopen(name.c_str(), "wx"), std::fclose};
    if (!file) {
        fmt::print(stderr, "{}: cannot be created: {}\n", name, std::generic_category().message(errno));
        return exit_status::bad_usage;
    }
    write_whole(file.get(), check::starter_policy());
    fmt::print("Wrote {}\n", name);
    return exit_status::fine;
}

}  // namespace

void add_check(CLI::App& app, exit_status& status) {
    const auto arguments = std::make_shared<check_arguments>();
    CLI::App* command = app.add_subcommand("check", "Validate policy files, and find what would hurt in an outage");
    command->add_option("FILE", arguments->files, "Policy files, in YAML or JSON; one for each service")->required();
    CLI::Option* json = command->add_flag("--json", arguments->json, "Report as JSON");
    command->add_flag("--report", arguments->report, "Print a report for a design review, as Markdown")->excludes(json);
    command->add_flag("--maturity", arguments->maturity, "Explain each maturity level, and how to reach the next");
    command->add_flag("--allow-unset", arguments->allow_unset, "Skip values whose ${VARIABLE} is not set");
    command->callback([arguments, &status] { status = check_files(*arguments); });

    const auto name = std::make_shared<std::string>();
    CLI::App* init = app.add_subcommand("init", "Write a commented policy file to start from");
    init->add_option("FILE", *name, "A new file; standard output by default");
    init->callback([name, &status] { status = write_starter(*name); });

    app.add_subcommand("schema", "Print the policy file's JSON Schema, for editors")->callback([] {
        write_whole(stdout, check::policy_schema());
    });
}

}  // namespace seawall::cli
