// What a policy shows of which service it belongs to, so that no service takes another's messages or quota.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/model/policy.hpp"
#include "fleet/membership.hpp"
#include "fleet/service_profile.hpp"
#include "redis_url/address.hpp"

namespace seawall::fleet {

store::address store_address(const config::store_settings& settings);

// The connection must not give up on an answer that requests are still willing to wait for.
store::redis_options outlasting(duration patience);

// Null without a `store`. Throws std::runtime_error if the store rejects us, but not if it is merely down.
std::unique_ptr<membership> join_service(const config::policy& policy);

// The key that would make a running process part of another store or service, if one has changed.
std::optional<std::string> moved_service(const config::policy& old, const config::policy& next);

// Empty if the file does not give one.
std::string written_service_name(const config::policy& policy);

service_profile profile_of(const config::policy& policy);

// Policies in one folder have the same `state_dir` by default, so each queue there has a note of whose it is.
std::string owner_note(const config::policy& policy, const config::queue_settings& queue);

// The file of the other service that the note names, or empty if the queue is this policy's.
std::string other_owner(const config::policy& policy, std::string_view queue, const std::string& note);

}  // namespace seawall::fleet
