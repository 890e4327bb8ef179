#include "proxy/plan/host_table.hpp"

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>
#include <vector>

namespace seawall::proxy {
namespace {

constexpr std::chrono::seconds trouble_lasts{60};
constexpr std::chrono::seconds called_lately{30};
constexpr std::chrono::seconds long_silence{5};

void add_counters(counters& sum, const counters& more) {
    sum.calls += more.calls;
    sum.attempts += more.attempts;
    sum.delivered += more.delivered;
    std::ranges::transform(sum.failures, more.failures, sum.failures.begin(), std::plus{});
    std::ranges::transform(sum.events, more.events, sum.events.begin(), std::plus{});
}

}  // namespace

struct host_table::host {
    host(config::endpoint where, const io::name_service& names, instant now)
        : settings{std::move(where)}, endpoint{settings, {settings.address.host, names, now}} {}

    const config::endpoint settings;
    const upkeep::endpoint endpoint;

    // The rest needs the table's lock, but `guards` stays as it is while there are users.
    std::optional<pipeline> guards;
    std::uint64_t version = 0;
    bool forced_closed = false;
    int users = 0;
    std::uint64_t failures = 0;  // in a row
    instant last_call{};
    instant silent_since = never;  // the first call since the last one ended
    instant troubled_until{};
    host_list* list = nullptr;
    host_list::iterator place;
};

host_table::lease::lease(host_table& table, const config::endpoint& where, instant now)
    : table_{table}, host_{table.acquire(where, now)} {}

host_table::lease::~lease() {
    table_.release(host_);
}

const pipeline& host_table::lease::guards() const {
    return *host_.guards;
}

const upkeep::endpoint& host_table::lease::endpoint() const {
    return host_.endpoint;
}

void host_table::lease::note_success(instant now) {
    const std::scoped_lock lock{table_.mutex_};
    host_.failures = 0;
    host_.silent_since = never;
    host_.last_call = table_.latest_ = now;
}

void host_table::lease::note_failure(instant now) {
    const std::scoped_lock lock{table_.mutex_};
    ++host_.failures;
    host_.troubled_until = now + trouble_lasts;
    host_.last_call = table_.latest_ = now;
}

void host_table::lease::note_trouble(instant now) {
    const std::scoped_lock lock{table_.mutex_};
    host_.troubled_until = now + trouble_lasts;
}

void host_table::lease::note_over_quota(duration asked, instant now) {
    const std::scoped_lock lock{table_.mutex_};
    if (table_.options_.cool_down == on)
        table_.cool_downs_->note({host_.settings.url, now + std::min(asked, longest_cool_down)}, true, now);
}

host_table::host_table(pipeline whole, io::name_service names)
    : whole_{std::move(whole)}, names_{std::move(names)}, options_{whole_.options()} {}

host_table::~host_table() = default;

void host_table::follow_reload() {
    const std::scoped_lock lock{mutex_};
    options_ = whole_.options();
    if (options_.cool_down == off) cool_downs_->clear();
    overrides_due_ = {};
    ++version_;
}

void host_table::share_paces(pace_maker make) {
    const std::scoped_lock lock{mutex_};
    make_pace_ = std::move(make);
    ++version_;
}

host_table::host& host_table::acquire(const config::endpoint& where, instant now) {
    const std::scoped_lock lock{mutex_};
    latest_ = now;
    if (now >= overrides_due_) read_overrides(now);
    auto found = by_origin_.find(where.url);
    if (found == by_origin_.end()) {
        const auto added = unguarded_.emplace(unguarded_.end(), where, names_, now);
        added->list = &unguarded_;
        added->place = added;
        found = by_origin_.emplace(added->settings.url, &*added).first;
    }
    host& used = *found->second;
    if (!used.guards || used.version != version_) bring_up_to_date(used, now);
    if (options_.cool_down == on) used.guards->cool_down_until(cool_downs_->end_for(where.url));
    move(used, in_use_);
    ++used.users;
    used.last_call = now;
    used.silent_since = std::min(used.silent_since, now);
    return used;
}

void host_table::release(host& used) {
    const std::scoped_lock lock{mutex_};
    if (--used.users > 0) return;
    used.silent_since = never;
    move(used, used.troubled_until > latest_ ? troubled_ : healthy_);

    // New guards would let a call through before a `rate` allows it.
    const duration gap = options_.rate.count > 0 ? options_.rate.per / options_.rate.count : duration{};
    const auto trim = [&](host_list& resting, std::size_t most) {
        // Two, so that a surplus shrinks, and no call pays for all of it.
        for (int turn = 0; turn < 2 && resting.size() > most; ++turn) {
            const bool is_paced = gap > duration{} && resting.front().last_call + gap > latest_;
            if (is_paced && resting.size() <= max_unguarded) return;
            drop_guards(resting.front());
        }
    };
    trim(healthy_, max_healthy);
    trim(troubled_, max_troubled);
    while (unguarded_.size() > max_unguarded) {
        by_origin_.erase(unguarded_.front().settings.url);
        unguarded_.pop_front();
    }
}

// Nothing announces these, and reading them is too slow for every call.
void host_table::read_overrides(instant now) {
    overrides_due_ = now + std::chrono::milliseconds{100};
    const pipeline_status whole = whole_.status();
    const bool closed = whole.breaker.forced && whole.breaker.state == breaker_state::closed;
    if (closed != forced_closed_ || whole.injecting_faults != injecting_) ++version_;
    forced_closed_ = closed;
    injecting_ = whole.injecting_faults;
}

void host_table::bring_up_to_date(host& used, instant now) {
    if (used.guards) {
        used.guards->reconfigure(options_);
    } else {
        // With no listener: thousands of hosts would drown the timeline and the alerts.
        used.guards.emplace(whole_.name(), options_);
        used.forced_closed = false;
    }
    if (make_pace_ && options_.rate.count > 0) used.guards->share_pace(make_pace_(used.settings.url));
    used.version = version_;
    used.guards->inject_faults(injecting_ ? on : off);
    if (std::exchange(used.forced_closed, forced_closed_) == forced_closed_) return;
    forced_closed_ ? used.guards->breaker().force_closed(now) : used.guards->breaker().release(now);
}

void host_table::drop_guards(host& resting) {
    add_counters(dropped_, resting.guards->status().counters);
    resting.guards.reset();
    move(resting, unguarded_);
}

void host_table::move(host& which, host_list& to) {
    to.splice(to.end(), *which.list, which.place);
    which.list = &to;
}

destinations_status host_table::status(instant now) const {
    struct sighting {
        pipeline guards;
        failing_host shown;
        bool is_recent;
        bool is_silent;
    };
    destinations_status all;
    std::vector<sighting> seen;
    {
        const std::scoped_lock lock{mutex_};
        all.known = by_origin_.size();
        all.guarded = all.known - unguarded_.size();
        all.counters = dropped_;
        seen.reserve(all.guarded);
        for (const host_list* list : {&in_use_, &healthy_, &troubled_}) {
            for (const host& each : *list) {
                seen.push_back({*each.guards,
                                {each.settings.url, each.failures},
                                each.users > 0 || each.last_call > now - called_lately,
                                each.silent_since < now - long_silence});
            }
        }
    }
    add_counters(all.counters, whole_.status().counters);
    const auto badness = [](const failing_host& one) { return one.failures + one.in_flight; };
    for (sighting& each : seen) {
        const pipeline_status own = each.guards.status();
        add_counters(all.counters, own.counters);
        all.in_flight += own.bulkhead.in_flight;
        all.waiting += own.bulkhead.waiting;
        if (!each.is_recent) continue;
        const bool is_open = own.breaker.state != breaker_state::closed;
        if (!is_open && !each.is_silent && each.shown.failures == 0) {
            ++all.working;
            continue;
        }
        ++all.failing;
        all.breakers_open += is_open ? 1 : 0;
        each.shown.breaker = own.breaker.state;
        each.shown.in_flight = own.bulkhead.in_flight;
        const auto place = std::ranges::upper_bound(all.worst, badness(each.shown), std::greater{}, badness);
        all.worst.insert(place, std::move(each.shown));
        if (all.worst.size() > destinations_status::most_shown) all.worst.pop_back();
    }
    return all;
}

}  // namespace seawall::proxy
