#include "proof/drill/trial.hpp"

#include <algorithm>
#include <utility>

#include <boost/url/parse.hpp>
#include <boost/url/url.hpp>

#include "config/model/route_terms.hpp"
#include "proof/drill/sandbox.hpp"

namespace seawall::drill {

duration trial::total_time() const {
    return config::total_timeout(route, dependency());
}

duration trial::attempt_time() const {
    return config::attempt_timeout(route, dependency());
}

duration trial::recovery_time() const {
    const auto& options = dependency().options;
    const auto ejection =
        options.eject.enabled == on && options.eject.at_most >= 1 ? options.eject.out_for : duration{};
    const duration closing =
        options.breaker.is_auto() ? auto_recovery : options.breaker.open_for + options.breaker.ramp;
    return closing + ejection + slack;
}

std::optional<int> trial::failure_status() const {
    for (int status = 500; status < 600; ++status) {
        if (config::is_failure_status(route, dependency(), status)) return status;
    }
    for (int status = 400; status < 500; ++status) {
        if (config::is_failure_status(route, dependency(), status)) return status;
    }
    return std::nullopt;
}

config::policy trial::policy_for(std::vector<config::route> routes) const {
    auto policy = scaled;
    policy.dependencies.clear();
    policy.queues.clear();
    const auto include = [&](const std::string& name) {
        if (config::find_named(policy.dependencies, name) != nullptr) return;
        policy.dependencies.push_back(*config::find_named(scaled.dependencies, name));
    };
    const auto include_queue = [&](const std::string& name) {
        if (name.empty() || config::find_named(policy.queues, name) != nullptr) return;
        const auto& added = policy.queues.emplace_back(*config::find_named(scaled.queues, name));
        include(added.to);
        if (!added.quarantine.empty()) include(added.quarantine);
    };
    for (const auto& each : routes) {
        include(each.to);
        include_queue(each.queue);
        std::ranges::for_each(each.required, include);
        for (const auto& fallback : each.fallbacks) {
            if (const auto* other = std::get_if<config::dependency_fallback>(&fallback.action)) include(other->to);
            if (const auto* later = std::get_if<config::queue_fallback>(&fallback.action)) include_queue(later->name);
        }
    }
    policy.routes = std::move(routes);
    return policy;
}

config::policy trial::policy_with_small_limits() const {
    auto policy = policy_for({bare(route)});
    policy.routes.front().limits = route.limits;
    std::erase_if(policy.limits, [&](const auto& limit) { return std::ranges::count(route.limits, limit.name) == 0; });
    for (auto& limit : policy.limits) {
        limit.applies_to = config::audience::all;
        limit.when = limit.unless = std::nullopt;
        auto& options = limit.options;
        const auto units = std::min(options.burst.value_or(options.rate.count), 10 * route.cost.units);
        options = {
            .rate = {units, std::chrono::days{365}}, .algorithm = options.algorithm, .max_keys = options.max_keys};
    }
    return policy;
}

config::route bare(config::route route) {
    route.methods.clear();
    route.limits.clear();
    route.observed_limits.clear();
    route.required.clear();
    route.fallbacks.clear();
    route.share_by = {};
    route.priorities.clear();
    route.stream = false;
    return route;
}

config::route under_own_prefix(config::route route, const std::string& name) {
    route.prefix = "/" + name;
    route.segments = {name};
    return bare(std::move(route));
}

net::request request_for(const config::route& route) {
    boost::urls::url url{"/"};
    for (const auto& segment : route.segments) url.segments().push_back(segment == "*" ? "any" : segment);
    net::request request{.target = std::string{url.buffer()}};
    if (!route.methods.empty() && std::ranges::count(route.methods, "GET") == 0) request.method = route.methods.front();
    request.headers = config::headers_to_reach(route);
    if (route.auth != config::auth_mode::none) sign_in(request);
    return request;
}

std::string with_parameter(const std::string& target, const std::string& name, const std::string& value) {
    boost::urls::url url{boost::urls::parse_origin_form(target).value()};
    url.params().append({name, value});
    return std::string{url.buffer()};
}

}  // namespace seawall::drill
