// The thread that puts limit questions to Redis, many in one round trip, so that no worker ever waits on it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include <seawall/admission.hpp>

#include "fleet/link_status.hpp"
#include "fleet/membership.hpp"
#include "fleet/quota_script.hpp"
#include "store/redis.hpp"

namespace seawall::fleet {

struct question {
    enum class stage { queued, withdrawn, sent, answered, lost };

    // True if Redis will never see it.
    bool withdraw() {
        stage expected = stage::queued;
        return at.compare_exchange_strong(expected, stage::withdrawn) || expected == stage::lost;
    }

    store::command asked;
    waker wake{};
    std::atomic<stage> at = stage::queued;
    std::vector<standing> standings{};  // once answered
    instant answered_at{};
};

// Thread-safe.
class quota_link {
public:
    // Waits for the first contact. Throws if Redis will not have us, but not if it is merely down.
    // `on_change` hears, on the link's thread, when Redis goes away, and with no fault when it is back.
    quota_link(const store::address& where, membership& service, duration patience,
               const store::redis_options& options = {}, std::function<void(const std::string& fault)> on_change = {});

    // How long a request waits for an answer.
    duration patience() const { return patience_; }

    // Null if Redis is down, or has already kept another question waiting too long.
    std::shared_ptr<question> ask(const bill& asked, waker wake, instant now);

    // `ask` and `owe` for any script that answers with standings. It is written only if Redis is to get it.
    using writer = std::function<store::command(std::string_view service)>;
    std::shared_ptr<question> ask(const writer& write, waker wake, instant now, duration patience);
    void tell(const writer& write);

    // Charges Redis for a request that was admitted without it, unless it is down.
    void owe(const bill& admitted);
    void count_local_decision() { ++local_decisions_; }

    // Bounds the callers who wait for one bucket in this process.
    bool try_join_queue(const std::string& bucket, int most);
    void leave_queue(const std::string& bucket);

    link_status status() const;

    // Wakers run there, and the link cannot be destroyed there.
    bool is_own_thread() const { return thread_.get_id() == std::this_thread::get_id(); }

private:
    using batch = std::vector<std::shared_ptr<question>>;

    void serve(store::redis& server, const std::stop_token& stop);
    void put(store::redis& server, const batch& questions);
    bool push(std::shared_ptr<question> asked);

    membership& service_;  // its id is known whenever the link is up
    const bool in_cluster_;
    const duration patience_;
    const std::function<void(const std::string&)> on_change_;
    std::atomic<instant> silent_since_ = never;
    std::atomic<bool> down_ = false;
    std::atomic<std::uint64_t> local_decisions_ = 0;

    mutable std::mutex mutex_;
    std::condition_variable_any arrived_;
    batch queued_;
    std::string fault_;
    std::unordered_map<std::string, int> waiters_;
    std::jthread thread_;
};

}  // namespace seawall::fleet
