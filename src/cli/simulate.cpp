#include "proof/simulate/simulate.hpp"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <utility>

#include "cli/commands.hpp"
#include "cli/reporter.hpp"
#include "proof/report/formats.hpp"

namespace seawall::cli {
namespace {

struct simulate_arguments {
    simulate::options options{};
    bool details = false;
    reporter out{};
};

// `--log` takes every word after it, so that a shell's pattern works. Policy files may be among those.
void move_policies_out_of_logs(simulate::options& options) {
    const auto policies = std::ranges::find_if(options.logs, [](const std::filesystem::path& file) {
        return file.extension() == ".yaml" || file.extension() == ".yml";
    });
    options.files.insert(options.files.begin(), policies, options.logs.end());
    options.logs.erase(policies, options.logs.end());
}

exit_status run_simulation(const simulate_arguments& arguments) {
    const reporter& out = arguments.out;
    simulate::options options = arguments.options;
    move_policies_out_of_logs(options);
    options.on_gate = [&out, is_first = true](const report::gate& finding) mutable {
        if (std::exchange(is_first, false)) out.show(report::summary_heading(finding));
        if (finding.figures) out.show(report::summary_line(finding));
    };
    const report::document findings = simulate::run(options);
    out.show(report::summary_ending(findings));
    if (!arguments.details) out.show("For every figure, and the model behind it, add --details or --html FILE.\n");
    for (const report::gate& finding : findings.gates) {
        if (arguments.details || !finding.figures) out.show('\n' + report::to_text(finding));
    }
    if (arguments.details) out.show(report::closing_text(findings));
    return out.conclude(findings);
}

}  // namespace

void add_simulate(CLI::App& app, exit_status& status) {
    const auto arguments = std::make_shared<simulate_arguments>();
    simulate::options& chosen = arguments->options;

    auto* command = app.add_subcommand("simulate", "Simulate outages and overloads against a policy, in virtual time");
    command->add_option("FILE", chosen.files, "The policy file, and those of the services that it calls")->required();
    auto* scenarios = command->add_option("--scenario", chosen.scenarios,
                                          "A scenario file or a built-in scenario; by default all built-in ones");
    command->add_option("--dependency", chosen.dependency, "The dependency that fails in the built-in scenarios");
    auto* rivals = command->add_option("--against", chosen.against, "Compare with this file, instead of no guards");
    command->add_flag("--alone", chosen.alone, "Make no comparison")->excludes(rivals);
    auto* bounds = command->add_option("--expect", chosen.expect,
                                       "Fail unless this holds, as in verdict=same or availability=99%");
    command->add_option("--log", chosen.logs, "Build the model from these request logs, and suggest timeouts");
    for (auto* repeatable : {scenarios, rivals, bounds}) repeatable->allow_extra_args(false);
    command->add_option("--seed", chosen.seed, "The same seed gives the same report");
    command->add_flag("--details", arguments->details, "After the summary, print every figure and the model");
    arguments->out.add_options(*command);
    command->callback([arguments, &status] { status = run_proof([&] { return run_simulation(*arguments); }); });
}

}  // namespace seawall::cli
