// W3C Trace Context: which trace a span belongs to, and the `traceparent` header that says so.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace seawall::telemetry {

struct trace_context {
    // Nothing if the header is malformed, in which case a new trace begins.
    static std::optional<trace_context> parse(std::string_view traceparent);
    // A new trace, with no span yet.
    static trace_context begin(double sampled_share);

    // A new span of the same trace.
    trace_context child() const;

    std::string traceparent() const;
    std::string trace_id() const;

    std::uint64_t trace_high = 0;
    std::uint64_t trace_low = 0;
    std::uint64_t span = 0;
    bool sampled = false;
};

// Sixteen digits, in lower case.
std::string hex_id(std::uint64_t id);

}  // namespace seawall::telemetry
