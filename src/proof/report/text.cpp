#include <algorithm>

#include <fmt/core.h>

#include "proof/report/formats.hpp"
#include "proof/report/wording.hpp"

namespace seawall::report {
namespace {

constexpr std::size_t screen_width = 100;
constexpr std::size_t subject_width = 17;

std::string label_of(const gate& finding) {
    std::string label{result_of(finding)};
    if (label == "measured") return "-";
    if (!finding.comparison || label == "failed") label.resize(4);
    std::ranges::transform(label, label.begin(), [](char letter) { return static_cast<char>(letter - 'a' + 'A'); });
    return label;
}

// As many as there is room for, and then how many are left. The first always shows.
std::string with_differences(std::string line, const std::vector<difference>& differences) {
    constexpr std::size_t room_for_count = 11;
    for (std::size_t index = 0; index < differences.size(); ++index) {
        const std::string next = "  " + printable(describe(differences[index]));
        const std::size_t left = differences.size() - index;
        if (index > 0 && line.size() + next.size() + (left > 1 ? room_for_count : 0) > screen_width)
            return line + fmt::format("  ({} more)", left);
        line += next;
    }
    return line;
}

}  // namespace

std::string summary_heading(const gate& first) {
    if (!first.comparison)
        return fmt::format("{:7}{:{}} {:>7}  {:>9}  {:>9}\n", "", "", subject_width, "served", "p99", "recovery");
    return fmt::format("{:7}{:{}} {:>7} {:>9}  gains (+) and losses (-), for well-behaved callers\n", "", "",
                       subject_width, "served", first.runs[1] == "no guards" ? "no guards" : "other");
}

std::string summary_line(const gate& finding) {
    auto line = fmt::format("{:7}{:{}} ", label_of(finding), printable(finding.subject), subject_width);
    if (const auto& made = finding.comparison) {
        line += fmt::format("{:>7} {:>9}", describe(made->availability, unit::share),
                            describe(made->other_availability, unit::share));
        line = with_differences(std::move(line), made->differences);
    } else {
        line +=
            fmt::format("{:>7}  {:>9}  {:>9}", describe(finding.figures->availability, unit::share),
                        describe(finding.figures->p99), describe(finding.figures->seconds_to_recover(), unit::seconds));
    }
    for (const std::string& missed : describe_misses(finding)) line += fmt::format("\n       ! {}", printable(missed));
    return line + '\n';
}

std::string summary_ending(const document& findings) {
    std::string text = fmt::format("\n{}\n", describe_totals(findings));
    for (const auto& caveat : findings.caveats) text += printable(caveat) + "\n";
    return text;
}

std::string to_text(const gate& finding) {
    auto text = fmt::format("{} {}: {}: {}\n", label_of(finding), printable(finding.subject), finding.name,
                            printable(finding.claim));
    if (finding.comparison) {
        for (const auto& each : finding.comparison->differences)
            text += fmt::format("       {}\n", printable(describe(each)));
    }
    if (finding.compares())
        text += fmt::format("{:47}{:>12} {:>14}\n", "", finding.runs[0], printable(finding.runs[1]));
    for (const auto& taken : finding.measures) {
        const auto bound = describe_bound(taken);
        const auto compared = finding.compares() ? fmt::format(" {:>14}", describe(taken.compared, taken.unit)) : "";
        text += fmt::format("     {} {:<{}} {:>9}{}{}{}\n", taken.passed() ? ' ' : '!', printable(taken.name),
                            finding.compares() ? 42 : 58, describe(taken.observed, taken.unit), compared,
                            bound.empty() ? "" : "  ", bound);
    }
    if (finding.figures && finding.runs.empty()) text += fmt::format("       {}\n", describe(*finding.figures));
    for (const auto& note : finding.notes) text += fmt::format("       Note: {}\n", printable(note));
    return text;
}

std::string closing_text(const document& findings) {
    std::string text = "\n";
    for (const auto& note : findings.notes) text += printable(note) + "\n";
    for (const auto& finding : findings.gates) {
        if (finding.verdict() == verdict::failed) {
            text += fmt::format("FAIL {}: {}\n", printable(finding.subject), finding.name);
        }
    }
    return text + describe_totals(findings) + "\n";
}

}  // namespace seawall::report
