#include "proof/drill/drill.hpp"

#include <memory>
#include <optional>

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/reporter.hpp"
#include "config/keys/load.hpp"
#include "net/limits.hpp"
#include "proof/drill/gates.hpp"
#include "proof/report/formats.hpp"
#include "proof/report/wording.hpp"
#include "proof/scenario/load.hpp"

namespace seawall::cli {
namespace {

struct drill_arguments {
    std::string file{};
    std::vector<std::string> scenarios{};
    drill::options options{};
    reporter out{};
};

report::document drill_scenarios(const drill_arguments& arguments, const config::policy* policy) {
    std::vector<scenario::script> scripts;
    scripts.reserve(arguments.scenarios.size());
    for (const auto& file : arguments.scenarios) scripts.push_back(scenario::load_file(file, policy));

    auto options = arguments.options;
    options.on_progress = [&](const std::string& line) { arguments.out.show(line + "\n"); };
    report::document findings;
    for (const auto& script : scripts) {
        arguments.out.show(fmt::format("Playing {}\n", report::printable(script.name)));
        const auto& finding = findings.gates.emplace_back(drill::run_scenario(script, policy, options));
        findings.took += finding.took;
        arguments.out.show(report::to_text(finding));
    }
    return findings;
}

report::document drill_gates(const drill_arguments& arguments, const config::policy& policy) {
    auto options = arguments.options;
    options.on_gate = [&](const report::gate& finding, std::size_t done, std::size_t total) {
        arguments.out.show(fmt::format("[{}/{}] {}", done, total, report::to_text(finding)));
    };
    arguments.out.show(fmt::format("Drilling {} against test servers, on temporary ports\n", arguments.file));
    return drill::run_gates(policy, options);
}

exit_status run_drill(const drill_arguments& arguments) {
    if (arguments.file.empty() && arguments.scenarios.empty()) throw CLI::RequiredError{"FILE or --scenario"};
    std::optional<config::policy> policy;
    if (!arguments.file.empty()) policy = config::load_file(arguments.file);

    net::raise_descriptor_limit();
    auto findings = arguments.scenarios.empty() ? drill_gates(arguments, *policy)
                                                : drill_scenarios(arguments, policy ? &*policy : nullptr);
    findings.title = "Drill of " + (policy ? arguments.file : arguments.scenarios.front());
    arguments.out.show(report::closing_text(findings));
    return arguments.out.conclude(findings);
}

}  // namespace

void add_drill(CLI::App& app, exit_status& status) {
    const auto arguments = std::make_shared<drill_arguments>();
    std::vector<std::string> gate_names;
    for (const auto& gate : drill::gate_definitions()) gate_names.emplace_back(gate.name);

    auto* command = app.add_subcommand("drill", "Test a policy on the real sidecar, against misbehaving test servers");
    command->add_option("FILE", arguments->file, "The policy file");
    auto* scenarios = command->add_option("--scenario", arguments->scenarios,
                                          "Run this scenario file instead of the built-in checks (gates)");
    auto* gates = command->add_option("--gate", arguments->options.gates, "Run only this check");
    auto* subjects = command->add_option("--dependency", arguments->options.dependencies, "Drill only this dependency");
    gates->check(CLI::IsMember(gate_names));
    scenarios->excludes(gates, subjects);
    for (auto* repeatable : {scenarios, gates, subjects}) repeatable->allow_extra_args(false);
    command->add_option("--seed", arguments->options.seed, "Seed the test servers and the load");
    arguments->out.add_options(*command);
    command->callback([arguments, &status] { status = run_proof([&] { return run_drill(*arguments); }); });
}

}  // namespace seawall::cli
