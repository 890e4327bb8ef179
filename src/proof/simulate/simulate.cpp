#include "proof/simulate/simulate.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <deque>
#include <filesystem>
#include <iterator>
#include <stdexcept>

#include <fmt/format.h>

#include "config/keys/load.hpp"
#include "proof/report/wording.hpp"
#include "proof/scenario/load.hpp"
#include "proof/simulate/comparison.hpp"
#include "proof/simulate/request_log.hpp"
#include "proof/simulate/summary.hpp"
#include "proof/simulate/timeout_advice.hpp"
#include "proof/simulate/trial.hpp"

namespace seawall::simulate {
namespace {

// The same routes to the same endpoints, with nothing in between.
config::policy without_guards(config::policy file) {
    constexpr duration no_timeout = std::chrono::days{1};
    file.limits.clear();
    file.queues.clear();
    for (config::dependency& each : file.dependencies) {
        pipeline_options bare;
        bare.timeout.attempt = bare.timeout.total = no_timeout;
        bare.retry.enabled = bare.breaker.enabled = bare.bulkhead.enabled = bare.eject.enabled = off;
        bare.endpoints = each.options.endpoints;
        bare.weights = each.options.weights;
        bare.balance = balance::round_robin;
        each.options = std::move(bare);
        each.valid = {};
        each.within.clear();
        each.forwarded = false;
        each.timeout.connect = no_timeout;
    }
    for (config::route& each : file.routes) {
        each.timeout.reset();
        each.retry.reset();
        each.queue.clear();
        each.limits.clear();
        each.required.clear();
        each.optional = false;
        each.fallbacks.clear();
        if (each.canary) each.canary->judged = false;
    }
    return file;
}

std::vector<config::policy> load_all(const std::vector<std::string>& files) {
    std::vector<config::policy> loaded;
    loaded.reserve(files.size());
    for (const std::string& file : files) loaded.push_back(ready_to_simulate(config::load_file(file)));
    return loaded;
}

void check_size(const trial& planned) {
    constexpr double most_guards = 20'000;
    constexpr double most_endpoints = 2'000'000;
    constexpr double most_requests = 100'000'000;
    const auto keep_to = [&](double count, double most, std::string_view what) {
        if (count <= most) return;
        throw std::invalid_argument{
            fmt::format("{} needs {:.0f} {}, but the most is {:.0f}", planned.script.name, count, what, most)};
    };
    double guards = 0;
    double endpoints = 0;
    for (const site& each : planned.layout.sites) {
        if (each.policy == nullptr) continue;
        guards += each.replicas * static_cast<double>(each.policy->dependencies.size() + each.policy->limits.size());
        for (const config::dependency& called : each.policy->dependencies)
            endpoints += each.replicas * static_cast<double>(called.endpoints.size());
    }
    keep_to(guards, most_guards, "dependencies and limits over all replicas");
    keep_to(endpoints, most_endpoints, "endpoints over all replicas");

    double calls = 0;
    const double usual = planned.layout.usual_traffic();
    double requests = 0;
    for (const scenario::traffic& each : planned.script.load)
        calls += each.per_second() * report::to_seconds(each.until.value_or(planned.script.length) - each.from);
    for (const demand& each : planned.layout.demands()) requests += each.rate / usual * calls;
    keep_to(requests, most_requests, "requests between services");
}

class session {
public:
    explicit session(const options& chosen)
        : chosen_{chosen}, files_{load_all(chosen.files)}, rivals_{load_all(chosen.against)} {
        if (!chosen.logs.empty()) log_ = read_logs(chosen.logs, first_file(files_));
        match_rivals();
        std::vector<std::string> names = chosen.scenarios;
        if (names.empty()) names = built_in_names(survey({files_, rivals_, log_ ? &*log_ : nullptr}, false));
        for (const std::string& name : names) add_trial(name);
    }

    report::document play_all() {
        findings_.title = fmt::format("Simulation of {}", fmt::join(chosen_.files, ", "));
        findings_.in_virtual_time = true;
        for (const trial& each : trials_) add(play_and_confirm(each));
        if (log_) add(suggest_timeouts(*log_, first_file(files_)));
        const std::size_t notes_so_far = findings_.notes.size();
        note_what_is_left_out();
        if (findings_.notes.size() > notes_so_far)
            findings_.caveats.emplace_back(
                "Caching, collapsing, health checks and discovery are left out of the model.");
        const auto is_fixed = [](const config::route& each) { return each.respond.has_value(); };
        if (std::ranges::any_of(files_,
                                [&](const config::policy& file) { return std::ranges::any_of(file.routes, is_fixed); }))
            findings_.caveats.emplace_back("A route that gives a fixed answer has no traffic of its own in the model.");
        return std::move(findings_);
    }

private:
    void match_rivals() {
        for (std::size_t index = 0; index < rivals_.size(); ++index) {
            const config::policy& rival = rivals_[index];
            const auto is_same = [&](const config::policy& each) { return each.service.name == rival.service.name; };
            const auto same = std::ranges::find_if(files_, is_same);
            if (same == files_.end() && files_.size() > 1) {
                throw std::invalid_argument{
                    fmt::format("{} is for the service {}, which no other file is; set `service.name`",
                                chosen_.against[index], rival.service.name)};
            }
            if (!replacements_.try_emplace(same == files_.end() ? &files_.front() : &*same, &rival).second)
                throw std::invalid_argument{chosen_.against[index] + " replaces a file that is already replaced"};
        }
        if (!rivals_.empty() || chosen_.alone) return;
        for (const config::policy& each : files_) replacements_[&each] = &unguarded_.emplace_back(without_guards(each));
    }

    void add_trial(const std::string& name) {
        const std::vector<std::string> names = built_in_names();
        const bool is_built_in = std::ranges::count(names, name) > 0;
        if (!is_built_in && !std::filesystem::exists(name)) {
            throw std::invalid_argument{
                fmt::format("{} is neither a file nor a built-in scenario: {}", name, fmt::join(names, ", "))};
        }
        model layout = survey({files_, rivals_, log_ ? &*log_ : nullptr}, !is_built_in && files_.size() == 1);
        if (is_built_in && findings_.notes.empty()) {
            model assumed = layout;
            assume_the_rest(assumed);
            findings_.notes = describe(assumed);
            if (log_) std::ranges::copy(log_->assumptions, std::back_inserter(findings_.notes));
            if (const auto guessed = assumed_in(assumed); !guessed.empty())
                findings_.caveats.push_back(fmt::format("Assumed: {}. State what you know under `facts`{}.",
                                                        fmt::join(guessed, ", "), log_ ? "" : ", or give `--log`"));
        }
        trial& added = trials_.emplace_back(is_built_in ? built_in_trial(name, std::move(layout), {chosen_.dependency})
                                                        : read_trial(name, std::move(layout)));
        for (const std::string& each : chosen_.expect) scenario::add_expectation(each, added.script.expect);
        if (chosen_.alone && added.script.expect.verdict != report::standing::worse)
            throw std::invalid_argument{"`verdict` needs a run to compare with; leave out --alone"};
        check_size(added);
        if (!rivals_.empty()) check_size(rival_of(added));
    }

    trial rival_of(trial same) const {
        for (site& each : same.layout.sites) {
            if (const auto other = replacements_.find(each.policy); other != replacements_.end())
                each.policy = other->second;
        }
        return same;
    }

    report::gate play_both(const trial& planned, std::uint64_t seed) const {
        const results first = play(planned, seed);
        if (chosen_.alone) return summarise(planned, first, "as written", first.most_backlog > 0);
        const results second = play(rival_of(planned), seed);
        const bool with_queues = first.most_backlog + second.most_backlog > 0;
        report::gate both = side_by_side(summarise(planned, first, "as written", with_queues),
                                         summarise(planned, second, rival_name(), with_queues));
        both.comparison = compare(planned, {first, *both.figures}, {second, *both.compared_figures});
        return both;
    }

    // In an overload, chance alone moves a run by a point or two. A narrow verdict must come out again on other seeds.
    report::gate play_and_confirm(const trial& planned) const {
        constexpr std::size_t enough_calls = 300'000;
        constexpr std::uint64_t repeats = 3;
        report::gate found = play_both(planned, chosen_.seed);
        std::optional<report::comparison>& made = found.comparison;
        if (!made || made->standing == report::standing::same || found.figures->calls > enough_calls) return found;
        if (std::abs(made->availability - made->other_availability) >= 0.03) return found;
        for (std::uint64_t repeat = 1; repeat <= repeats; ++repeat) {
            if (play_both(planned, chosen_.seed + repeat).comparison->standing == made->standing) continue;
            found.notes.push_back(
                fmt::format("This run came out {}, but one on another seed did not.", name_of(made->standing)));
            made->standing = report::standing::same;
            made->differences.clear();
            break;
        }
        return found;
    }

    std::string rival_name() const {
        if (rivals_.size() == 1) return std::filesystem::path{chosen_.against.front()}.filename().string();
        return rivals_.empty() ? "no guards" : "as changed";
    }

    void add(report::gate finding) {
        if (chosen_.on_gate) chosen_.on_gate(finding);
        findings_.took += finding.took;
        findings_.gates.push_back(std::move(finding));
    }

    void note_what_is_left_out() {
        for (const auto* group : {&files_, &rivals_}) {
            for (const config::policy& file : *group) {
                for (const config::dependency& each : file.dependencies) {
                    if (!each.health && !each.is_dynamic()) continue;
                    findings_.notes.push_back(
                        fmt::format("{}: {} is simulated with {} fixed endpoints, and no health checks.",
                                    file.service.name, each.name, each.endpoints.size()));
                }
                for (const config::route& each : file.routes) {
                    if (!each.cache && !each.collapse) continue;
                    findings_.notes.push_back(fmt::format(
                        "{}: the route {} is simulated without `cache` and `collapse`.", file.service.name, each.name));
                }
            }
        }
    }

    const options& chosen_;
    const std::vector<config::policy> files_;
    const std::vector<config::policy> rivals_;
    std::deque<config::policy> unguarded_;
    std::map<const config::policy*, const config::policy*> replacements_;
    std::optional<request_log> log_;
    std::vector<trial> trials_;
    report::document findings_;
};

}  // namespace

report::document run(const options& chosen) {
    return session{chosen}.play_all();
}

}  // namespace seawall::simulate
