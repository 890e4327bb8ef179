// Who a call comes from, as the hashes by which an adaptive bulkhead shares a dependency.
#pragma once

#include <seawall/bulkhead.hpp>

#include "core/siphash.hpp"

namespace seawall::detail {

inline bool names_its_caller(const call_options& call) {
    return !call.key.empty() || !call.caller.empty() || !call.credential.empty();
}

inline bulkhead::origin caller_of(const call_options& call, const hash_key& secret) {
    if (!call.key.empty()) return {.caller = short_hash(secret, call.key)};
    return {.caller = short_hash(secret, call.caller), .credential = short_hash(secret, call.credential)};
}

}  // namespace seawall::detail
