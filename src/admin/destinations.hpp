// What the admin port says of a dependency with `destinations`.
#pragma once

#include <optional>
#include <string>

#include <boost/json/value.hpp>

#include "admin/concerns.hpp"
#include "proxy/plan/destinations_status.hpp"
#include "telemetry/exposition.hpp"

namespace seawall::admin {

boost::json::value destinations_json(const std::optional<proxy::destinations_status>& hosts);
void add_destination_metrics(telemetry::exposition& out, const std::string& labels,
                             const proxy::destinations_status& hosts);
std::optional<concern> about_destinations(const std::string& name, const proxy::destinations_status& hosts,
                                          const windows& seen);

}  // namespace seawall::admin
