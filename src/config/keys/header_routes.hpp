// What follows from routes that match a header, which the caller chooses.
#pragma once

#include <string>

#include "config/model/policy.hpp"
#include "config/parse/report.hpp"

namespace seawall::config {

// Equal for two routes that match the same headers. Empty for one that matches none.
std::string header_match_key(const route& of);
// For the route's default name, as " [X-Beta: 1]". It leaves out a value that may be a secret.
std::string header_match_label(const route& of, const std::string& path, const report& found);

// Once each route's `auth` is settled. Refuses a way round a stricter route, and fills in `varies_by`.
void check_header_routes(policy& loaded, report& found);

}  // namespace seawall::config
