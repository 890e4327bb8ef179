// Everything that the calls of one pipeline share.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include <seawall/pipeline.hpp>

#include "core/siphash.hpp"
#include "core/striped_counts.hpp"
#include "engine/call_meter.hpp"
#include "policy/balancer.hpp"
#include "policy/latency_tracker.hpp"
#include "policy/pacer.hpp"
#include "policy/throttle.hpp"

namespace seawall::detail {

struct pipeline_state {
    enum column : std::size_t {
        holds,  // the blocking calls that have not returned
        calls,
        attempts,
        delivered,
        first_failure,
        first_event = first_failure + reason_count,
        columns = first_event + event_kind_count,
    };

    pipeline_state(std::string given_name, const pipeline_options& initial, environment around);

    void reconfigure(const pipeline_options& fresh);
    std::shared_ptr<const pipeline_options> current_options();

    [[nodiscard]] duration total_timeout_for(const call_options& call) const {
        return std::min({call.total_timeout.value_or(total_timeout.load(std::memory_order_relaxed)),
                         call.timeout.value_or(longest_duration), longest_duration});
    }

    void emit(event happened);
    void note_refusal(int attempt, const refusal& why, instant now);
    void note_failure(event failed);
    [[nodiscard]] counters read_counters() const;
    random_source draw() { return random_source{random_source{seed.fetch_add(1)}.next()}; }
    duration adapted_timeout(const timeout_options& timeout);
    void cool_down(duration asked, instant now);
    [[nodiscard]] bool is_cooling_down(instant now) const { return now < cool_down_end.load() && cools_down; }

    // Approximate, so that threads do not fight over it on every call.
    void note_success(instant now) {
        if (now - std::chrono::milliseconds{10} > last_success.load(std::memory_order_relaxed)) last_success = now;
    }

    void start_meter();
    // Both are null until the pipeline is watched.
    [[nodiscard]] call_meter* meter() const { return meter_.load(std::memory_order_acquire); }
    [[nodiscard]] std::shared_ptr<call_meter> shared_meter() const { return meter() ? owned_meter_ : nullptr; }
    void note_latency(duration took) const {
        if (call_meter* watching = meter()) watching->note_call(took);
    }

    const std::string name;
    time_source& clock;
    const listener on_event;
    const seawall::tracer tracer;
    const std::unique_ptr<const seawall::classifier> classifier;  // null if it has none
    std::atomic<std::uint64_t> seed;
    const hash_key secret;  // callers must not be able to aim at each other's hashes

    // All that a plain call needs of the options, so that it reads them without a lock.
    std::atomic<duration> attempt_timeout{};
    std::atomic<duration> total_timeout{};
    std::atomic<bool> plain{true};  // no hedge, quorum, throttle, adaptive timeout, cool-down or faults
    std::atomic<bool> injecting{false};
    std::atomic<bool> cools_down{false};
    std::atomic<instant> cool_down_end{instant::min()};
    std::atomic<instant> last_success{instant::min()};

    seawall::breaker breaker;
    seawall::bulkhead bulkhead;
    retry_budget budget;
    detail::pacer pacer;
    detail::throttle throttle;
    detail::balancer balancer;
    latency_tracker latencies;
    striped_counts<columns> counts;

private:
    std::atomic<call_meter*> meter_{nullptr};
    std::shared_ptr<call_meter> owned_meter_;  // set once, before `meter_`
    std::mutex reconfiguring_;
    std::mutex options_mutex_;
    std::shared_ptr<const pipeline_options> options_;
};

// What an attempt has been granted on its way in.
struct permits {
    breaker::permit permit{};
    bulkhead::slot slot{};
    balancer::choice endpoint{};
};

// An attempt's places in queues. It holds at most one at a time.
struct queueing {
    pacer::place pace{};
    bulkhead::ticket ticket{};
    breaker::permit probe{};  // an automatic breaker's, which would not give another so soon
    instant ask_again = never;
    bool told_paced = false;
    // The pacer may send it back to the bulkhead's queue, where all its visits share one `wait`.
    duration waited{};
    instant waiting_since{};
};

}  // namespace seawall::detail
