#include <fmt/core.h>

#include "report/formats.hpp"
#include "report/wording.hpp"

namespace seawall::report {

std::string to_text(const gate& finding) {
    const auto outcome = finding.verdict();
    const auto* label = outcome == verdict::passed ? "PASS" : outcome == verdict::failed ? "FAIL" : "SKIP";
    auto text = fmt::format("{} {}: {}: {}\n", label, printable(finding.subject), finding.name, finding.claim);
    for (const auto& taken : finding.measures) {
        const auto bound = describe_bound(taken);
        text += fmt::format("     {} {:<58} {:>9}{}{}\n", taken.passed() ? ' ' : '!', printable(taken.name),
                            describe(taken.observed, taken.unit), bound.empty() ? "" : "  ", bound);
    }
    if (finding.figures) text += fmt::format("       {}\n", describe(*finding.figures));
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
