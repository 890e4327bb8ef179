// What holds for a route's calls to a dependency, where both have a say. The sidecar and the tools all ask here.
#pragma once

#include <vector>

#include "config/model/policy.hpp"

namespace seawall::config {

// A route's `timeout` replaces the total. If it is longer than the dependency's total, it is the attempt timeout too.
duration total_timeout(const route& on, const dependency& to);
// Never longer than the total.
duration attempt_timeout(const route& on, const dependency& to);

// A route's `retry` replaces the dependency's whole, statuses included.
const retry_options& retry_of(const route& on, const dependency& to);
const std::vector<int>& retry_statuses(const route& on, const dependency& to);

// For a tool: the Host and the other headers that a request needs to match the route.
net::header_list headers_to_reach(const route& on);

// Whether the status is one to retry. The retry's options, and whether a repeat is safe, then decide if it is.
bool is_retry_status(const route& on, const dependency& to, int status);
// Whether the status counts against the dependency.
bool is_failure_status(const route& on, const dependency& to, int status);

}  // namespace seawall::config
