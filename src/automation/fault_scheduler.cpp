#include "automation/fault_scheduler.hpp"

#include <ctime>
#include <utility>

#include <fmt/core.h>

#include "admin/health.hpp"
#include "config/parse/values.hpp"
#include "core/entropy.hpp"
#include "telemetry/journal.hpp"
#include "toolkit/ticker.hpp"

namespace seawall::automation {
namespace {

local_time local_now() {
    const std::time_t now = std::time(nullptr);
    std::tm parts{};
    ::localtime_r(&now, &parts);
    return {parts.tm_wday, std::chrono::hours{parts.tm_hour} + std::chrono::minutes{parts.tm_min}};
}

std::string why_halted(std::string_view what, const std::string& route) {
    return fmt::format(
        "{} stopped, because route {} became unhealthy; they stay off until their settings change, or Seawall is "
        "restarted or upgraded",
        what, route);
}

std::string why_skipped(std::string_view what, const std::string& route, std::string_view otherwise) {
    if (route.empty()) return fmt::format("skipped {}, because {}", what, otherwise);
    return fmt::format("skipped {}, because route {} is not healthy", what, route);
}

}  // namespace

fault_scheduler::fault_scheduler(const proxy::server& sidecar)
    : sidecar_{sidecar},
      random_{detail::fresh_seed()},
      thread_{detail::start_ticking(std::chrono::milliseconds{250}, steady_time(),
                                    [this](const std::stop_token&) { look(); })} {}

fault_scheduler::~fault_scheduler() {
    thread_ = {};
    adopt({}, std::chrono::steady_clock::now());
}

void fault_scheduler::look() {
    const instant now = std::chrono::steady_clock::now();
    adopt(*sidecar_.current_policy(), now);
    if (injections_.empty() && kills_.empty()) return past_.reset();

    const admin::snapshot taken = admin::take_snapshot(sidecar_);
    const std::string route = suffering_route(taken, now);
    if (!taken.ready) return;
    const schedule::situation seen{now, local_now(), !route.empty()};
    const proxy::server_view view = sidecar_.view();
    for (std::size_t index = 0; index < view.dependencies.size(); ++index) {
        const std::string& name = view.policy->dependencies[index].name;
        if (const auto found = injections_.find(name); found != injections_.end())
            inject(view.dependencies[index], found->second, seen, route);
        if (const auto found = kills_.find(name); found != kills_.end())
            kill(name, found->second, view.upkeep[index], seen, route);
    }
}

// A schedule that has not changed keeps its state, so that a reload does not undo a halt.
void fault_scheduler::adopt(const config::policy& policy, instant now) {
    auto old_injections = std::exchange(injections_, {});
    auto old_kills = std::exchange(kills_, {});
    for (const config::dependency& each : policy.dependencies) {
        if (each.fault_schedule) {
            const auto old = old_injections.find(each.name);
            if (old != old_injections.end() && old->second.turns.settings() == *each.fault_schedule &&
                old->second.faults == each.options.faults) {
                injections_.insert(old_injections.extract(old));
            } else {
                injections_.emplace(each.name,
                                    injection{{*each.fault_schedule, now, random_.next()}, each.options.faults});
            }
        }
        if (!each.run || !each.run->kill) continue;
        config::schedule_settings settings = *each.run->kill;
        settings.lasting = {};
        if (const auto old = old_kills.find(each.name); old != old_kills.end() && old->second.settings() == settings) {
            kills_.insert(old_kills.extract(old));
        } else {
            kills_.emplace(each.name, schedule{std::move(settings), now, random_.next()});
        }
    }
    for (const auto& [name, dropped] : old_injections) {
        if (!dropped.switched_on) continue;
        dropped.switched_on->inject_faults(dropped.switched_on->options().faults.enabled);
        tell(name, "scheduled_faults_ended", "scheduled faults ended");
    }
}

// Any route counts, since a fault may spread through a shared bulkhead or a fallback. Empty if all are healthy.
std::string fault_scheduler::suffering_route(const admin::snapshot& taken, instant now) {
    admin::history& past = past_ ? *past_ : past_.emplace(now);
    if (now >= next_sample_) {
        past.record(taken, now);
        next_sample_ = now + std::chrono::seconds{1};
    }
    for (const auto& [name, counts] : taken.routes) {
        const admin::windows seen = past.until_now(admin::part::route, name, admin::traffic_of(counts));
        if (admin::assess(seen).level != admin::health::healthy) return name;
    }
    return {};
}

void fault_scheduler::inject(const pipeline& guards, injection& planned, schedule::situation seen,
                             const std::string& route) {
    const std::string& name = guards.name();
    const auto switch_off = [&planned] {
        if (const auto was_on = std::exchange(planned.switched_on, std::nullopt)) was_on->inject_faults(off);
    };
    seen.can_begin = !guards.status().injecting_faults;
    switch (planned.turns.advance(seen)) {
        case schedule::step::none: return;
        case schedule::step::begin:
            planned.switched_on.emplace(guards).inject_faults(on);
            return tell(name, "scheduled_faults_began",
                        "scheduled faults began, for " + config::format_duration(planned.turns.settings().lasting));
        case schedule::step::end: switch_off(); return tell(name, "scheduled_faults_ended", "scheduled faults ended");
        case schedule::step::skip:
            return tell(name, "schedule_skipped", why_skipped("scheduled faults", route, "they are already on"));
        case schedule::step::halt:
            switch_off();
            return tell(name, "schedule_halted", why_halted("scheduled faults", route), true);
    }
}

void fault_scheduler::kill(const std::string& name, schedule& turns, const upkeep::upkeep_status& replicas,
                           schedule::situation seen, const std::string& route) {
    if (!replicas.run) return;
    const upkeep::run_status& run = *replicas.run;
    seen.can_begin = run.serving >= 2 && run.serving == run.wanted && std::cmp_equal(run.replicas.size(), run.wanted) &&
                     run.rollout != "running";
    seen.still_felt = run.serving < run.wanted;
    switch (turns.advance(seen)) {
        case schedule::step::none:
        case schedule::step::end: return;
        case schedule::step::begin: {
            const int number = run.replicas[random_.below(run.replicas.size())].number;
            if (sidecar_.kill_replica(name, number))
                tell(name, "scheduled_kill", fmt::format("killing replica {} on schedule", number));
            return;
        }
        case schedule::step::skip:
            return tell(
                name, "schedule_skipped",
                why_skipped("a scheduled kill", route, "it needs 2 replicas or more, with none starting or stopping"));
        case schedule::step::halt: return tell(name, "schedule_halted", why_halted("scheduled kills", route), true);
    }
}

void fault_scheduler::tell(const std::string& name, std::string_view kind, const std::string& text, bool alert) const {
    sidecar_.journal().record(
        {alert ? telemetry::severity::warning : telemetry::severity::info, kind, name, name + ": " + text, alert});
}

}  // namespace seawall::automation
