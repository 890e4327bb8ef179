// One run: it builds the sites, stages the faults, and passes requests between the actors.
#include <algorithm>
#include <deque>
#include <functional>
#include <utility>

#include <fmt/core.h>

#include <seawall/clock.hpp>

#include "config/model/guards.hpp"
#include "proof/simulate/backlog.hpp"
#include "proof/simulate/callers.hpp"
#include "proof/simulate/exchange.hpp"
#include "proof/simulate/job.hpp"

namespace seawall::simulate {
namespace {

// What the scenario leaves unsaid about a site comes from the model.
void describe_in(scenario::script& script, place& each) {
    const site& settings = each.settings;
    if (config::find_named(script.dependencies, settings.name) == nullptr)
        script.dependencies.push_back({settings.name});
    scenario::changes& normally = script.dependencies[position_of(script.dependencies, settings.name)].normally;
    if (!normally.capacity) normally.capacity = settings.capacity;
    if (normally.latency || !settings.latency) return;
    normally.latency = settings.latency->mean;
    each.law = &*settings.latency;
}

class simulation final : public world {
public:
    simulation(const trial& given, std::uint64_t seed);
    results run();

private:
    responder& enter(const envelope& sent, return_address from) override;
    responder& send(const link& over, std::size_t endpoint, const envelope& sent, return_address from) override;
    bool is_overloaded(const pipeline& guards) override;
    void count_arrival(place& at) override;
    void count_waiting(int change) override;
    void count_backlog(int change) override;

    void make_guards(replica& each, std::size_t index, random_source& seeds);
    environment surroundings(std::uint64_t seed);
    void stage_faults();
    void apply_faults(duration time);
    void note(const event& happened, bool& breaker_is_open);

    const trial& given_;
    scenario::script script_;
    manual_clock clock_;
    config::dependency callers_view_;

    // In this order, requests are dropped while the guards that they hold still exist.
    std::deque<place> places_;
    std::optional<link> callers_link_;
    std::deque<backlog> queues_;
    pool<job> jobs_;
    pool<exchange> exchanges_;
    pool<queued_call> queued_calls_;
    pool<caller> callers_;

    std::deque<stream> streams_;
    std::size_t waiting_ = 0;
    std::size_t backlog_ = 0;
    instant backlog_changed_ = start;
    int open_breakers_ = 0;
    int breaker_marks_ = 0;
    duration drain_from_{};
};

simulation::simulation(const trial& given, std::uint64_t seed) : given_{given}, script_{given.script} {
    // Each part draws from a source of its own, so that two policies meet the same arrivals.
    random_source seeds{seed};
    const std::uint64_t load_seed = seeds.next();
    random_source guard_seeds{seeds.next()};
    for (const site& each : given.layout.sites) {
        place& made = places_.emplace_back(each, seeds);
        made.is_leaf = each.calls.empty() && (places_.size() > 1 || !given.layout.load_takes_workers);
        made.draws_on_arrival = given.stand_ins;
        describe_in(script_, made);
    }
    for (std::size_t index = 0; index < places_.size(); ++index) {
        place& each = places_[index];
        if (each.settings.policy == nullptr) continue;
        for (replica& one : each.replicas) make_guards(one, index, guard_seeds);
        each.plan_routes(index);
    }
    if (given.callers_guards) {
        callers_view_.forwarded = false;
        const environment around{.clock = &clock_, .seed = guard_seeds.next()};
        callers_link = &callers_link_.emplace(link{callers_view_, pipeline{"callers", *given.callers_guards, around}});
    }

    double calls = 0;
    for (const scenario::traffic& each : script_.load) {
        const std::size_t index = streams_.size();
        const request_kind& kind =
            places_.front().add_kind(each.request, each.listener, given.audiences[index].profile);
        streams_.emplace_back(*this, callers_, given, index, kind, random_source{load_seed + index}.next());
        calls += each.per_second() * report::to_seconds(each.until.value_or(script_.length) - each.from);
    }
    seen.run.calls.reserve(static_cast<std::size_t>(calls * 1.01) + 1000);
    stage_faults();
}

void simulation::make_guards(replica& each, std::size_t index, random_source& seeds) {
    const config::policy& file = *each.of.settings.policy;
    const auto bulkheads = config::make_bulkheads(file, {});
    each.links.reserve(file.dependencies.size());
    for (const config::dependency& called : file.dependencies) {
        place& to = places_[given_.layout.target_of(index, called)];
        each.links.push_back({called,
                              pipeline{called.name, config::options_for(called, bulkheads), surroundings(seeds.next())},
                              &to, &to == &each.of ? &each : nullptr, std::make_unique<brownout>()});
        if (file.store.url.empty()) continue;
        link& made = each.links.back();
        made.quota = each.number > 0 ? each.of.replicas.front().links[each.links.size() - 1].quota
                                     : std::make_shared<shared_quota>(called.options.rate);
        made.guards.share_pace(made.quota);
    }
    for (const config::route& route : file.routes) {
        each.retries.push_back(route.retry ? std::make_unique<retry_rule>(*route.retry) : nullptr);
        each.canaries.push_back(route.canary ? std::make_unique<route::canary>(route) : nullptr);
    }
    if (!file.store.url.empty() && each.number > 0) {
        each.limits = each.of.replicas.front().limits;
        each.queues = each.of.replicas.front().queues;
        return;
    }
    for (const config::limit& limit : file.limits) each.limits.push_back(std::make_shared<rate_limiter>(limit.options));
    for (const config::queue_settings& queue : file.queues) {
        link* last_resort =
            queue.quarantine.empty() ? nullptr : &each.links[position_of(file.dependencies, queue.quarantine)];
        link& to = each.links[position_of(file.dependencies, queue.to)];
        each.queues.push_back(&queues_.emplace_back(*this, queued_calls_, queue, to, last_resort));
    }
}

// A chart has room for only a few labels: those of the first faults, and the end of the last.
void simulation::stage_faults() {
    constexpr std::size_t labelled_faults = 2;
    report::run& run = seen.run;
    run.marks = given_.surge;
    if (!given_.surge.empty()) {
        run.fault_began = given_.surge.front().at;
        run.fault_ended = given_.surge.back().at;
    }
    std::vector<scenario::fault> faults = script_.faults;
    std::ranges::sort(faults, {}, &scenario::fault::at);
    duration ended{};
    for (const scenario::fault& each : faults) {
        run.fault_began = run.fault_began.value_or(each.at);
        ended = std::max(ended, each.at + each.lasts.value_or(script_.length));
        const auto kind = each.change.behaviour;
        if (run.marks.size() < labelled_faults)
            run.marks.push_back({each.at, fmt::format("{}: {}", each.dependency, kind ? name_of(*kind) : "degraded")});
    }
    if (!faults.empty() && ended < script_.length) {
        run.fault_ended = ended;
        run.marks.push_back({ended, "it ends"});
    }
    drain_from_ = run.fault_ended.value_or(script_.length);
}

results simulation::run() {
    const std::vector<duration> turns = script_.turning_points();
    auto next_turn = std::ranges::upper_bound(turns, duration{});
    apply_faults({});
    for (duration from{}; from < script_.length; from += tick) {
        const std::size_t arrived_before = seen.arrivals;
        for (; next_turn != turns.end() && *next_turn < from + tick; ++next_turn) {
            times.run_until(start + *next_turn);
            apply_faults(*next_turn);
        }
        times.run_until(start + from + tick);
        seen.ticks.push_back({seen.arrivals - arrived_before, waiting_, backlog_});
        if (backlog_ == 0 && from + tick >= drain_from_ && !seen.time_to_drain) seen.time_to_drain = duration{};
    }
    while (callers_.in_use() > 0 && times.advance()) {
    }

    // The load multiplier covers what a drill would see, which ends with the last call.
    const std::size_t arrivals = seen.arrivals;
    for (const place& each : places_) seen.site_arrivals.push_back(each.arrivals);
    while (backlog_ > 0 && times.advance(start + script_.length + longest_drain)) {
    }
    count_backlog(0);
    seen.arrivals = arrivals;
    std::ranges::sort(seen.run.marks, {}, &report::mark::at);
    return std::move(seen);
}

// As with the drill's stand-ins, a change of behaviour is a restart.
void simulation::apply_faults(duration time) {
    const auto turns_now = [time](const scenario::fault& each) {
        return each.at == time || (each.lasts && each.at + *each.lasts == time);
    };
    std::vector<host*> touched;
    for (place& each : places_) {
        const auto turns_here = [&](const scenario::fault& one) {
            return turns_now(one) && one.dependency == each.settings.name;
        };
        if (time > duration{} && std::ranges::none_of(script_.faults, turns_here)) continue;
        int number = 0;
        for (host& at : each.hosts) {
            const evil::behaviour before = at.conduct.behaviour;
            at.conduct = script_.conduct_of(each.settings.name, ++number, time);
            at.digest = std::hash<std::string>{}(at.conduct.tuning.body);
            at.restarting = at.conduct.behaviour != before;
            touched.push_back(&at);
        }
    }
    if (std::ranges::any_of(touched, &host::restarting)) {
        for (job& each : jobs_.all()) each.break_off();
    }
    for (host* at : touched) {
        if (std::exchange(at->restarting, false)) {
            at->serving = 0;
            at->waiting.clear();
        }
        job::admit(*at);
    }
}

responder& simulation::enter(const envelope& sent, return_address from) {
    place& first = places_.front();
    replica& chosen = first.behind(0, 1);
    if (given_.layout.load_takes_workers) {
        job& work = jobs_.take(*this, exchanges_);
        work.start(first.host_of(chosen), sent, from, true);
        return work;
    }
    exchange& through = exchanges_.take(*this);
    through.start(chosen, sent.as->route, sent, from);
    return through;
}

responder& simulation::send(const link& over, std::size_t endpoint, const envelope& sent, return_address from) {
    if (over.to == nullptr) return enter(sent, from);
    place& to = *over.to;
    replica& chosen = over.own != nullptr ? *over.own : to.behind(endpoint, over.settings.endpoints.size());
    if (over.own == nullptr && to.front != nullptr) {
        exchange& through = exchanges_.take(*this);
        through.start(chosen, to.front, sent, from);
        return through;
    }
    job& work = jobs_.take(*this, exchanges_);
    work.start(to.host_of(chosen, endpoint), sent, from);
    return work;
}

environment simulation::surroundings(std::uint64_t seed) {
    return {.clock = &clock_, .seed = seed, .on_event = [this, open = false](const event& happened) mutable {
                note(happened, open);
            }};
}

// The one question for which a pipeline reads its clock.
bool simulation::is_overloaded(const pipeline& guards) {
    clock_.advance(times.now() - clock_.now());
    return guards.overloaded();
}

void simulation::note(const event& happened, bool& breaker_is_open) {
    using enum event_kind;
    constexpr int most_breaker_marks = 2;
    report::run& run = seen.run;
    const duration at = times.now() - start;
    const bool acts = report::is_detection(happened.kind);
    if (acts && !run.detected && run.fault_began && at >= *run.fault_began) run.detected = at;

    const bool opens = happened.kind == breaker_opened;
    if ((!opens && happened.kind != breaker_closed) || std::exchange(breaker_is_open, opens) == opens) return;
    open_breakers_ += opens ? 1 : -1;
    if (open_breakers_ == (opens ? 1 : 0) && breaker_marks_++ < most_breaker_marks)
        run.marks.push_back({at, opens ? "breaker opens" : "breaker closes"});
}

void simulation::count_arrival(place& at) {
    ++at.arrivals;
    if (at.is_leaf) ++seen.arrivals;
}

void simulation::count_waiting(int change) {
    waiting_ += change;
    seen.most_waiting = std::max(seen.most_waiting, waiting_);
}

void simulation::count_backlog(int change) {
    const duration held = times.now() - std::exchange(backlog_changed_, times.now());
    seen.seconds_queued += static_cast<double>(backlog_) * report::to_seconds(held);
    backlog_ += change;
    seen.most_backlog = std::max(seen.most_backlog, backlog_);
    const duration since = times.now() - start - drain_from_;
    if (backlog_ == 0 && since >= duration{} && !seen.time_to_drain) seen.time_to_drain = since;
}

}  // namespace

results play(const trial& given, std::uint64_t seed) {
    return simulation{given, seed}.run();
}

}  // namespace seawall::simulate
