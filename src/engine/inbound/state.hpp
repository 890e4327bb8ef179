// Everything that the requests of one inbound guard share.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <seawall/inbound.hpp>

#include "core/siphash.hpp"
#include "core/striped_counts.hpp"
#include "policy/outer_queue.hpp"

namespace seawall::detail {

// Never changed: a reload makes another. Each limit has its limiter in `shared`.
struct inbound_limits {
    std::vector<inbound_limit> all{};
    std::vector<bool> owned{};  // whether the guard made that limiter
    std::shared_ptr<quota_store> store{};
};

struct inbound_state {
    enum column : std::size_t { admitted, late, first_refusal, columns = first_refusal + reason_count };

    inbound_state(std::string given_name, const inbound_options& initial, environment around);

    void reconfigure(const inbound_options& fresh);
    // Null if there are none.
    std::shared_ptr<const inbound_limits> current_limits();
    void emit(event happened) const;

    const std::string name;
    time_source& clock;
    const listener on_event;
    const hash_key secret;

    std::atomic<duration> timeout{duration::max()};
    seawall::bulkhead bulkhead;
    outer_queue outside;
    striped_counts<columns> counts;

private:
    std::mutex reconfiguring_;
    std::mutex limits_mutex_;
    std::atomic<bool> has_limits_{false};
    std::shared_ptr<const inbound_limits> limits_;
};

}  // namespace seawall::detail
