// The metrics that the library and the sidecar have in common.
#pragma once

#include <string>
#include <vector>

#include <seawall/inbound.hpp>
#include <seawall/pipeline.hpp>
#include <seawall/queue.hpp>
#include <seawall/rate_limiter.hpp>

#include "engine/call_meter.hpp"
#include "telemetry/exposition.hpp"
#include "telemetry/output_status.hpp"

namespace seawall::telemetry {

// Leaves each endpoint its public address. A second one on the same server becomes HOST:PORT#2.
void hide_secrets(std::vector<endpoint_status>& endpoints);

void add_pipeline(exposition& out, const labels& dependency, const pipeline_status& status);
// The library's own. The sidecar has these for each route.
void add_latency_and_fallbacks(exposition& out, const labels& dependency, const detail::call_totals& totals);
// The pipelines of a registry's keys, as one dependency.
void add_keys(exposition& out, const labels& dependency, const std::vector<pipeline>& members,
              const detail::call_totals& dropped);
void add_bulkhead(exposition& out, const std::string& prefix, const labels& owner, const bulkhead_status& bulkhead);
void add_inbound(exposition& out, const labels& guard, const inbound_status& status);
void add_limit(exposition& out, const labels& limit, const limiter_status& status);
void add_queue(exposition& out, const labels& queue, const queue_status& status, const queue_options& bounds);
void add_outputs(exposition& out, const std::vector<output_status>& outputs);

}  // namespace seawall::telemetry
