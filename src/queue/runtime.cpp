#include "queue/runtime.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/notify.hpp"
#include "queue/dispatcher.hpp"
#include "queue/lane_dispatcher.hpp"
#include "queue/tokens.hpp"

namespace seawall::queue {
namespace {

constexpr std::chrono::milliseconds upkeep_period{500};
constexpr std::chrono::milliseconds status_patience{250};
constexpr std::chrono::seconds flush_patience{5};
// A store that refuses some writes takes others, so one success does not show that it is well again.
constexpr std::chrono::seconds calm_after_fault{1};

bounds bounds_of(const queue_options& options) {
    return {options.max_messages, static_cast<std::int64_t>(options.max_bytes)};
}

std::unique_ptr<dispatching> rules_for(const std::string& name, const queue_options& options, bool has_last_resort,
                                       bool by_lane) {
    if (!by_lane) return std::make_unique<dispatcher>(name, options, has_last_resort);
    // Each delivery takes a descriptor, and callers need theirs.
    rlimit files{};
    rlim_t slots = lane_dispatcher::usual_slots;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) slots = std::min(slots, files.rlim_cur / 2);
    return std::make_unique<lane_dispatcher>(name, options, has_last_resort, static_cast<int>(slots));
}

}  // namespace

runtime::runtime(store_thread& store, std::string name, const queue_options& options, queue_environment around)
    : store_{store},
      name_{std::move(name)},
      around_{std::move(around)},
      clock_{around_.clock ? *around_.clock : steady_time()},
      expires_in_store_{!around_.deliver || !around_.last_resort},
      rules_{rules_for(name_, options, !expires_in_store_, around_.by_lane)},
      stopped_{around_.inspect_only},
      accepting_{!around_.inspect_only} {
    if (!around_.deliver) rules_->stop();
}

// The calendar is not let run backwards, which would reorder messages.
moment runtime::now() {
    const instant steady = clock_.now();
    const auto wall = std::chrono::floor<timestamp::duration>(
        &clock_ == &steady_time() ? std::chrono::system_clock::now().time_since_epoch() : steady.time_since_epoch());
    timestamp latest = latest_;
    while (latest < timestamp{wall} && !latest_.compare_exchange_weak(latest, timestamp{wall})) {
    }
    return {steady, std::max(latest, timestamp{wall})};
}

void runtime::start() {
    guard lock{mutex_};
    pump(lock);
}

bool runtime::stop(duration patience) {
    guard lock{mutex_};
    if (stopped_) return true;
    rules_->stop();
    pump(lock);
    const bool finished = changed_.wait_for(lock, patience, [this] { return rules_->in_flight() == 0 && !pumping_; });

    // A courier that owns threads cancels and joins them here, and they still report.
    changed_.wait(lock, [this] { return !pumping_; });
    auto couriers =
        std::make_optional(std::pair{std::exchange(around_.deliver, {}), std::exchange(around_.last_resort, {})});
    lock.unlock();
    couriers.reset();
    lock.lock();

    rules_->abandon();
    pump(lock);
    changed_.wait_for(lock, flush_patience, [this] { return rules_->idle() || !unwritten_.empty(); });
    changed_.wait(lock, [this] { return !pumping_; });
    stopped_ = true;
    const auto alarm = std::exchange(alarm_, std::nullopt);
    lock.unlock();
    if (alarm) clock_.cancel_alarm(*alarm);
    store_.post([name = name_](message_store& store) { fault_of([&] { store.leave(name); }); });
    return finished;
}

void runtime::accept(new_message offered, std::function<void(receipt)> done) {
    // `done` may end the queue's owner before this returns.
    const auto self = shared_from_this();
    if (offered.key.empty()) {
        offered.key = make_idempotency_key();
        offered.fresh_key = true;
    }
    guard lock{mutex_};
    const bounds room = bounds_of(rules_->options());
    const std::uint64_t max_message = rules_->options().max_message;
    lock.unlock();
    const std::size_t size = stored_size(offered);
    if (offered.payload.size() > max_message || size - offered.payload.size() > new_message::max_envelope ||
        std::max(offered.order.key.size(), offered.lane.size()) > ordering::max_key ||
        std::cmp_greater(size, room.bytes)) {
        return done({acceptance::too_large});
    }

    const timestamp wall = now().wall;
    if (offered.not_before) {
        const auto furthest = wall + std::chrono::floor<timestamp::duration>(longest_duration);
        offered.not_before = std::clamp(*offered.not_before, wall, furthest);
    }
    const timestamp due = offered.not_before.value_or(wall);
    addition added{.queue = name_, .id = make_message_id(wall), .content = std::move(offered), .room = room};
    lock.lock();
    if (!accepting_) {
        lock.unlock();
        return done({acceptance::queue_unavailable});
    }
    ++being_added_;
    lock.unlock();
    store_thread::added on_added = [self, done = std::move(done), due, order = added.content.order,
                                    lane = added.content.lane](receipt given, const store_fault& fault) {
        guard held{self->mutex_};
        self->note_fault(fault);
        if (given.result == acceptance::stored) {
            self->rules_->expect_in(lane, due);
            self->order_.added(order);
        }
        self->pump(held);
        held.unlock();
        done(std::move(given));
    };
    store_.add(std::move(added), wall, std::move(on_added));
    lock.lock();
    if (--being_added_ == 0 && !accepting_) changed_.notify_all();
}

void runtime::set_accepting(bool accepting) {
    guard lock{mutex_};
    accepting_ = accepting && !around_.inspect_only;
    changed_.wait(lock, [this] { return accepting_ || being_added_ == 0; });
}

void runtime::must_wait(ordering order, std::function<void(std::optional<bool>)> done) {
    if (guard lock{mutex_}; order_.start()) pump(lock);
    const auto answer = std::make_shared<bool>();
    store_.request(
        [self = shared_from_this(), order = std::move(order), answer](message_store& store) {
            *answer = store.must_wait(self->name_, order);
            if (*answer) self->hurry(store, order.key);
        },
        [answer, done = std::move(done)](const store_fault& fault) {
            done(fault ? std::nullopt : std::optional{*answer});
        });
}

void runtime::hurry(message_store& store, const std::string& key) {
    if (guard lock{mutex_}; !rules_->note_waiter(key, clock_.now())) return;
    // The write can be queued all the same, and a store that is failing is reported by that.
    fault_of([&] { store.hurry(name_, key, now().wall); });
    guard lock{mutex_};
    rules_->expect({});
    pump(lock);
}

void runtime::poll_order(message_store& store) {
    const instant asked_at = clock_.now();
    std::optional<ordered_messages> found;
    fault_of([&] { found = store.ordered(name_); });
    guard lock{mutex_};
    order_.polled(found, store.is_shared(), asked_at);
    pump(lock);
}

void runtime::reconfigure(const queue_options& options) {
    guard lock{mutex_};
    rules_->reconfigure(options, clock_.now());
    pump(lock);
}

queue_status runtime::status() {
    guard lock{mutex_};
    const std::uint64_t wanted = ++status_asked_;
    const bool asked = store_.try_post([self = shared_from_this(), wanted](message_store& store) {
        self->refresh(store);
        const std::scoped_lock held{self->mutex_};
        self->status_answered_ = wanted;
        self->changed_.notify_all();
    });
    if (asked) changed_.wait_for(lock, status_patience, [&] { return status_answered_ >= wanted; });
    if (const store_fault stall = store_.stall()) {
        note_fault(stall);
        pump(lock);
    }
    queue_status current = seen_;
    current.paused = pause_;
    current.credential_refused = pause_ && !stored_pause_;
    current.available = !last_fault_;
    current.lanes = rules_->lanes();
    current.in_flight = rules_->in_flight();
    return current;
}

// One thread pumps at a time, so deliveries start in order, and a courier that finishes at once does not recurse.
void runtime::pump(guard& lock) {
    wanted_again_ = true;
    if (pumping_ || stopped_) return;
    pumping_ = true;
    while (std::exchange(wanted_again_, false)) {
        const moment at = now();
        orders given = rules_->next(at);
        note_pause();
        hand_to_store(given, at.steady);
        set_alarm(lock, std::min({given.ask_again, next_upkeep_, order_.next_poll()}));
        if (given.deliveries.empty() && notices_.empty()) continue;
        const std::vector<notice> news = std::exchange(notices_, {});
        lock.unlock();
        for (const notice& each : news) announce(each, at.steady);
        for (dispatch& each : given.deliveries) send(std::move(each));
        lock.lock();
    }
    pumping_ = false;
    changed_.notify_all();
}

void runtime::hand_to_store(orders& given, instant at) {
    for (settlement& each : given.settlements) write(std::move(each));
    if (at >= next_upkeep_) {
        next_upkeep_ = never;
        for (settlement& each : std::exchange(unwritten_, {})) write(std::move(each));
        store_.post([self = shared_from_this()](message_store& store) { self->upkeep(store); });
    }
    if (at >= order_.next_poll()) {
        order_.polling(at);
        store_.post([self = shared_from_this()](message_store& store) { self->poll_order(store); });
    }
    if (!given.claim) return;
    store_.post([self = shared_from_this(), wanted = std::move(*given.claim)](message_store& store) {
        self->take(store, wanted);
    });
}

// An alarm that rings too early does no harm, so it is only ever brought forward.
void runtime::set_alarm(guard& lock, instant at) {
    if (at >= alarm_at_) return;
    alarm_at_ = at;
    const auto replaced = alarm_;
    lock.unlock();
    if (replaced) clock_.cancel_alarm(*replaced);
    const auto alarm = clock_.set_alarm(at, [self = shared_from_this()] {
        guard held{self->mutex_};
        self->alarm_at_ = never;
        self->pump(held);
    });
    lock.lock();
    alarm_ = alarm;
}

void runtime::announce(const notice& what, instant at) const {
    detail::notify(around_.on_event,
                   {.kind = what.kind, .at = at, .source = name_, .message_id = what.id, .detail = what.detail});
}

void runtime::send(dispatch order) {
    auto done = [self = shared_from_this(), id = order.content->id](delivery how) {
        guard lock{self->mutex_};
        if (self->stopped_) return;
        self->rules_->set_live_success(self->live_success_);
        self->rules_->finished(id, std::move(how), self->now());
        self->pump(lock);
    };
    (order.last_resort ? around_.last_resort : around_.deliver)(std::move(order.content), std::move(done));
}

void runtime::write(settlement what) {
    store_.settle(std::move(what), [self = shared_from_this()](settlement written, const store_fault& fault) {
        guard lock{self->mutex_};
        if (fault) {
            self->note_fault(fault);
            self->unwritten_.push_back(std::move(written));
        } else {
            self->rules_->settled(written);
            if (written.what == settlement::fate::quarantined) {
                self->notices_.push_back({event_kind::message_quarantined, written.id, written.reason});
            }
        }
        self->pump(lock);
    });
}

void runtime::take(message_store& store, const claim_request& wanted) {
    const timestamp wall = now().wall;
    claim taken{.look_again = wall + upkeep_period};
    const store_fault fault = fault_of([&] { taken = store.take(name_, wanted, wall); });
    guard lock{mutex_};
    note_fault(fault);
    rules_->claimed(std::move(taken));
    pump(lock);
}

void runtime::upkeep(message_store& store) {
    const moment at = now();
    guard lock{mutex_};
    const queue_options& options = rules_->options();
    const auto before = [&](duration span) { return at.wall - std::chrono::ceil<timestamp::duration>(span); };
    upkeep_request request{.held = rules_->held(),
                           .purge_before = before(std::min(options.keep_delivered, options.retention)),
                           .delivered_room = bounds_of(options)};
    // With a last resort, an expired message has to be claimed, so that it can be tried there.
    if (expires_in_store_) request.expire_before = before(options.retention);
    lock.unlock();

    upkeep_report report;
    const store_fault fault = fault_of([&] {
        report = store.upkeep(name_, request, at.wall);
        store.probe(name_);
    });

    lock.lock();
    note_fault(fault);
    if (!fault && unwritten_.empty()) note_recovery();
    for (const std::string& id : report.lost) rules_->lose(id);
    for (std::string& id : report.expired) {
        notices_.push_back({event_kind::message_quarantined, std::move(id), std::string{expiry_reason}});
    }
    // Another owner of the name, such as the one that a reload replaced, may have added or released a message.
    rules_->expect({});
    next_upkeep_ = report.more ? at.steady : at.steady + upkeep_period;
    lock.unlock();
    refresh(store);
}

void runtime::refresh(message_store& store) {
    queue_status stored;
    const store_fault fault = fault_of([&] { stored = store.status(name_, now().wall); });
    guard lock{mutex_};
    note_fault(fault);
    if (!fault) {
        if (around_.inspect_only) last_fault_.reset();
        stored_pause_ = stored.paused;
        rules_->set_paused(stored_pause_.has_value());
        note_pause();
        seen_ = std::move(stored);
    }
    pump(lock);
}

void runtime::revived() {
    guard lock{mutex_};
    rules_->revived();
    pump(lock);
}

void runtime::dropped(const std::string& id) {
    guard lock{mutex_};
    rules_->lose(id);
    pump(lock);
}

void runtime::note_pause() {
    std::optional<std::string> why = stored_pause_ ? stored_pause_ : rules_->own_pause();
    if (why.has_value() != pause_.has_value()) {
        notices_.push_back({why ? event_kind::queue_paused : event_kind::queue_resumed, {}, why.value_or("")});
    }
    pause_ = std::move(why);
}

void runtime::note_fault(const store_fault& fault) {
    if (!fault) return;
    // An outage is announced once. But a failover may leave too few replicas, and that does not pass by itself.
    const bool lacks_replicas = fault->find("wait_for_replicas") != std::string::npos;
    if (!last_fault_ || (lacks_replicas && !told_of_replicas_))
        notices_.push_back({event_kind::queue_unavailable, {}, *fault});
    told_of_replicas_ = lacks_replicas || (last_fault_ && told_of_replicas_);
    last_fault_ = clock_.now();
}

void runtime::note_recovery() {
    if (!last_fault_ || clock_.now() - *last_fault_ < calm_after_fault) return;
    last_fault_.reset();
    notices_.push_back({event_kind::queue_available});
}

}  // namespace seawall::queue
