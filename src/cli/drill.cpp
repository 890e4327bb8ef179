#include "drill/drill.hpp"

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>

#include <fmt/core.h>
#include <fmt/os.h>

#include "cli/commands.hpp"
#include "config/load.hpp"
#include "drill/gates.hpp"
#include "net/limits.hpp"
#include "report/formats.hpp"
#include "report/wording.hpp"
#include "scenario/load.hpp"

namespace seawall::cli {
namespace {

struct drill_arguments {
    std::string file{};
    std::vector<std::string> scenarios{};
    drill::options options{};
    bool json = false;
    std::string junit{};
    std::string html{};
};

// With --json, standard output holds nothing else.
void show(const drill_arguments& arguments, const std::string& text) {
    auto* stream = arguments.json ? stderr : stdout;
    fmt::print(stream, "{}", text);
    std::fflush(stream);
}

report::document drill_scenarios(const drill_arguments& arguments, const config::policy* policy) {
    std::vector<scenario::script> scripts;
    scripts.reserve(arguments.scenarios.size());
    for (const auto& file : arguments.scenarios) scripts.push_back(scenario::load_file(file, policy));

    auto options = arguments.options;
    options.on_progress = [&](const std::string& line) { show(arguments, line + "\n"); };
    report::document findings;
    for (const auto& script : scripts) {
        show(arguments, fmt::format("Playing {}\n", report::printable(script.name)));
        const auto& finding = findings.gates.emplace_back(drill::run_scenario(script, policy, options));
        findings.took += finding.took;
        show(arguments, report::to_text(finding));
    }
    return findings;
}

report::document drill_gates(const drill_arguments& arguments, const config::policy& policy) {
    auto options = arguments.options;
    options.on_gate = [&](const report::gate& finding, std::size_t done, std::size_t total) {
        show(arguments, fmt::format("[{}/{}] {}", done, total, report::to_text(finding)));
    };
    show(arguments, fmt::format("Drilling {} against stand-ins, on temporary ports\n", arguments.file));
    return drill::run_gates(policy, options);
}

void save(const std::string& path, const std::string& text) {
    auto file = fmt::output_file(path);
    file.print("{}", text);
    file.close();
}

exit_status run_drill(const drill_arguments& arguments) {
    if (arguments.file.empty() && arguments.scenarios.empty()) throw CLI::RequiredError{"FILE or --scenario"};
    std::optional<config::policy> policy;
    if (!arguments.file.empty()) policy = config::load_file(arguments.file);

    net::raise_descriptor_limit();
    auto findings = arguments.scenarios.empty() ? drill_gates(arguments, *policy)
                                                : drill_scenarios(arguments, policy ? &*policy : nullptr);
    findings.title = "Drill of " + (policy ? arguments.file : arguments.scenarios.front());
    show(arguments, report::closing_text(findings));
    if (arguments.json) fmt::print("{}", report::to_json(findings));
    if (!arguments.junit.empty()) save(arguments.junit, report::to_junit(findings));
    if (!arguments.html.empty()) save(arguments.html, report::to_html(findings));
    return findings.count(report::verdict::failed) == 0 ? exit_status::fine : exit_status::failed;
}

// Better known before a drill than after it.
std::string check_report_path(const std::string& path) {
    const auto folder = std::filesystem::absolute(path).parent_path();
    if (std::filesystem::is_directory(path)) return path + " is a folder";
    return std::filesystem::is_directory(folder) ? "" : "there is no folder " + folder.string();
}

}  // namespace

void add_drill(CLI::App& app, exit_status& status) {
    const auto arguments = std::make_shared<drill_arguments>();
    std::vector<std::string> gate_names;
    for (const auto& gate : drill::gate_definitions()) gate_names.emplace_back(gate.name);

    auto* command = app.add_subcommand("drill", "Prove a policy file's guards against misbehaving stand-ins");
    command->add_option("FILE", arguments->file, "The policy file");
    auto* scenarios = command->add_option("--scenario", arguments->scenarios, "Play this file instead of the gates");
    auto* gates = command->add_option("--gate", arguments->options.gates, "Run only this gate");
    auto* subjects = command->add_option("--dependency", arguments->options.dependencies, "Drill only this dependency");
    gates->check(CLI::IsMember(gate_names));
    scenarios->excludes(gates, subjects);
    for (auto* repeatable : {scenarios, gates, subjects}) repeatable->allow_extra_args(false);
    command->add_option("--seed", arguments->options.seed, "Seeds the stand-ins and the load");
    command->add_flag("--json", arguments->json, "Report as JSON; progress goes to standard error");
    command->add_option("--junit", arguments->junit, "Write JUnit XML to this file")->check(check_report_path);
    command->add_option("--html", arguments->html, "Write a page with timelines to this file")
        ->check(check_report_path);
    command->callback([arguments, &status] {
        try {
            status = run_drill(*arguments);
        } catch (const config::bad_file& error) {
            fmt::print(stderr, "{}\n", error.what());
            status = exit_status::bad_usage;
        } catch (const std::invalid_argument& error) {
            throw CLI::ValidationError{error.what()};
        }
    });
}

}  // namespace seawall::cli
