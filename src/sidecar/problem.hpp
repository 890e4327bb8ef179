// Seawall's own answers: why it refused or failed, as application/problem+json or as a static page.
#pragma once

#include <optional>
#include <string_view>

#include <seawall/outcome.hpp>
#include <seawall/rate_limiter.hpp>

#include "config/policy.hpp"
#include "http/stream.hpp"
#include "sidecar/statistics.hpp"

namespace seawall::sidecar {

// Its texts are literals or checked names, never a caller's, so they go into JSON and headers as they are.
struct problem {
    ending reason = ending::bad_request;
    std::string_view detail{};
    std::string_view proxy_error{};  // an RFC 9209 token, if there is a more exact one than the reason's
    unsigned status = 0;             // likewise
    std::string_view dependency{};
    std::string_view limit{};
    std::string_view challenge{};
    std::string_view queue{};
    std::optional<duration> retry_after{};
};

problem problem_for(reason refusal, std::string_view dependency, std::optional<duration> retry_after);
unsigned status_of(const problem& what);
std::string_view detail_of(const problem& what);

// Each of these follows `begin_response`. Those that write a body end the response.
void write_whole_body(http::server_stream& caller, std::string_view body);
void write_proxy_status(http::server_stream& caller, const problem& what);
void write_problem(http::server_stream& caller, const problem& what);
void write_page(http::server_stream& caller, const config::static_response& page);
void write_quota_fields(http::server_stream& caller, const config::limit& limit, const quota& refusal);

}  // namespace seawall::sidecar
