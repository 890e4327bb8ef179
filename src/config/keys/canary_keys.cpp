#include "config/keys/canary_keys.hpp"

#include <memory>
#include <variant>

#include <fmt/core.h>

#include "config/keys/http_bindings.hpp"

namespace seawall::config {
namespace {

binding share_of_callers(double& into) {
    return share(into).by_default("").then([&into](const input& from) {
        if (into > 1) from.refuse("a share of the callers is 100% at most");
    });
}

void check_canary_steps(const input& from, const canary_settings& given) {
    if (from.has("every") && !from.has("steps"))
        from.found().add(from.path_of("every"), "`every` goes only with `steps`");
    if (from.found().is_faulty(from.path_of("share"))) return;
    if (given.share == 0 && !given.steps.empty())
        from.found().add(from.path_of("steps"), "a `share` of 0% gets no calls, so it could never step up");
    double last = given.share;
    for (const double next : given.steps) {
        if (next <= last)
            return from.found().add(from.path_of("steps"),
                                    "each step must be above `share`, and above the step before");
        last = next;
    }
}

}  // namespace

binding canary_keys(std::optional<canary_settings>& into, const defined_names& names) {
    const auto given = std::make_shared<canary_settings>();
    binding by = either({session_key(given->by), word("request", [given] { given->per_request = true; })});
    binding keys = section({
        {"to", name_from("dependencies", names.dependencies, given->to), "The dependency that runs the new version.",
         required},
        {"share", share_of_callers(given->share), "The share of callers that it gets.", required},
        {"by", std::move(by).by_default("`share_by`, or the credential, or the address"),
         "What identifies a caller. `request` chooses a version for each request separately."},
        {"steps", list_of(given->steps, share_of_callers),
         "Larger shares to step up to, while the canary stays healthy."},
        {"every", period(given->every), "With `steps`: the minimum time at each share."},
    });
    return either({word("false"), std::move(keys).then([&into, given](const input& from) {
                       check_canary_steps(from, *given);
                       into = *given;
                   })})
        .by_default("`false`");
}

void check_canary(const policy& loaded, const route& checked, const std::string& path, report& found) {
    if (!checked.canary) return;
    const dependency* main = find_named(loaded.dependencies, checked.to);
    const dependency* canary = find_named(loaded.dependencies, checked.canary->to);
    if (main == nullptr || canary == nullptr) return;
    if (main == canary) return found.add(path + ".canary.to", "this is the route's own dependency");
    if (main->tcp != canary->tcp)
        found.add(path + ".canary.to", "a route's dependency and its canary are both HTTP or both plain TCP");
    const request_key::source by = checked.canary->by.from;
    if (main->tcp && by != request_key::source::global && by != request_key::source::ip)
        found.add(path + ".canary.by", "plain TCP tells callers apart only by `ip`");
    for (std::size_t index = 0; index < checked.fallbacks.size(); ++index) {
        const auto* other = std::get_if<dependency_fallback>(&checked.fallbacks[index].action);
        if (other == nullptr || other->to != canary->name) continue;
        found.add(fmt::format("{}.fallback[{}].to", path, index),
                  "this is the route's canary, which would then get calls after a rollback");
    }
}

}  // namespace seawall::config
