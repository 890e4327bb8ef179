// Drives one queue: carries its dispatcher's orders to the store, the couriers and the clock, and reports what they
// did.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "queue/dispatching.hpp"
#include "queue/order_watch.hpp"
#include "queue/store_thread.hpp"

namespace seawall::queue {

// Thread-safe. Callbacks share its ownership, and may come after `stop`: they then touch nothing outside it.
class runtime : public std::enable_shared_from_this<runtime> {
public:
    runtime(store_thread& store, std::string name, const queue_options& options, queue_environment around);

    void start();
    bool stop(duration patience);
    void accept(new_message offered, std::function<void(receipt)> done);
    void set_accepting(bool accepting);
    void reconfigure(const queue_options& options);
    queue_status status();
    order_hint may_wait(bool commutes) const { return order_.hint(commutes, clock_.now()); }
    void note_success() { live_success_ = now().wall; }
    void must_wait(ordering order, std::function<void(std::optional<bool>)> done);

    // On the store's thread, after an operator's change.
    void refresh(message_store& store);
    void revived();
    void dropped(const std::string& id);

    const std::string& name() const { return name_; }
    moment now();

private:
    using guard = std::unique_lock<std::mutex>;
    struct notice {
        event_kind kind;
        std::string id{};
        std::string detail{};
    };

    void pump(guard& lock);
    void hand_to_store(orders& given, instant at);
    void set_alarm(guard& lock, instant at);
    void announce(const notice& what, instant at) const;
    void send(dispatch order);
    void write(settlement what);
    void take(message_store& store, const claim_request& wanted);
    void upkeep(message_store& store);
    void hurry(message_store& store, const std::string& key);
    void poll_order(message_store& store);
    void note_pause();
    void note_fault(const store_fault& fault);
    void note_recovery();

    store_thread& store_;
    const std::string name_;
    queue_environment around_;
    time_source& clock_;
    const bool expires_in_store_;
    std::atomic<timestamp> latest_{};
    std::atomic<timestamp> live_success_{};

    std::mutex mutex_;
    std::condition_variable changed_;
    const std::unique_ptr<dispatching> rules_;
    order_watch order_;
    std::optional<std::string> stored_pause_;
    std::optional<std::string> pause_;  // the operator's, or else the dispatcher's own
    bool pumping_ = false;
    bool wanted_again_ = false;
    bool stopped_;
    bool accepting_;
    int being_added_ = 0;  // messages that were let in, and that the store's thread does not have yet
    std::optional<time_source::alarm_id> alarm_;
    instant alarm_at_ = never;
    instant next_upkeep_{};
    std::vector<settlement> unwritten_;
    std::vector<notice> notices_;
    queue_status seen_;
    std::uint64_t status_asked_ = 0;
    std::uint64_t status_answered_ = 0;
    std::optional<instant> last_fault_;  // set while the store counts as unavailable
    bool told_of_replicas_ = false;      // in this outage
};

}  // namespace seawall::queue
