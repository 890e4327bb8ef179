#include "proof/tune/candidates.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "config/parse/binding.hpp"
#include "config/parse/values.hpp"
#include "proof/report/run.hpp"
#include "proof/simulate/timeout_advice.hpp"

namespace seawall::tune {
namespace {

constexpr double gain_to_delete = 0.5;
constexpr double gain_to_write = 1;

// A dependency, a route or a queue.
struct holder {
    std::string section;
    std::size_t item;
    std::string path;  // as in `policy::positions`
    std::string label;
    const std::vector<config::waiver>& waivers;
};

std::vector<std::string> split_path(const std::string& key) {
    const std::size_t dot = key.find('.');
    if (dot == std::string::npos) return {key};
    return {key.substr(0, dot), key.substr(dot + 1)};
}

candidate deleting(const holder& at, const std::vector<std::string>& keys) {
    candidate made{.what = fmt::format("{}: delete `{}`", at.label, fmt::join(keys, "`, `")),
                   .least_gain = gain_to_delete,
                   .loosens = true};
    for (const std::string& key : keys) made.edits.push_back({at.section, at.item, split_path(key)});
    return made;
}

candidate writing(const holder& at, const std::string& key, const std::string& value, std::string caution = {}) {
    return {fmt::format("{}: set `{}` to {}", at.label, key, value),
            {{at.section, at.item, split_path(key), value}},
            gain_to_write,
            std::move(caution)};
}

// These may be written because a repeat would do harm.
bool says_what_to_repeat(const retry_options& retry, const std::vector<int>& statuses) {
    return retry.enabled == off || retry.attempts == 1 || statuses != config::usual_retry_statuses();
}

class candidate_list {
public:
    candidate_list(const config::policy& file, std::size_t index, const simulate::model& layout,
                   std::vector<std::string>& notes)
        : file_{file},
          called_{file.dependencies[index]},
          guards_{called_.options},
          own_{"dependencies", index, "dependencies." + called_.name, called_.name, called_.waivers},
          layout_{layout},
          site_{layout.sites[layout.target_of(0, called_)]},
          notes_{notes} {}

    std::vector<setting> make() && {
        add_deletions();
        add_bulkhead();
        // A service that makes calls of its own takes as long as they do.
        const bool has_latency = site_.calls.empty() && site_.latency;
        const bool is_known = has_latency && site_.latency->source != "assumed";
        add_attempt_timeout(is_known);
        add_hedge(is_known);
        if (has_latency) add_deadline(own_, "timeout.total", guards_.timeout.total, {});
        for (std::size_t index = 0; index < file_.routes.size(); ++index) add_route(index, has_latency);
        for (std::size_t index = 0; index < file_.queues.size() && is_known; ++index) add_queue(index);
        return std::move(settings_);
    }

private:
    bool writes(const holder& at, const std::string& key) const {
        return file_.positions.contains(at.path + '.' + key);
    }

    // A waiver records that a requirement asks for the guard as it is.
    bool may_change(const holder& at, const std::string& key, std::initializer_list<std::string_view> rules = {}) {
        const std::string path = at.path + '.' + key;
        const auto is_under = [&](const std::string& each) { return each == path || each.starts_with(path + '.'); };
        const auto is_relevant = [&](const config::waiver& each) {
            return std::ranges::count(rules, config::plain_spelling(each.name)) > 0;
        };
        const bool is_waived =
            std::ranges::any_of(at.waivers, is_relevant) || std::ranges::any_of(file_.waivers, is_relevant);
        if (!is_waived && std::ranges::none_of(file_.from_environment, is_under)) return true;
        notes_.push_back(fmt::format("{}: `{}` is left as it is, since {}.", at.label, key,
                                     is_waived ? "a waiver marks it as required" : "it comes from the environment"));
        return false;
    }

    void add_retry(const holder& at, const retry_options& retry, const std::vector<int>& statuses,
                   candidate automatic) {
        if (retry.is_auto() || !may_change(at, "retry",
                                           {"unsafe-retry", "unjittered-retry", "unbudgeted-retry", "long-retry-wait",
                                            "retry-cannot-fit", "retries-multiply"}))
            return;
        setting choices;
        automatic.least_gain = gain_to_delete;
        if (says_what_to_repeat(retry, statuses)) {
            notes_.push_back(fmt::format("{}: `retry` is not deleted, since it says what may be repeated.", at.label));
        } else {
            choices.push_back(std::move(automatic));
        }
        if (!retry.budget) {
            choices.push_back(writing(at, "retry.budget", config::format_share(*retry_options{}.budget)));
            choices.back().least_gain = gain_to_delete + 0.1;
        }
        add(std::move(choices));
    }

    void add(setting choices) {
        if (!choices.empty()) settings_.push_back(std::move(choices));
    }

    void add_deletions() {
        const auto offer = [&](const std::string& key) { add({deleting(own_, {key})}); };
        if (!guards_.breaker.is_auto() &&
            may_change(own_, "breaker", {"broken-path", "no-breaker", "breaker-cannot-trip"}))
            offer("breaker");
        add_retry(own_, guards_.retry, called_.retry_statuses, deleting(own_, {"retry"}));
        if (!guards_.eject.is_auto() && may_change(own_, "eject")) offer("eject");
        if (guards_.throttle.enabled == on && may_change(own_, "throttle")) offer("throttle");
        if (guards_.balance == balance::round_robin && may_change(own_, "balance")) offer("balance");
        if (guards_.timeout.adaptive.percentile && may_change(own_, "timeout.adaptive")) offer("timeout.adaptive");
    }

    void add_bulkhead() {
        const bulkhead_options& now = guards_.bulkhead;
        // `share` and `within` are quotas, and stay.
        std::vector<std::string> written;
        for (const char* key : {"bulkhead.concurrent", "bulkhead.queue", "bulkhead.wait"}) {
            if (writes(own_, key)) written.emplace_back(key);
        }
        const bool is_plain = now.share == 1 && called_.within.empty();
        if (!is_plain && !now.is_auto()) {
            notes_.push_back(
                fmt::format("{}: `bulkhead` is left as it is, since it divides slots among others.", own_.label));
            return;
        }
        if (!may_change(own_, "bulkhead", {"over-capacity"})) return;
        setting choices;
        if (now.enabled == off || !written.empty()) {
            choices.push_back(deleting(own_, is_plain ? std::vector<std::string>{"bulkhead"} : written));
            if (now.enabled == on && !now.is_auto())
                choices.back().caution = "Keep a number if the dependency has a hard limit on connections.";
        }
        if (site_.capacity && site_.capacity_source != "assumed" && is_plain) {
            const double workers = 1.0 * *site_.capacity * site_.hosts / file_.service.replicas;
            std::set<int> limits;
            for (const double times : {1.0, 1.5, 2.5})
                limits.insert(static_cast<int>(std::clamp(std::ceil(workers * times), 1.0, 1e6)));
            if (const int* fixed = std::get_if<int>(&now.concurrent)) limits.erase(*fixed);
            for (const int limit : limits)
                choices.push_back(writing(own_, "bulkhead.concurrent", std::to_string(limit),
                                          "A fixed limit must be changed when the capacity does."));
        }
        add(std::move(choices));
    }

    // The 99.9th percentile of the slowest kind of call, on one route or on all.
    duration slowest(const std::string& route) const {
        duration found{};
        for (const auto* errands : {&layout_.load, &layout_.sites.front().calls}) {
            for (const simulate::errand& each : *errands) {
                if (each.to->name != called_.name || each.profile == nullptr || (!route.empty() && each.name != route))
                    continue;
                found = std::max(found, report::percentile(each.profile->latencies, 0.999).value_or(duration{}));
            }
        }
        return found > duration{} ? found : site_.latency->percentile(0.999);
    }

    bool shows_the_tail() const {
        return site_.latency->measured == nullptr ||
               site_.latency->measured->size() >= simulate::attempts_for_a_timeout;
    }

    void add_attempt_timeout(bool is_known) {
        const bool is_written = writes(own_, "timeout.attempt");
        if ((!is_written && !is_known) || !may_change(own_, "timeout.attempt")) return;
        setting choices;
        if (is_written) choices.push_back(deleting(own_, {"timeout.attempt"}));
        if (is_known && !shows_the_tail()) {
            notes_.push_back(
                fmt::format("{}: no timeout or hedge was tried, since the log has under {} of its answers.", own_.label,
                            simulate::attempts_for_a_timeout));
        } else if (is_known && !called_.tcp) {
            for (const int times : {1, 3, 10}) {
                const duration timeout = times * simulate::timeout_above(slowest({}), called_);
                if (timeout < guards_.timeout.total && timeout != guards_.timeout.attempt)
                    choices.push_back(writing(own_, "timeout.attempt", config::format_duration(timeout)));
            }
        }
        add(std::move(choices));
    }

    // A deadline says how long callers will wait, so it is only ever raised, and only if it cuts off healthy calls.
    void add_deadline(const holder& at, const std::string& key, duration deadline, const std::string& route) {
        if (!writes(at, key) || deadline >= slowest(route) || !may_change(at, key)) return;
        candidate raised = writing(at, key, config::format_duration(simulate::timeout_above(slowest(route), called_)),
                                   "It cuts off healthy calls. Keep it if callers cannot wait any longer.");
        raised.least_gain = gain_to_delete;
        raised.loosens = true;
        add({std::move(raised)});
    }

    void add_hedge(bool is_known) {
        const bool hedges = guards_.hedge.after || guards_.hedge.percentile;
        if (hedges && site_.latency && site_.latency->measured != nullptr) {
            notes_.push_back(fmt::format("{}: `hedge` is left as it is, since it hides the slow attempts from the log.",
                                         own_.label));
            return;
        }
        const bool forbids_repeats =
            says_what_to_repeat(guards_.retry, called_.retry_statuses) ||
            std::ranges::any_of(file_.routes, [&](const config::route& each) {
                return each.to == called_.name && each.retry && says_what_to_repeat(*each.retry, each.retry_statuses);
            });
        const bool may_add =
            is_known && shows_the_tail() && (hedges || !forbids_repeats) && guards_.quorum == 0 && !called_.tcp;
        if ((!hedges && !may_add) || !may_change(own_, "hedge")) return;
        setting choices;
        if (hedges) choices.push_back(deleting(own_, {"hedge"}));
        if (may_add) {
            for (const int percentile : {90, 95, 99}) {
                if (guards_.hedge.percentile == percentile / 100.0) continue;
                choices.push_back(
                    writing(own_, "hedge.after", fmt::format("p{}", percentile),
                            "This assumes that a slow call is slow by chance, and would be quick if sent again."));
            }
        }
        add(std::move(choices));
    }

    void add_route(std::size_t index, bool has_latency) {
        const config::route& route = file_.routes[index];
        if (route.to != called_.name) return;
        const std::string path = fmt::format("routes[{}]", index);
        const holder at{"routes", index, path, path, route.waivers};
        if (route.timeout && has_latency) add_deadline(at, "timeout", *route.timeout, route.name);
        if (!route.retry) return;
        add_retry(at, *route.retry, route.retry_statuses,
                  guards_.retry.is_auto() ? deleting(at, {"retry"}) : writing(at, "retry", "auto"));
    }

    bool keeps_up_alone(const config::queue_settings& queue) const {
        double rate = 0;
        for (const simulate::errand& each : layout_.load)
            rate += config::find_named(file_.routes, each.name)->queue == queue.name ? each.amount : 0;
        return rate / file_.service.replicas * report::to_seconds(site_.latency->mean) < 0.9;
    }

    void add_queue(std::size_t index) {
        const config::queue_settings& queue = file_.queues[index];
        const holder at{"queues", index, "queues." + queue.name, "queue " + queue.name, queue.waivers};
        if (queue.to != called_.name || !may_change(at, "concurrency")) return;
        const int now = queue.options.concurrency;
        if (now == 1 && writes(at, "concurrency") && keeps_up_alone(queue)) {
            notes_.push_back(
                fmt::format("{}: `concurrency: 1` is left as it is, since it keeps order and keeps up.", at.label));
            return;
        }
        setting choices;
        for (const int concurrency : {2, 4, 8, 16, 32, 64, 128}) {
            if (concurrency == now) continue;
            choices.push_back(writing(at, "concurrency", std::to_string(concurrency),
                                      now == 1 ? "Messages to different paths may then arrive out of order." : ""));
            // Of two that do about as well, the lower spares the dependency.
            choices.back().least_gain = gain_to_delete + 0.1 * std::log2(concurrency);
        }
        add(std::move(choices));
    }

    const config::policy& file_;
    const config::dependency& called_;
    const pipeline_options& guards_;
    const holder own_;
    const simulate::model& layout_;
    const simulate::site& site_;
    std::vector<std::string>& notes_;
    std::vector<setting> settings_;
};

}  // namespace

std::vector<setting> settings_to_try(const config::policy& file, std::size_t dependency, const simulate::model& layout,
                                     std::vector<std::string>& notes) {
    return candidate_list{file, dependency, layout, notes}.make();
}

}  // namespace seawall::tune
