#include "report/document.hpp"

#include <algorithm>

namespace seawall::report {

bool measure::passed() const {
    if (!observed) return !at_least && !at_most;
    return *observed >= at_least.value_or(*observed) && *observed <= at_most.value_or(*observed);
}

verdict gate::verdict() const {
    if (measures.empty()) return verdict::skipped;
    return std::ranges::all_of(measures, &measure::passed) ? verdict::passed : verdict::failed;
}

std::size_t document::count(verdict which) const {
    return std::ranges::count(gates, which, &gate::verdict);
}

double to_seconds(duration length) {
    return std::chrono::duration<double>{length}.count();
}

std::optional<double> to_seconds(std::optional<duration> length) {
    return length ? std::optional{to_seconds(*length)} : std::nullopt;
}

}  // namespace seawall::report
