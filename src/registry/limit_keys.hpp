// From a limit's `key`, `when` and `unless` to the bucket of a request. The keys are the sidecar's, byte for byte,
// since a store shares buckets between the two.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <seawall/inbound.hpp>

#include "config/model/policy.hpp"

namespace seawall::detail {

// `place` is the limit's position among those of its guard.
decltype(inbound_limit::key) key_reader(const config::limit& limit, std::vector<config::network> trusted_proxies,
                                        std::size_t place);

// The key for a value that is already out of its request. It may point into `storage`.
std::string_view key_for(const config::request_key& which, std::string_view value, std::string& storage);

}  // namespace seawall::detail
