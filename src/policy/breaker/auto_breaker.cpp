#include "policy/breaker/auto_breaker.hpp"

#include <algorithm>

#include "core/notify.hpp"

namespace seawall::detail {
namespace {

// Successes are noted this often at most, so that threads do not fight over a cache line.
constexpr duration noted_every = std::chrono::milliseconds{10};
// Above any pause that ordinary callers sit out.
constexpr duration longest_silence = std::chrono::seconds{15};
constexpr duration quickest_hang = std::chrono::milliseconds{250};
// A kind that succeeded this recently is still being called.
constexpr duration in_use_for = std::chrono::seconds{10};

bool is_silent(const kind_record& kind, instant now) {
    return kind.unanswered >= failure_run::fewest_failures && kind.successes >= failure_run::fewest_failures &&
           now - kind.silent_since.load() >= std::max(longest_silence, 3 * kind.slowest.load());
}

}  // namespace

// Runs `step` under the lock, publishes the result to the lock-free paths, then tells the listener.
template <class Step>
[[gnu::noinline]] void auto_breaker::change(instant now, Step step) {
    std::unique_lock lock{mutex_};
    step();
    whole_down_ = whole_.down();
    has_history_ = whole_.has_history() || open_;
    if (!open_) refusing_until_ = instant::min();
    const std::vector<pending_event> events = std::exchange(pending_, {});
    lock.unlock();
    announce(events, now);
}

void auto_breaker::announce(const std::vector<pending_event>& events, instant now) const {
    for (const pending_event& each : events) {
        event happened = each.happened;
        happened.at = now;
        happened.detail = each.kind;
        notify(on_event_, happened);
    }
}

breaker::subject auto_breaker::identify(std::string_view kind, std::uint32_t caller, instant now) {
    return kind.empty() ? subject{&kinds_.unnamed(), 0, caller} : identify_named(kind, caller, now);
}

[[gnu::noinline]] breaker::subject auto_breaker::identify_named(std::string_view kind, std::uint32_t caller,
                                                                instant now) {
    const std::uint32_t hash = short_hash(secret_, kind);
    kind_record* record = kinds_.find(hash);
    if (!record && kinds_.has_room_for(hash, now)) {
        const std::scoped_lock lock{mutex_};
        record = kinds_.add(hash, kind, now);
    }
    return {record, hash, caller};
}

// Null once the record has passed to another kind.
kind_record* auto_breaker::record_of(const subject& call) {
    return call.record && call.record->key.load(std::memory_order_relaxed) == call.kind ? call.record : nullptr;
}

bool auto_breaker::try_pass(permit& granted, const subject& call, instant now) {
    if (whole_down_.load(std::memory_order_relaxed)) return false;
    if (const kind_record* kind = record_of(call)) {
        if (kind->down.load(std::memory_order_relaxed)) return false;
        if (now - quickest_hang > kind->last_success.load(std::memory_order_relaxed))
            return pass_quiet_kind(granted, call, now);
    }
    granted.held_.automatic = this;
    // One by one: a wide copy of what was just written narrow stalls the processor.
    granted.held_.call.record = call.record;
    granted.held_.call.kind = call.kind;
    granted.held_.call.caller = call.caller;
    return true;
}

// Patient callers would hide a hang until they time out, so the calls that go unanswered are counted.
[[gnu::noinline]] bool auto_breaker::pass_quiet_kind(permit& granted, subject call, instant now) {
    kind_record& kind = *call.record;
    if (is_silent(kind, now)) return false;
    if (kind.unanswered++ == 0) kind.silent_since = now;
    granted = permit{{.automatic = this, .call = call, .awaited = true}};
    return true;
}

admission<breaker::permit> auto_breaker::try_acquire(const subject& call, instant now, bool backlog) {
    admission<permit> answer;
    if (!try_pass(answer.permit, call, now)) change(now, [&] { answer = admit(call, backlog, now); });
    return answer;
}

admission<breaker::permit> auto_breaker::admit(const subject& call, bool backlog, instant now) {
    kind_record* kind = record_of(call);
    if (in_charge_ && kind && !kind->down && is_silent(*kind, now)) {
        // If it was this process that stood still, the answers are about to be read.
        if (kind->suspected_at <= kind->silent_since.load()) kind->suspected_at = now;
        if (now - kind->suspected_at >= quickest_hang) {
            kind->run.go_down_silent(kind->unanswered, now - kind->silent_since.load(), now);
            cut_off(*kind, now);
        }
    }
    const bool last_call_succeeded = kind && kind->run.empty() && kind->successes > 0;
    failure_run* run = whole_.down() && !last_call_succeeded ? &whole_ : kind && kind->down ? &kind->run : nullptr;
    const bool others_work =
        run && last_success_.load() > now - in_use_for && last_success_.load() > run->began() + std::chrono::seconds{1};
    failure_run::answer answer = run ? run->ask(call.caller, backlog && others_work, now) : failure_run::answer::pass;
    // A flood of failing kinds would win every probe, and keep out a new kind that works.
    if (answer == failure_run::answer::refuse && run == &whole_ && kind && kind->run.empty() && now >= next_new_kind_) {
        next_new_kind_ = now + std::chrono::seconds{1};
        answer = failure_run::answer::probe;
    }
    if (answer == failure_run::answer::pass) return {.permit = permit{{.automatic = this, .call = call}}};

    keep_open(*run, now);
    if (answer == failure_run::answer::refuse) return {.refusal = {reason::breaker_open, run->next_probe() - now}};
    // Only the first probe makes an event, or an outage would fill the log.
    if (open_ && !std::exchange(probed_, true)) {
        first_probe_out_ = true;
        pending_.push_back({{.kind = event_kind::breaker_half_opened}});
    }
    return {.permit = permit{{.automatic = this, .call = call, .probe = true}}};
}

void auto_breaker::note_waiting_probe(const subject& call, instant now) {
    change(now, [&] {
        whole_.end_probe();
        if (kind_record* kind = record_of(call)) kind->run.end_probe();
    });
}

std::optional<refusal> auto_breaker::peek(instant now) const {
    if (now >= refusing_until_.load(std::memory_order_relaxed)) return std::nullopt;
    return refusal{reason::breaker_open, failure_run::probe_interval};
}

void auto_breaker::settle(const subject& call, bool probe, bool awaited, const breaker::ending& how, instant now) {
    if (how.result != verdict::success) {
        if (awaited) --call.record->unanswered;
        return settle_unsuccessful(call, probe, how, now);
    }
    window_.add(calls, now);
    kind_record* kind = record_of(call);
    constexpr auto relaxed = std::memory_order_relaxed;
    const bool nothing_new = !awaited && !has_history_.load(relaxed) &&
                             now - noted_every <= (kind ? kind->last_success : last_success_).load(relaxed) &&
                             (!kind || (!kind->has_history.load(relaxed) && how.took <= kind->slowest.load(relaxed)));
    if (nothing_new) return;
    if (call.record) call.record->hear(awaited, now);
    note_success(kind, how.took, now);
}

[[gnu::noinline]] void auto_breaker::note_success(kind_record* kind, duration took, instant now) {
    last_success_.store(now, std::memory_order_relaxed);
    if (kind) kind->note_success(took, now);
    if (has_history_ || (kind && kind->has_history)) change(now, [&] { add_success(kind); });
}

void auto_breaker::add_success(kind_record* kind) {
    // Kinds that went down with the whole come back with it. Any that is still broken will soon show it again.
    if (whole_.down() && (!kind || !kind->run.empty() || kind->successes <= 1)) {
        kinds_.for_each([this](kind_record& each) {
            if (!each.run.empty() && each.run.began() + std::chrono::seconds{1} > whole_.began()) restore(each);
        });
    }
    if (kind) restore(*kind);
    whole_.add_success();
    if (!std::exchange(open_, false)) return;
    pending_.push_back({{.kind = event_kind::breaker_closed, .trip = trip::probe}});
}

void auto_breaker::restore(kind_record& kind) {
    kind.run.add_success();
    kind.down = false;
    kind.has_history = kind.run.has_history();
    if (!std::exchange(kind.announced, false)) return;
    const event restored{.kind = event_kind::kind_restored};
    pending_.push_back({restored, std::string{kind.name()}});
}

[[gnu::noinline]] void auto_breaker::settle_unsuccessful(const subject& call, bool probe, const breaker::ending& how,
                                                         instant now) {
    kind_record* kind = record_of(call);
    const bool answered =
        !how.abandoned && how.why != reason::timeout && (how.took > duration::zero() || how.result == verdict::failure);
    if (kind && answered) kind->hear(false, now);
    // A caller who leaves a call that is usually this slow is only impatient.
    const bool hung = how.abandoned && how.took >= quickest_hang && (!kind || how.took > kind->usual.load());
    const bool failed = how.abandoned ? hung : how.result == verdict::failure;
    // Nor does a call tell anything new if its kind has succeeded since it began.
    const bool counts = failed && (kind ? kind->last_success : last_success_).load() <= now - how.took;
    if (how.result == verdict::failure || counts) {
        window_.add(calls, now);
        window_.add(failures, now);
    }
    if (!counts && !probe) return;
    change(now, [&] {
        kind = record_of(call);
        if (probe) {
            first_probe_out_ = false;
            whole_.end_probe();
            if (kind) kind->run.end_probe();
        }
        if (counts && in_charge_) add_failure(call, kind, how, now);
    });
}

void auto_breaker::add_failure(const subject& call, kind_record* kind, const breaker::ending& how, instant now) {
    if (last_success_.load() <= now - how.took) whole_.add_failure(call, how, now);
    // Kinds that the table has no room for are judged with the whole.
    if (!whole_.down() && (whole_.looks_general() || !kind) && whole_.too_long_for_chance(now)) {
        whole_.go_down(now);
        next_new_kind_ = now + std::chrono::seconds{1};
        if (!open_) open(whole_, {}, now);
    }
    if (whole_.down()) keep_open(whole_, now);
    if (!kind) return;
    if (!kind->run.empty()) kind->kept_until = now + std::chrono::minutes{5};
    kind->run.add_failure(call, how, now);
    kind->has_history = true;
    if (!kind->down && kind->run.too_long_for_chance(now)) {
        kind->run.go_down(now);
        cut_off(*kind, now);
    } else if (kind->down) {
        consider_opening(kind, now);
    }
}

void auto_breaker::cut_off(kind_record& kind, instant now) {
    kind.down = kind.has_history = true;
    consider_opening(&kind, now);
}

// With a kind down, the breaker is shown open if no other kind is in use. Otherwise the event is about that kind alone.
void auto_breaker::consider_opening(kind_record* kind, instant now) {
    if (open_) return keep_open(kind->run, now);
    bool others_work =
        last_success_.load() > kind->run.began() + noted_every && last_success_.load() > now - in_use_for;
    kinds_.for_each([&](const kind_record& each) {
        others_work = others_work || (!each.down && each.last_success.load() > now - in_use_for);
    });
    if (!others_work) return open(kind->run, kind->name(), now);
    if (std::exchange(kind->announced, true)) return;
    event cause = kind->run.evidence();
    cause.kind = event_kind::kind_cut_off;
    pending_.push_back({cause, std::string{kind->name()}});
}

void auto_breaker::open(const failure_run& cause, std::string_view kind, instant now) {
    open_ = true;
    probed_ = first_probe_out_ = false;
    keep_open(cause, now);
    event opened = cause.evidence();
    opened.kind = event_kind::breaker_opened;
    pending_.push_back({opened, std::string{kind}});
}

void auto_breaker::keep_open(const failure_run& cause, instant now) {
    if (!open_) return;
    refusing_until_ = std::max(refusing_until_.load(), now + failure_run::shelf_life);
    next_probe_ = cause.next_probe();
    if (now >= next_probe_) first_probe_out_ = false;
}

std::vector<pending_event> auto_breaker::set_in_charge(bool in_charge, bool closes) {
    const std::scoped_lock lock{mutex_};
    if (std::exchange(in_charge_, in_charge) == in_charge) return {};
    kinds_.for_each([this](kind_record& each) {
        each.run = {};
        restore(each);
    });
    whole_ = {};
    whole_down_ = has_history_ = false;
    refusing_until_ = instant::min();
    window_.clear();
    if (std::exchange(open_, false) && closes)
        pending_.push_back({{.kind = event_kind::breaker_closed, .trip = trip::forced}});
    return std::exchange(pending_, {});
}

breaker_status auto_breaker::status(instant now) {
    const std::scoped_lock lock{mutex_};
    const auto recent = window_.read(now);
    breaker_status status{.calls = recent[calls], .failures = recent[failures]};
    kinds_.for_each([&](const kind_record& each) {
        const bool still_called = now - std::chrono::minutes{1} < each.run.next_probe();
        if (each.down && still_called && !each.name().empty()) status.cut_off.emplace_back(each.name());
    });
    std::ranges::sort(status.cut_off);
    if (!open_) return status;
    // Nothing runs a timer, so with no calls it waits for one to probe with.
    const bool half_open = (first_probe_out_ && now < next_probe_) || now - in_use_for > refusing_until_.load();
    status.state = half_open ? breaker_state::half_open : breaker_state::open;
    if (!half_open) status.next_probe_in = std::max(next_probe_ - now, duration::zero());
    return status;
}

}  // namespace seawall::detail
