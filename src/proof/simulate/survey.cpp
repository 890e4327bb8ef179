// From the facts in policy files, and a request log, to a model.
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <fmt/core.h>

#include "config/model/route_terms.hpp"
#include "proof/evil/tuning.hpp"
#include "proof/report/document.hpp"
#include "proof/simulate/model.hpp"
#include "proof/simulate/request_log.hpp"

namespace seawall::simulate {
namespace {

double per_second(const rate& given) {
    return static_cast<double>(given.count) / report::to_seconds(given.per);
}

latency_law law_of(const config::stated_latency& stated) {
    constexpr double deviations_to_p99 = 2.3263;
    constexpr double widest = 3;  // beyond it, the mean lies in draws too rare for any run to make
    if (stated.median <= duration{}) return {};
    const double sigma = std::min(std::log(stated.p99 / (1.0 * stated.median)) / deviations_to_p99, widest);
    const auto mean = std::min(stated.median, evil::longest_service_time) * std::exp(sigma * sigma / 2);
    return {.mean = std::min(std::chrono::duration_cast<duration>(mean), evil::longest_service_time), .sigma = sigma};
}

int shared_among(int total, int parts) {
    return total / parts + (total % parts > 0 ? 1 : 0);
}

const config::dependency& dependency_of(const config::policy& file, const config::route& route) {
    return *config::find_named(file.dependencies, route.to);
}

bool is_inbound(const config::policy& file, const config::route& route) {
    return !route.respond && dependency_of(file, route).facts.service == file.service.name;
}

errand errand_for(const config::policy& file, const config::route& route, double amount) {
    errand made{.name = route.name, .listener = route.listener, .to = &dependency_of(file, route), .amount = amount};
    std::string path;
    for (const std::string& segment : route.segments) {
        path += '/' + (segment == "*" ? "any" : boost::urls::encode(segment, boost::urls::unreserved_chars));
    }
    if (!path.empty()) made.request.target = path;
    // A queue takes only writes, so a route that falls back to one is meant for them.
    if (!route.fallbacks.empty() && std::holds_alternative<config::queue_fallback>(route.fallbacks.front().action))
        made.request.method = "POST";
    if (!route.methods.empty()) made.request.method = route.methods.front();
    made.request.headers = config::headers_to_reach(route);
    made.request.headers.push_back({"Authorization", "Bearer given"});
    if (made.to->idempotency_key) made.request.headers.push_back({"Idempotency-Key", "given"});
    return made;
}

// Little enough that the route's own quotas and pacing do not refuse it.
double assumed_traffic(const config::policy& file, const config::route& route) {
    const auto routes = static_cast<double>(file.routes.size());
    double assumed = std::min(100.0, 1000 / routes);
    const auto keep_under = [&](const rate& most, double cost) {
        if (most.count > 0) assumed = std::min(assumed, per_second(most) / cost / 2);
    };
    const auto sharers = std::ranges::count(file.routes, route.to, &config::route::to);
    keep_under(dependency_of(file, route).options.rate, static_cast<double>(sharers));
    if (const auto* queue = config::find_named(file.queues, route.queue)) keep_under(queue->options.rate, 1);
    for (const std::string& name : route.limits) {
        const config::limit& limit = *config::find_named(file.limits, name);
        if (limit.key.from == config::request_key::source::global)
            keep_under(limit.options.rate, static_cast<double>(route.cost.units));
    }
    return assumed;
}

class surveyor {
public:
    explicit surveyor(const sources& given) : given_{given}, first_{first_file(given.files)} {}

    model draw_up(bool as_in_a_drill) {
        add_service(first_);
        for (const config::policy& file : given_.files) {
            if (&file != &first_) add_service(file);
        }
        for (const config::policy& file : given_.files) add_dependencies(file, false);
        for (const config::policy& file : given_.rivals) add_dependencies(file, true);
        const std::vector<std::size_t> order = made_.callers_first();
        for (std::size_t index = 0; index < given_.files.size(); ++index) {
            if (std::ranges::count(order, index) > 0) continue;
            throw std::invalid_argument{
                fmt::format("no call from {0} reaches {1}; give the dependency that is {1} `facts: {{service: {1}}}`",
                            first_.service.name, made_.sites[index].name)};
        }
        add_load();
        for (const std::size_t index : order) {
            if (made_.sites[index].policy != nullptr && !as_in_a_drill) add_calls(index);
        }
        made_.load_takes_workers &= !as_in_a_drill;
        add_figures();
        liken_canaries();
        return std::move(made_);
    }

private:
    void add_service(const config::policy& file) {
        const config::service_facts& facts = file.service;
        if (config::find_named(made_.sites, facts.name) != nullptr)
            throw std::invalid_argument{fmt::format("two files are for the service {}", facts.name)};
        made_.sites.push_back({.name = facts.name, .policy = &file, .file_of = facts.name, .replicas = facts.replicas});
        if (facts.latency) made_.sites.back().latency = law_of(*facts.latency);
        own_endpoints_.push_back(1);
    }

    // A rival may bring new dependencies, but does not change those that there are.
    void add_dependencies(const config::policy& file, bool only_new) {
        for (const config::dependency& each : file.dependencies) {
            const site* known = config::find_named(made_.sites, each.facts.service);
            const bool own = each.facts.service == file.service.name;
            if (only_new && (known != nullptr || own)) continue;
            const std::size_t index = known != nullptr ? known - made_.sites.data() : made_.sites.size();
            if (known == nullptr) {
                made_.sites.push_back({.name = each.facts.service});
                own_endpoints_.push_back(1);
            }
            int& count = own ? own_endpoints_[index] : made_.sites[index].replicas;
            count = std::max(count, static_cast<int>(each.endpoints.size()));
            views_.push_back({index, &each, &file == &first_});
        }
    }

    std::optional<double> traffic_of(const config::policy& file, const config::route& route) const {
        if (given_.log != nullptr && &file == &first_) {
            const auto requests = static_cast<double>(given_.log->requests_to(route.name));
            return requests / report::to_seconds(given_.log->span) * file.service.replicas;
        }
        if (route.facts.traffic) return per_second(*route.facts.traffic);
        const auto& whole = dependency_of(file, route).facts.traffic;
        if (!whole) return std::nullopt;
        double left = per_second(*whole);
        int unstated = 0;
        for (const config::route& other : file.routes) {
            if (other.to != route.to) continue;
            left -= other.facts.traffic ? per_second(*other.facts.traffic) : 0;
            unstated += other.facts.traffic ? 0 : 1;
        }
        return std::max(left, 0.0) / unstated;
    }

    // One for the route, or one for each kind of call that the log shows on it.
    void add_errands(std::vector<errand>& into, const config::policy& file, const config::route& route,
                     double amount) const {
        const errand whole = errand_for(file, route, amount);
        const std::size_t logged = given_.log != nullptr && &file == &first_ ? given_.log->requests_to(route.name) : 0;
        if (logged == 0) return into.push_back(whole);
        for (const logged_kind& each : given_.log->kinds) {
            if (each.route != route.name) continue;
            errand& part = into.emplace_back(whole);
            part.amount *= static_cast<double>(each.requests) / static_cast<double>(logged);
            part.profile = &each.profile;
            if (!route.methods.empty() && std::ranges::count(route.methods, each.method) == 0) continue;
            if (!each.method.empty()) part.request.method = each.method;
            if (!each.path.empty()) part.request.target = each.path;
        }
    }

    void add_load() {
        const bool has_inbound =
            std::ranges::any_of(first_.routes, [&](const config::route& each) { return is_inbound(first_, each); });
        if (given_.log != nullptr) made_.load_source = "measured";
        std::size_t assumed = 0;
        for (const config::route& each : first_.routes) {
            if (each.respond || (has_inbound && !is_inbound(first_, each))) continue;
            const auto known = traffic_of(first_, each);
            const double amount = known ? *known : assumed_traffic(first_, each);
            if (amount > 0) add_errands(made_.load, first_, each, amount);
            assumed += known ? 0 : 1;
        }
        if (made_.load.empty()) {
            throw std::invalid_argument{given_.log != nullptr
                                            ? "the log has no request to any route of " + first_.service.name
                                            : first_.service.name + " has no route to send traffic to"};
        }
        if (assumed > 0) made_.load_source = assumed == made_.load.size() ? "assumed" : "partly assumed";
        load_is_outbound_ = !has_inbound;
        made_.load_takes_workers = !has_inbound && (first_.service.capacity || first_.service.latency);
    }

    void add_calls(std::size_t index) {
        if (index == 0 && load_is_outbound_) return;
        const config::policy& file = *made_.sites[index].policy;
        double served = 0;
        for (const config::route& each : file.routes) {
            if (index > 0 && is_inbound(file, each)) served += traffic_of(file, each).value_or(0);
        }
        if (served == 0) served = made_.demands()[index].rate;

        std::vector<errand>& calls = made_.sites[index].calls;
        for (const config::route& each : file.routes) {
            if (each.respond || is_inbound(file, each)) continue;
            const auto traffic = served > 0 ? traffic_of(file, each) : std::nullopt;
            const bool called_already = std::ranges::count(calls, &dependency_of(file, each), &errand::to) > 0;
            const double amount = traffic ? *traffic / served : called_already ? 0 : 1;
            if (amount > 0) add_errands(calls, file, each, amount);
        }
    }

    void add_figures() {
        constexpr std::int64_t most_hosts = 100'000;
        std::int64_t hosts = 0;
        for (std::size_t index = 0; index < made_.sites.size(); ++index) {
            site& each = made_.sites[index];
            hosts += std::int64_t{each.replicas} * own_endpoints_[index];
            if (hosts > most_hosts) throw std::invalid_argument{fmt::format("there are over {} replicas", most_hosts)};
            each.hosts = each.replicas * own_endpoints_[index];
            if (each.policy != nullptr && each.policy->service.capacity)
                each.capacity = shared_among(*each.policy->service.capacity, own_endpoints_[index]);
        }
        for (const view& seen : views_) {
            site& called = made_.sites[seen.site_index];
            const config::dependency_facts& facts = seen.as->facts;
            if (facts.capacity && !called.capacity) called.capacity = shared_among(*facts.capacity, called.hosts);
            // What a caller sees includes the calls that are made on its behalf, which are simulated.
            if (!called.calls.empty()) continue;
            if (facts.latency && !called.latency) called.latency = law_of(*facts.latency);
            if (given_.log == nullptr || !seen.by_first) continue;
            if (const auto measured = given_.log->latency_of(seen.as->name)) called.latency = measured;
            if (const auto workers = given_.log->dependencies.at(seen.as->name).workers) {
                const double each = *workers * first_.service.replicas / called.hosts;
                called.capacity = static_cast<int>(std::clamp(std::round(each), 1.0, 1e9));
                called.capacity_source = "measured";
            }
        }
    }

    // A canary of which nothing is known is as fast as the version that it is to replace.
    void liken_canaries() {
        for (std::size_t from = 0; from < given_.files.size(); ++from) {
            const config::policy& file = *made_.sites[from].policy;
            for (const config::route& each : file.routes) {
                if (!each.canary) continue;
                const site& main = made_.sites[made_.target_of(from, dependency_of(file, each))];
                site& canary =
                    made_.sites[made_.target_of(from, *config::find_named(file.dependencies, each.canary->to))];
                if (canary.latency || canary.policy != nullptr) continue;
                // Its own work alone, as `assume_the_rest` has it for a service that makes calls.
                const latency_law assumed{.mean = std::chrono::milliseconds{5}, .sigma = 0.5, .source = "assumed"};
                canary.latency = main.latency || main.calls.empty() ? main.latency : assumed;
            }
        }
    }

    // A site as one file describes it.
    struct view {
        std::size_t site_index;
        const config::dependency* as;
        bool by_first;
    };

    const sources& given_;
    const config::policy& first_;
    model made_;
    std::vector<int> own_endpoints_;  // of each site
    std::vector<view> views_;
    bool load_is_outbound_ = false;
};

}  // namespace

config::policy ready_to_simulate(config::policy file) {
    for (config::dependency& each : file.dependencies) {
        // A file that is only named after a dependency is not that dependency.
        const bool meant = file.positions.contains("service.name") ||
                           file.positions.contains("dependencies." + each.name + ".facts.service");
        if (each.facts.service == file.service.name && !meant) each.facts.service += " (the dependency)";
        each.endpoints.resize(each.assumed_endpoints());
        for (std::vector<std::string>& names = each.options.endpoints; names.size() < each.endpoints.size();)
            names.push_back(std::to_string(names.size()));
    }
    return file;
}

const config::policy& first_file(std::span<const config::policy> files) {
    const auto is_called = [&](const config::policy& callee) {
        return std::ranges::any_of(files, [&](const config::policy& caller) {
            return &caller != &callee && std::ranges::any_of(caller.dependencies, [&](const config::dependency& each) {
                return each.facts.service == callee.service.name;
            });
        });
    };
    const auto found = std::ranges::find_if_not(files, is_called);
    return found != files.end() ? *found : files.front();
}

model survey(const sources& given, bool as_in_a_drill) {
    return surveyor{given}.draw_up(as_in_a_drill);
}

}  // namespace seawall::simulate
