// The judgements in /api/status: health, concerns, recent traffic and availability.
#pragma once

#include <boost/json/object.hpp>

#include "admin/history.hpp"
#include "admin/snapshot.hpp"

namespace seawall::admin {

// `status` is what status_json made of the same snapshot.
void add_overview(boost::json::object& status, const snapshot& taken, const history& past, instant now);

}  // namespace seawall::admin
