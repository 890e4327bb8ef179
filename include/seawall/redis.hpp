// Lets a registry use its policy's `store`, so that limits hold across replicas and with sidecars. Link seawall::redis.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include <seawall/registry.hpp>

namespace seawall {

// For `registry_options::store`. With a policy that has no `store`, it does nothing.
// `on_change` hears why Redis has gone away, and an empty text when it is back. It runs on a thread of Seawall's, for
// as long as any of the registry's handles lives, and must not block or throw.
std::shared_ptr<const detail::store_driver> redis_store(std::function<void(const std::string& fault)> on_change = {});

}  // namespace seawall
