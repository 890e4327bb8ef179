// Writes the head of a request as a dependency is to see it.
#pragma once

#include <optional>

#include <seawall/execution.hpp>

#include "http/stream.hpp"
#include "sidecar/plan.hpp"
#include "sidecar/request.hpp"

namespace seawall::sidecar {

struct forwarding {
    const request& original;
    const config::dependency& to;
    const config::endpoint& where;
    attempt_id attempt = 1;
    std::optional<duration> time_left{};
    bool drop_credentials = false;
    std::string_view traceparent{};  // instead of the request's own
};

void write_request_head(http::client_stream& out, const forwarding& what);

// Whether the policy sets or removes this field.
bool is_edited(const config::header_edits& edits, std::string_view name);

// For the methods that heed Max-Forwards, its value.
std::optional<std::uint64_t> forwards_left(const http::request_head& head);

}  // namespace seawall::sidecar
