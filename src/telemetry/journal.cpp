#include "telemetry/journal.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

namespace seawall::telemetry {
namespace {

constexpr duration first_window = std::chrono::seconds{10};
// A routine storm is summed up ever less often, so that an hour's outage does not push its own cause out of the ring.
constexpr duration longest_window = std::chrono::minutes{5};
constexpr int changes_per_window = 20;
constexpr std::size_t overflow_key = 0;

std::size_t storm_key(std::string_view family, std::string_view subject, std::size_t variant = 0) {
    const std::hash<std::string_view> hash;
    return (hash(family) * 31 + variant) * 1'000'003 + hash(subject);
}

struct classification {
    telemetry::severity severity = severity::info;
    // Changes to one state share a storm, so that its summary ends on the state that holds. Empty for routine events.
    std::string_view state{};
    bool alert = false;
};

std::optional<classification> classify_event(const event& happened) {
    using enum event_kind;
    switch (happened.kind) {
        // Normal work of a guard, or something that the next event describes better.
        case queued:
        case paced:
        case hedge: return std::nullopt;
        case breaker_opened:
            if (happened.trip == trip::probe) return classification{severity::warning};
            return classification{severity::critical, "breaker", true};
        case breaker_closed: return classification{severity::info, "breaker", true};
        case kind_cut_off: return classification{severity::warning, "kind", true};
        case kind_restored: return classification{severity::info, "kind", true};
        case endpoint_ejected: return classification{severity::warning, "endpoint"};
        case endpoint_restored: return classification{severity::info, "endpoint"};
        case message_quarantined: return classification{severity::warning, "quarantine", true};
        case queue_paused: return classification{severity::warning, "pause", true};
        case queue_resumed: return classification{severity::info, "pause", true};
        case queue_unavailable: return classification{severity::critical, "store", true};
        case queue_available: return classification{severity::info, "store", true};
        case cooling_down:
        case stream_failed:
        case retry_denied:
        case timeout:
        case refused:
        case call_failed: return classification{severity::warning};
        default: return classification{};
    }
}

entry entry_for(const note& item, std::string_view text) {
    return {.severity = item.severity,
            .kind = printable(item.kind, 64),
            .subject = printable(item.subject, 256),
            .text = printable(text, 1024),
            .request_id = printable(item.request_id, 128),
            .alert = item.alert,
            .routine = item.routine,
            .echo = item.echo};
}

}  // namespace

std::string_view name_of(severity level) {
    constexpr std::array<std::string_view, 3> names{"info", "warning", "critical"};
    return names.at(static_cast<std::size_t>(level));
}

// `wording` is called only for what will be shown: a storm must not cost a sentence per request.
template <class Wording>
void journal::admit(std::size_t key, const note& item, const Wording& wording) {
    const instant now = clock_.now();
    const std::scoped_lock lock{mutex_};
    close_due_storms(now);
    if (storms_.size() >= max_storms && !storms_.contains(key)) key = overflow_key;
    const auto [found, fresh] = storms_.try_emplace(key);
    storm& current = found->second;
    if (fresh) {
        current = {.began = now, .window = first_window, .allowance = item.routine ? 1 : changes_per_window};
        next_due_ = std::min(next_due_, now + first_window);
    }
    if (current.allowance == 0) {
        if (current.suppressed++ == 0 || !item.routine) current.sample = entry_for(item, wording());
        return;
    }
    --current.allowance;
    if (!item.routine) {
        // What led up to a change is logged before it.
        for (auto& [ignored, other] : storms_) {
            if (other.sample.routine && other.sample.subject == item.subject) summarise(other, now);
        }
    }
    append(entry_for(item, wording()));
}

void journal::record(const note& item) {
    admit(storm_key(item.kind, item.subject), item, [&item] { return item.text; });
}

void journal::record_action(const note& item, const std::function<void()>& action) {
    const auto finish = [this](const note* done) {
        const std::scoped_lock lock{mutex_};
        std::erase(actions_, done);
    };
    {
        const std::scoped_lock lock{mutex_};
        actions_.push_back(&item);
    }
    const std::unique_ptr<const note, decltype(finish)> under_way{&item, finish};
    action();
    record(item);
}

// Its words, or nothing if none is under way.
std::string journal::action_on(std::string_view subject) {
    const std::scoped_lock lock{mutex_};
    const auto found = std::ranges::find(actions_, subject, &note::subject);
    return found == actions_.end() ? "" : std::string{(*found)->text};
}

void journal::hear(const event& happened, std::string_view request_id) {
    const std::optional<classification> classified = classify_event(happened);
    if (!classified) return;
    const bool may_be_by_hand =
        classified->state == "pause" || (classified->state == "breaker" && happened.trip == trip::forced);
    const std::string action = may_be_by_hand ? action_on(happened.source) : "";
    const note item{.severity = classified->severity,
                    .kind = seawall::name_of(happened.kind),
                    .subject = happened.source,
                    .alert = classified->alert,
                    .routine = classified->state.empty(),
                    .request_id = request_id,
                    .echo = !action.empty()};
    const std::size_t key = item.routine ? storm_key(item.kind, item.subject, static_cast<std::size_t>(happened.reason))
                                         : storm_key(classified->state, item.subject);
    admit(key, item, [&] {
        if (item.echo) return std::string{action};
        event shown = happened;
        shown.endpoint = public_address(happened.endpoint);
        shown.exception = nullptr;  // its text may hold secrets
        return describe(shown);
    });
}

std::vector<entry> journal::since(std::uint64_t sequence) {
    const instant now = clock_.now();
    const std::scoped_lock lock{mutex_};
    close_due_storms(now);
    return {std::ranges::upper_bound(entries_, sequence, {}, &entry::sequence), entries_.end()};
}

void journal::flush() {
    const instant now = clock_.now();
    const std::scoped_lock lock{mutex_};
    for (auto& [ignored, each] : storms_) summarise(each, now);
}

void journal::close_due_storms(instant now) {
    if (now < next_due_) return;
    next_due_ = never;
    for (auto at = storms_.begin(); at != storms_.end();) {
        storm& each = at->second;
        if (now >= each.began + each.window) {
            const bool goes_on = each.suppressed > 0 && each.sample.routine;
            summarise(each, now);
            if (!goes_on) {
                at = storms_.erase(at);
                continue;
            }
            each.began = now;
            each.window = std::min(each.window * 3, longest_window);
        }
        next_due_ = std::min(next_due_, each.began + each.window);
        ++at;
    }
}

void journal::summarise(storm& which, instant now) {
    if (which.suppressed == 0) return;
    entry summary = which.sample;
    summary.count = std::exchange(which.suppressed, 0);
    if (summary.count > 1) {
        const auto span =
            std::chrono::ceil<std::chrono::seconds>(std::clamp(now - which.began, duration{1}, which.window));
        summary.text += " (and " + std::to_string(summary.count - 1) + " more like it within " +
                        std::to_string(span.count()) + " s)";
    }
    append(std::move(summary));
}

void journal::append(entry added) {
    added.sequence = ++last_sequence_;
    added.time = std::chrono::system_clock::now();
    if (entries_.size() == capacity) entries_.pop_front();
    entries_.push_back(std::move(added));
}

}  // namespace seawall::telemetry
