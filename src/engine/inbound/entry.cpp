#include "engine/inbound/entry.hpp"

#include <algorithm>
#include <charconv>
#include <exception>

#include "core/wakeup.hpp"
#include "engine/inbound/observed_charge.hpp"
#include "engine/origin.hpp"
#include "policy/bulkhead/compartment.hpp"

namespace seawall::detail {
namespace {

constexpr duration retry_after_overload = std::chrono::seconds{1};

// None if the header makes no sense.
std::optional<instant> deadline_of(const inbound_request& request, instant arrived, duration timeout) {
    instant deadline = timeout == duration::max() ? request.deadline : std::min(request.deadline, arrived + timeout);
    const std::string_view text = request.header ? request.header("Seawall-Timeout-Ms") : std::string_view{};
    if (text.empty()) return deadline;
    std::uint64_t milliseconds = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), milliseconds);
    if (error == std::errc::invalid_argument || end != text.data() + text.size()) return std::nullopt;
    if (error == std::errc{} && std::cmp_less(milliseconds, longest_duration / std::chrono::milliseconds{1}))
        deadline = std::min(deadline, arrived + std::chrono::milliseconds{static_cast<std::int64_t>(milliseconds)});
    return deadline;
}

inbound_entry::bill bill_for(const inbound_request& request, const inbound_limits& limits) {
    inbound_entry::bill owed;
    for (const bool observed : {false, true}) {
        for (const inbound_limit& limit : limits.all) {
            if (limit.observe != observed) continue;
            const std::optional<std::string_view> key = limit.key ? limit.key(request) : std::string_view{};
            if (!key) continue;
            owed.names[owed.count] = limit.name;
            owed.charges[owed.count++] = {limit.shared.get(), *key, request.cost};
        }
        if (!observed) owed.enforced = owed.count;
    }
    return owed;
}

// Each counts as if it alone were switched on.
void charge_observed(const inbound_entry::bill& owed, const inbound_limits& limits, time_source& clock,
                     instant deadline) {
    for (std::size_t i = owed.enforced; i < owed.count; ++i) {
        const inbound_limit& limit = *std::ranges::find(limits.all, owed.names[i], &inbound_limit::name);
        observe_charge(owed.charges[i], {limit.shared, limits.store, limit.options.queue > 0}, clock, deadline);
    }
}

bulkhead::slot try_slot(inbound_state& guard, const bulkhead::request& call, instant now) {
    bulkhead::slot slot = guard.bulkhead.try_acquire(call.owner);
    if (slot) compartment::note_served(slot, call.origin, now);
    return slot;
}

}  // namespace

std::shared_ptr<inbound_entry> inbound_entry::enter(const std::shared_ptr<inbound_state>& guard,
                                                    const inbound_request& request, permit& decided) {
    const instant now = guard->clock.now();
    const auto decide = [&](permit answer) {
        decided = std::move(answer);
        return nullptr;
    };
    facts known{.arrived = std::clamp(request.arrived.value_or(now), now - longest_duration, now)};
    if (request.arrived) known.waited_outside = now - known.arrived;
    const std::optional<instant> deadline =
        deadline_of(request, known.arrived, guard->timeout.load(std::memory_order_relaxed));
    if (!deadline) return decide(refuse(*guard, reason::failed, std::nullopt, now));
    known.call = {.priority = request.priority,
                  .owner = bulkhead::owner{request.key},
                  .deadline = std::max(*deadline, known.arrived),
                  .origin = caller_of({.key = request.key, .caller = request.caller, .credential = request.credential},
                                      guard->secret)};
    known.call.origin.kind = short_hash(guard->secret, request.kind);
    if (auto refused = refuse_at_door(*guard, known, request.stop.stop_requested(), now))
        return decide(std::move(*refused));

    if (std::shared_ptr<const inbound_limits> limits = guard->current_limits()) {
        const bill owed = bill_for(request, *limits);
        const quota answer = limits->store && owed.enforced > 0
                                 ? quota{.wait_until = now}
                                 : quota_request::try_now(owed.to_enforce(), now, *deadline);
        if (answer.wait_until) {
            auto held = std::make_shared<inbound_entry>(guard, known, request.stop);
            held->keep(std::move(limits), owed);
            return held;
        }
        if (!answer)
            return decide(refuse(*guard, reason::rate_limited, answer.retry_after, now, owed.names[answer.charge]));
        charge_observed(owed, *limits, guard->clock, *deadline);
    }
    if (bulkhead::slot slot = try_slot(*guard, known.call, now))
        return decide(admit(guard, known, request.stop, std::move(slot), now));
    return std::make_shared<inbound_entry>(guard, known, request.stop);
}

std::optional<permit> inbound_entry::refuse_at_door(inbound_state& guard, const facts& known, bool left, instant now) {
    const instant deadline = known.call.deadline;
    bool has_time = true;
    if (known.waited_outside) {
        outer_queue::request asked{known.call.origin.kind, *known.waited_outside};
        if (deadline != never) asked.stay = deadline - known.arrived;
        has_time = guard.outside.admits(asked, known.call.priority, left, now);
    }
    if (now >= deadline) return refuse(guard, reason::timeout, std::nullopt, now);
    if (left) return refuse(guard, reason::cancelled, std::nullopt, now);
    if (!has_time) return refuse(guard, reason::overloaded, retry_after_overload, now);
    return std::nullopt;
}

permit inbound_entry::admit(const std::shared_ptr<inbound_state>& guard, const facts& known,
                            const std::stop_token& stop, bulkhead::slot slot, instant now) {
    guard->counts.add(inbound_state::admitted);
    permit made;
    made.guard_ = guard;
    made.slot_ = std::move(slot);
    made.stop_ = stop;
    made.terms_ = {.admitted = true,
                   .clock = &guard->clock,
                   .kind = known.call.origin.kind,
                   .exceptions = std::uncaught_exceptions(),
                   .arrived = known.arrived,
                   .started = now,
                   .deadline = known.call.deadline,
                   .waited_outside = known.waited_outside};
    return made;
}

permit inbound_entry::refuse(inbound_state& guard, reason why, std::optional<duration> retry_after, instant now,
                             std::string_view limit) {
    guard.counts.add(inbound_state::first_refusal + static_cast<std::size_t>(why));
    guard.emit({.kind = event_kind::refused,
                .at = now,
                .reason = why,
                .delay = retry_after.value_or(duration::zero()),
                .detail = limit});
    permit made;
    made.terms_ = {.reason = why, .retry_after = retry_after, .clock = &guard.clock};
    return made;
}

inbound_entry::inbound_entry(std::shared_ptr<inbound_state> guard, const facts& known, std::stop_token stop)
    : guard_{std::move(guard)}, facts_{known}, stop_{std::move(stop)} {}

void inbound_entry::keep(std::shared_ptr<const inbound_limits> limits, const bill& owed) {
    limits_ = std::move(limits);
    bill_ = owed;
    keys_.reserve(owed.count);
    for (charge& each : std::span{bill_.charges}.first(owed.count)) each.key = keys_.emplace_back(each.key);
}

std::optional<permit> inbound_entry::poll(instant now) {
    const bool late = now >= facts_.call.deadline;
    if (late || stop_.stop_requested()) {
        local_.reset();
        remote_.reset();
        ticket_.abandon(now);
        return refuse(*guard_, late ? reason::timeout : reason::cancelled, std::nullopt, now);
    }
    if (limits_) {
        const quota answer = poll_limits(now);
        if (answer.wait_until) {
            ask_again_ = std::min(*answer.wait_until, facts_.call.deadline);
            return std::nullopt;
        }
        local_.reset();
        remote_.reset();
        if (!answer) return refuse(*guard_, reason::rate_limited, answer.retry_after, now, bill_.names[answer.charge]);
        charge_observed(bill_, *limits_, guard_->clock, facts_.call.deadline);
        limits_ = nullptr;
    }
    return poll_bulkhead(now);
}

quota inbound_entry::poll_limits(instant now) {
    waker_source& wakers = *this;
    if (limits_->store) {
        if (!remote_) remote_ = limits_->store->ask(bill_.to_enforce(), now, wakers, facts_.call.deadline);
        return remote_->poll(now);
    }
    if (!local_) local_.emplace(bill_.to_enforce(), now, &wakers, facts_.call.deadline);
    return local_->poll(now);
}

std::optional<permit> inbound_entry::poll_bulkhead(instant now) {
    const bool joins = !ticket_;
    if (joins) {
        if (bulkhead::slot slot = try_slot(*guard_, facts_.call, now))
            return admit(guard_, facts_, stop_, std::move(slot), now);
        // The wait outside has used up its caller's patience too.
        ticket_ = guard_->bulkhead.enqueue(facts_.call, now - facts_.waited_outside.value_or(duration::zero()), wake_);
    }
    admission<bulkhead::slot> answer = ticket_.poll(now);
    if (answer) return admit(guard_, facts_, stop_, std::move(answer.permit), now);
    if (!answer.wait_until) return refuse(*guard_, answer.refusal.reason, answer.refusal.retry_after, now);
    if (joins) guard_->emit({.kind = event_kind::queued, .at = now});
    ask_again_ = std::min(*answer.wait_until, facts_.call.deadline);
    return std::nullopt;
}

permit inbound_entry::wait() {
    const auto sleeper = std::make_shared<wakeup>();
    wake_ = waker_for(sleeper);
    const std::stop_callback on_stop{stop_, wake_};
    for (;;) {
        if (std::optional<permit> decided = poll(guard_->clock.now())) return std::move(*decided);
        guard_->clock.sleep(ask_again_, sleeper);
    }
}

void inbound_entry::hand_over(std::unique_ptr<permit_receiver> receiver) {
    receiver_ = std::move(receiver);
    // Through an alarm, or one request's handler would run inside the release of another's permit.
    wake_ = [weak = weak_from_this()] {
        if (const auto self = weak.lock()) self->guard_->clock.set_alarm(instant{}, [self] { self->look(); });
    };
    if (stop_.stop_possible()) on_stop_.emplace(stop_, wake_);
    look();
}

// Any thread may ask for a look. The first takes them all, so no lock is held around a listener or the receiver.
void inbound_entry::look() {
    if (looks_wanted_++ > 0) return;
    time_source& clock = guard_->clock;
    do {
        if (alarm_) clock.cancel_alarm(*alarm_);
        // It leaves `looks_wanted_` above 0, which turns away all later looks.
        if (std::optional<permit> decided = poll(clock.now()))
            return std::exchange(receiver_, nullptr)->receive(std::move(*decided));
        // While it waits, this alarm is what keeps it alive.
        alarm_ = clock.set_alarm(ask_again_, [self = shared_from_this()] { self->look(); });
    } while (--looks_wanted_ > 0);
}

}  // namespace seawall::detail
