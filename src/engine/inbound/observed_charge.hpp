// Charges a limit that only observes. The charge waits for the store, and in the limit's queue, as its request would
// have, so the counts are the real limit's. The request itself goes ahead, and may end first.
#pragma once

#include <memory>

#include <seawall/inbound.hpp>

namespace seawall::detail {

struct observed_limit {
    const std::shared_ptr<rate_limiter>& limiter;
    const std::shared_ptr<quota_store>& store;  // may be null
    bool has_queue;
};

// Never blocks. With no store and no queue, it allocates nothing.
void observe_charge(const charge& owed, const observed_limit& limit, time_source& clock, instant deadline);

}  // namespace seawall::detail
