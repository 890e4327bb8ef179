#include "proof/tune/proposal.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/wording.hpp"
#include "proof/report/wording.hpp"
#include "proof/tune/diff.hpp"

namespace seawall::tune {
namespace {

// The figures that moved.
std::string describe(const scenario_gain& found) {
    using enum report::unit;
    std::vector<std::string> parts;
    const auto add = [&](std::string_view name, double outcome::* figure, report::unit in, double by_share,
                         double by_amount) {
        const double before = found.before.*figure;
        const double after = found.after.*figure;
        if (std::abs(after - before) <= std::max(by_amount, by_share * std::max(before, after))) return;
        parts.push_back(fmt::format("{} {} -> {}", name, report::describe(before, in), report::describe(after, in)));
    };
    add("served", &outcome::served, share, 0, 0.001);
    if (found.before.live != found.before.served || found.after.live != found.after.served)
        add("live", &outcome::live, share, 0, 0.001);
    add("p99", &outcome::p99, seconds, 0.1, 0.002);
    add("in a queue", &outcome::queued, seconds, 0.1, 0.05);
    add("load", &outcome::load, times, 0, 0.02);
    if (std::max(found.before.load_in_fault, found.after.load_in_fault) > 1.5)
        add("in the fault", &outcome::load_in_fault, times, 0, 0.02);
    if (parts.size() < 2) add("mean wait", &outcome::wait, seconds, 0.05, 0);
    return fmt::format("  {:+6.1f}  {:17} {}\n", found.points(), found.name, fmt::join(parts, ", "));
}

std::string describe(const change& found) {
    constexpr std::size_t most_gains = 3;
    std::string text = fmt::format("{}: gains {:.1f} points (noise {:.1f})\n", report::printable(found.made.what),
                                   found.gain.points, found.gain.noise);
    for (std::size_t index = 0; index < found.gain.scenarios.size(); ++index) {
        const scenario_gain& each = found.gain.scenarios[index];
        const bool is_notable = index < most_gains || each.name == "healthy";
        if (each.points() <= -0.5 || (is_notable && each.points() >= 0.5)) text += describe(each);
    }
    if (!found.made.caution.empty()) text += fmt::format("  {}\n", found.made.caution);
    return text + '\n';
}

}  // namespace

std::string to_text(const proposal& found) {
    std::string text;
    for (const auto* lines : {&found.model, &found.notes}) {
        for (const std::string& line : *lines) text += fmt::format("{}\n", report::printable(line));
        if (!lines->empty()) text += '\n';
    }
    const std::string tried = detail::counted(found.tried, "other policy", "other policies");
    if (found.tried == 0)
        return text +
               "Nothing to propose: the file sets no guard that could be removed, and has no figure to tune one by.\n";
    if (found.changes.empty())
        return text + fmt::format("Nothing to propose: it tried {}, and none was clearly better.\n", tried);
    text += fmt::format("It tried {}, and proposes {}. The figures are from runs that the search did not see.\n\n",
                        tried, detail::counted(found.changes.size(), "change"));
    for (const change& each : found.changes) text += describe(each);
    return text + unified_diff(found.file, found.before, found.after);
}

}  // namespace seawall::tune
