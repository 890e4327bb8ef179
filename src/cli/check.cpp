#include <memory>
#include <string>
#include <vector>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "cli/commands.hpp"
#include "config/load.hpp"

namespace seawall::cli {
namespace {

struct check_arguments {
    std::vector<std::string> files{};
    bool json = false;
};

struct checked_file {
    std::string name{};
    config::policy loaded{};
    std::vector<config::problem> problems{};
};

checked_file check_file(const std::string& name) {
    try {
        return {.name = name, .loaded = config::load_file(name)};
    } catch (const config::bad_file& refused) {
        return {.name = name, .problems = refused.problems()};
    }
}

std::string counted(std::size_t count, std::string_view one, std::string_view many) {
    return fmt::format("{} {}", count, count == 1 ? one : many);
}

void print_verdict(const checked_file& file) {
    for (const config::problem& found : file.problems) fmt::print(stderr, "{}\n", to_string(found));
    if (!file.problems.empty()) return;
    fmt::print("{}: valid ({}, {}, {})\n", file.name, counted(file.loaded.routes.size(), "route", "routes"),
               counted(file.loaded.dependencies.size(), "dependency", "dependencies"),
               counted(file.loaded.limits.size(), "limit", "limits"));
}

boost::json::object verdict_as_json(const checked_file& file) {
    boost::json::array errors;
    for (const config::problem& found : file.problems) {
        boost::json::object error{
            {"line", found.where.line}, {"column", found.where.column}, {"path", found.path}, {"message", found.cause}};
        if (!found.suggestion.empty()) error["suggestion"] = found.suggestion;
        errors.emplace_back(std::move(error));
    }
    return {{"file", file.name}, {"valid", file.problems.empty()}, {"errors", std::move(errors)}};
}

exit_status check_files(const check_arguments& arguments) {
    bool valid = true;
    boost::json::array verdicts;
    for (const std::string& name : arguments.files) {
        const checked_file file = check_file(name);
        valid = valid && file.problems.empty();
        if (arguments.json) {
            verdicts.emplace_back(verdict_as_json(file));
        } else {
            print_verdict(file);
        }
    }
    if (arguments.json) {
        fmt::print("{}\n",
                   boost::json::serialize(boost::json::object{{"valid", valid}, {"files", std::move(verdicts)}}));
    }
    return valid ? exit_status::fine : exit_status::bad_usage;
}

}  // namespace

void add_check(CLI::App& app, exit_status& status) {
    const auto arguments = std::make_shared<check_arguments>();
    CLI::App* command = app.add_subcommand("check", "Validate policy files");
    command->add_option("FILE", arguments->files, "Policy files, in YAML or JSON")->required();
    command->add_flag("--json", arguments->json, "Report as JSON");
    command->callback([arguments, &status] { status = check_files(*arguments); });
}

}  // namespace seawall::cli
