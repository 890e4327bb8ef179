// Queues that many machines share, in Redis Streams.
#pragma once

#include <memory>

#include "queue/message_store.hpp"
#include "store/address.hpp"

namespace seawall::queue {

// Throws store_error if the server is misconfigured. One that is merely down is tried again on each use.
std::unique_ptr<message_store> open_redis_store(const store::address& where, const redis_store_options& options);

}  // namespace seawall::queue
