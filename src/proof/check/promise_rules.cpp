// SLA inversion. What no file states is taken to be perfect, so the ceiling that is found is never too low for it.
#include <set>

#include <fmt/core.h>

#include "proof/check/finding.hpp"
#include "proof/check/words.hpp"

namespace seawall::check {
namespace {

// Services that must all be up. Each counts once, by however many paths it is needed.
class series {
public:
    void add(const link* call) {
        if (call == nullptr) return;
        const config::dependency_facts& facts = call->settings->facts;
        const service* callee = call->own ? nullptr : call->callee;
        const auto stated =
            facts.availability || callee == nullptr ? facts.availability : callee->policy.service.availability;
        if ((!stated && callee == nullptr) || !seen_.insert(facts.service).second) return;
        if (!stated) return add_needs_of(*callee);
        availability_ *= *stated;
        terms_.push_back(fmt::format("{} at {}", code(facts.service), percent(*stated)));
    }

    void add_needs_of(const service& home) {
        for (const link& call : home.links) {
            if (call.is_hard()) add(&call);
        }
    }

    double availability() const { return availability_; }
    std::string in_words() const { return listed(terms_); }

private:
    double availability_ = 1;
    std::set<std::string> seen_;
    std::vector<std::string> terms_;
};

void compare(subject owner, std::string key, double promise, double ceiling, const std::string& needs,
             findings& found) {
    if (promise <= ceiling + 1e-12) return;
    constexpr double month = 30 * 86'400;
    found.push_back(
        {&rules::sla_inversion,
         {std::move(owner)},
         std::move(key),
         fmt::format("It promises {}, but needs {}, and so reaches {} at best: {} of failure in 30 days, where "
                     "the promise allows {}.",
                     percent(promise), needs, percent(ceiling), time_span((1 - ceiling) * month),
                     time_span((1 - promise) * month)),
         fmt::format("Add a fallback that answers every request, or promise {} at most.", percent(ceiling))});
}

void check_route_promise(const service& home, const config::route& route, double promise, findings& found) {
    if (!route.queue.empty() || route.respond) return;
    series needed;
    needed.add(home.link_to(route.to));
    for (const std::string& name : route.required) needed.add(home.link_to(name));

    double failing = 1 - needed.availability();
    std::string needs = needed.in_words();
    for (const config::fallback& fallback : route.fallbacks) {
        if (hides_failure(route, fallback)) return;
        const auto* other = std::get_if<config::dependency_fallback>(&fallback.action);
        if (other == nullptr || !is_unconditional(fallback)) continue;
        series substitute;
        substitute.add(home.link_to(other->to));
        failing *= 1 - substitute.availability();
        needs += ", or else " + substitute.in_words();
    }
    compare(about(home, route), "facts.availability", promise, 1 - failing, needs, found);
}

}  // namespace

void check_promises(const service& home, findings& found) {
    for (const config::route& route : home.policy.routes) {
        if (route.facts.availability) check_route_promise(home, route, *route.facts.availability, found);
    }
    if (const auto& promise = home.policy.service.availability) {
        series needed;
        needed.add_needs_of(home);
        compare(about(home), "service.availability", *promise, needed.availability(), needed.in_words(), found);
    }
}

}  // namespace seawall::check
