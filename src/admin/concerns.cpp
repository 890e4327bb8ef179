// Ties what callers get to the concern that explains it, and ranks the concerns by that.
#include "admin/concerns.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <numeric>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "admin/phrases.hpp"
#include "config/model/policy.hpp"

namespace seawall::admin {
namespace {

// What is happening now comes before what has just ended.
cause main_cause(const windows& seen, const assessment& judged) {
    const bool goes_on = seen.latest.share(seen.latest.bad() + seen.latest.of(fate::fallback)) >= degraded_share;
    const traffic& window = goes_on ? seen.latest : judged.evidence;
    const auto* most = std::ranges::max_element(window.causes);
    if (has_pile(seen) && window.share(*most) < degraded_share) return cause::silence;
    if (*most == 0) return cause::rejected;
    const auto why = static_cast<cause>(most - window.causes.begin());
    // Calls that hang fill any bulkhead, and more capacity would not help.
    const bool hangs = seen.latest.good() == 0 && seen.overdue + seen.last_ten.of(cause::silence) > 0;
    return why == cause::load && hangs ? cause::silence : why;
}

bool explains(const concern& found, const config::route& route, cause why) {
    if (std::ranges::count(found.explains, why) == 0) return false;
    switch (found.kind) {
        case part::dependency:
            if (!route.queue.empty()) return false;
            if (route.canary && found.name == route.canary->to) return true;
            return found.name == route.to || (std::ranges::count(route.required, found.name) > 0 &&
                                              (why == cause::breaker || why == cause::fallback));
        case part::queue: return route.queue.empty() || route.queue == found.name;
        case part::limit: return std::ranges::count(route.limits, found.name) > 0;
        default: return true;
    }
}

void charge(concern& found, const std::string& route, const windows& seen, const assessment& judged) {
    found.level = std::max(found.level, std::min(judged.level, found.at_worst));
    // What it costs now counts for far more than what it did.
    found.weight += 1000 * std::max(seen.latest.bad(), seen.streak.overdue) + seen.last_ten.bad();
    std::string shares = failure_shares(judged.evidence);
    if (has_pile(seen)) {
        shares += fmt::format("{}{} still waiting", shares.empty() ? "" : ", ", seen.overdue + seen.never_answered);
    }
    if (shares.empty()) shares = fmt::format("{} rejected in the last 10 s", seen.last_ten.rejected);
    found.effects.push_back({route, std::move(shares)});
}

class concern_finder {
public:
    concern_finder(const snapshot& taken, const history& past) : taken_{taken}, past_{past} {}

    std::vector<concern> run() && {
        found_ = own_concerns(taken_);
        for (std::size_t index = 0; index < taken_.dependencies.size(); ++index)
            std::ranges::move(dependency_concerns(taken_, index, past_), std::back_inserter(found_));
        std::ranges::move(queue_concerns(taken_), std::back_inserter(found_));
        std::ranges::move(canary_concerns(taken_), std::back_inserter(found_));
        examine_traffic();
        const auto rank = [](const concern& each) { return std::pair{each.level, each.weight}; };
        std::vector<concern> ranked;
        for (concern& each : found_) {
            const auto place = std::ranges::upper_bound(ranked, rank(each), std::greater{}, rank);
            ranked.insert(place, std::move(each));
        }
        return ranked;
    }

private:
    void examine_traffic() {
        std::vector<windows> routes;
        routes.reserve(taken_.routes.size());
        for (const auto& [name, counts] : taken_.routes)
            routes.push_back(past_.until_now(part::route, name, traffic_of(counts)));
        windows all;
        for (const windows& each : routes) all += each;
        windows unrouted = past_.until_now(part::unrouted, "", traffic_of(taken_.unrouted));
        // These never get a good answer, so theirs would be one endless streak.
        unrouted.streak = {};
        if (unrouted.last_ten.of(fate::refused) < smallest_pile) unrouted = {};
        all += unrouted;
        if (all.latest.good() > 0) all.streak = {};
        // Many quiet routes, or several causes, can fail most callers while each alone looks slight.
        const bool most_fail = assess(all).level == health::failing;

        for (std::size_t index = 0; index < routes.size(); ++index)
            examine_route(taken_.policy->routes[index], routes[index], most_fail);
        examine_unrouted(unrouted, all, most_fail);
        if (!most_fail || found_.empty()) return;
        concern& costliest = *std::ranges::max_element(found_, {}, &concern::weight);
        costliest.level = costliest.at_worst;
    }

    void examine_route(const config::route& route, const windows& seen, bool most_fail) {
        assessment judged = assess(seen);
        const traffic& passed = seen.last_ten;
        const bool falls_short = passed.share(passed.bad() + passed.of(fate::fallback)) >= degraded_share;
        if (most_fail && (falls_short || seen.streak.bad() > 0))
            judged.level = std::max(judged.level, health::degraded);
        if (judged.level == health::healthy && !falls_short) return;

        const cause why = main_cause(seen, judged);
        auto known = std::ranges::find_if(found_, [&](const concern& each) { return explains(each, route, why); });
        if (known == found_.end()) {
            // Too few to be a concern by themselves.
            if (judged.level == health::healthy) return;
            known = found_.insert(found_.end(), route_concern(taken_, past_, route, why, seen));
        }
        charge(*known, route.name, seen, judged);
    }

    // Any site is asked for some paths that it lacks, so those count only when most requests fail.
    void examine_unrouted(const windows& seen, const windows& all, bool most_fail) {
        const traffic& passed = seen.last_ten;
        const bool crowded = health_by_share(passed.of(cause::load), all.last_ten.judged()) != health::healthy;
        const bool unreadable = passed.rejected >= smallest_pile && all.last_ten.judged() == 0;
        if (!crowded && !unreadable && (!most_fail || passed.bad() == 0)) return;
        const assessment judged{health::degraded, passed};
        concern& added = found_.emplace_back(unrouted_concern(main_cause(seen, judged)));
        charge(added, "", seen, judged);
        added.effects.back().shares = fmt::format("{} of {} refused in the last 10 s", passed.of(fate::refused),
                                                  std::reduce(all.last_ten.fates.begin(), all.last_ten.fates.end()));
    }

    const snapshot& taken_;
    const history& past_;
    std::vector<concern> found_;
};

}  // namespace

std::vector<concern> find_concerns(const snapshot& taken, const history& past) {
    return concern_finder{taken, past}.run();
}

std::vector<concern> merge_alike(const std::vector<concern>& ranked) {
    constexpr std::ptrdiff_t fewest = 3;
    std::vector<concern> merged;
    for (const concern& each : ranked) {
        const auto is_alike = [&each](const concern& other) { return other.several.what == each.several.what; };
        const std::ptrdiff_t count = each.several.what.empty() ? 1 : std::ranges::count_if(ranked, is_alike);
        const auto first = count < fewest ? merged.end() : std::ranges::find_if(merged, is_alike);
        if (first == merged.end()) {
            merged.push_back(each);
            continue;
        }
        first->what = fmt::format("{} {}", count, each.several.what);
        first->doing = each.several.doing;
        first->advice = each.several.advice;
        first->commands.clear();
        first->also_for.push_back(each.name);
        first->effects.insert(first->effects.end(), each.effects.begin(), each.effects.end());
    }
    return merged;
}

std::string callers_text(const concern& found) {
    constexpr std::size_t most_named = 3;
    const std::size_t shown = found.effects.size() > most_named + 1 ? most_named : found.effects.size();
    std::vector<std::string> parts;
    for (const auto& [route, shares] : std::span{found.effects}.first(shown))
        parts.push_back(route.empty() ? shares : fmt::format("{}: {}", route, shares));
    if (shown < found.effects.size()) parts.push_back(fmt::format("and {} more routes", found.effects.size() - shown));
    return fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace seawall::admin
