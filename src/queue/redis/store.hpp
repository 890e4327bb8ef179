// Queues that many machines share, in Redis Streams.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "queue/message_store.hpp"
#include "redis_url/address.hpp"

namespace seawall::queue {

// Throws store_error if the server is misconfigured. One that is merely down is tried again on each use.
// `service` replaces the option of that name. It is asked on each use, and may throw store::unavailable.
std::unique_ptr<message_store> open_redis_store(const store::address& where, const redis_store_options& options,
                                                std::function<std::string()> service = {});

}  // namespace seawall::queue
