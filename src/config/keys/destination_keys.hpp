// The key `destinations`, and what cannot go with it.
#pragma once

#include <optional>

#include "config/model/policy.hpp"
#include "config/parse/binding.hpp"
#include "config/parse/report.hpp"

namespace seawall::config {

binding destination_keys(std::optional<destination_settings>& into);

// After the routes have been checked, since that gives a queue's route its `to`.
void check_destinations(policy& loaded, report& found);

}  // namespace seawall::config
