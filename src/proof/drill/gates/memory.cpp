#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <stdexcept>

#include "proof/drill/gates.hpp"
#include "proof/drill/testbed.hpp"

namespace seawall::drill {
namespace {

using namespace std::chrono_literals;

constexpr double mebibyte = 1 << 20;
constexpr duration sample_gap = 100ms;

double resident_mebibytes() {
    // What the allocator merely keeps for later is not growth.
    malloc_trim(0);
    double total_pages = 0;
    double resident_pages = 0;
    if (!(std::ifstream{"/proc/self/statm"} >> total_pages >> resident_pages)) {
        throw std::runtime_error{"cannot read /proc/self/statm"};
    }
    return resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / mebibyte;
}

void sample_until_idle(testbed& bench, std::vector<double>& samples) {
    for (bool idle = false; !idle; samples.push_back(resident_mebibytes())) {
        idle = bench.wait_until(now() + sample_gap, [&] { return bench.is_idle(); });
    }
}

void call_every_route(testbed& bench, duration length) {
    const auto& routes = bench.policy().routes;
    for (const auto& route : routes) {
        auto plan = bench.calls(route, 1000 / static_cast<double>(routes.size()), length);
        // Connections cost memory, so their number must not depend on how busy the machine is.
        plan.max_in_flight = 32 / routes.size() + 1;
        bench.start(std::move(plan));
    }
}

void shorten_backoff(retry_options& retry) {
    if (retry.is_auto()) return;
    retry.max_backoff = retry.backoff = 1ms;
    retry.delays.clear();
}

config::policy every_route(const trial& asked) {
    constexpr std::size_t most_routes = 32;
    auto routes = asked.scaled.routes;
    routes.resize(std::min(routes.size(), most_routes));
    for (auto& route : routes) {
        route.limits.clear();
        if (route.retry) shorten_backoff(*route.retry);
    }
    auto policy = asked.policy_for(std::move(routes));
    for (auto& dependency : policy.dependencies) {
        // Traffic must keep flowing, or a leak on its path would not show.
        dependency.options.breaker.enabled = off;
        shorten_backoff(dependency.options.retry);
        dependency.max_response = std::min<std::uint64_t>(dependency.max_response, 128 << 20);
    }
    return policy;
}

}  // namespace

void check_memory(const trial& asked, report::gate& finding) {
    testbed bench{asked, every_route(asked), {.max_arrivals = 0}};
    bench.tune_all({.error_rate = 0.2});
    std::vector<double> samples;
    const auto phase = [&](std::string label) {
        return report::mark{sample_gap * std::ssize(samples), std::move(label)};
    };

    call_every_route(bench, 1s);
    sample_until_idle(bench, samples);
    const double warm = samples.back();
    std::vector marks{phase("warm")};
    call_every_route(bench, 3s);
    sample_until_idle(bench, samples);
    const double after_calls = samples.back();

    marks.push_back(phase("endless answer"));
    const auto first_endless = std::ssize(samples);
    bench.behave(evil::behaviour::endless_body);
    auto plan = bench.calls(1, just_once);
    plan.patience = 3s;
    bench.start(std::move(plan));
    sample_until_idle(bench, samples);
    const double peak = *std::max_element(samples.begin() + first_endless, samples.end());

    using enum report::unit;
    finding.measures = {{"growth over 3 s of load, a fifth of it failing", after_calls - warm, mebibytes, {}, 8},
                        {"growth while relaying an endless answer", peak - after_calls, mebibytes, {}, 16}};
    finding.notes.emplace_back("This is the whole process: the sidecar, the test servers and the callers.");
    finding.charts = {
        {"Resident memory, MiB", sample_gap, {{"resident", report::colour::blue, false, samples}}, marks}};
}

}  // namespace seawall::drill
