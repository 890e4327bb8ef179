// Seawall's own answers: why it refused or failed, as application/problem+json or as a static page.
#pragma once

#include <string_view>

#include <seawall/rate_limiter.hpp>

#include "config/model/policy.hpp"
#include "http/stream.hpp"
#include "route/error_page.hpp"
#include "route/problem.hpp"

namespace seawall::proxy {

using route::ending;
using route::problem;

// Each of these follows `begin_response`. Those that write a body end the response.
void write_whole_body(http::server_stream& caller, std::string_view body);
void write_proxy_status(http::server_stream& caller, const problem& what);
void write_problem(http::server_stream& caller, const problem& what);
void write_problem_page(http::server_stream& caller, const problem& what, const route::error_page& page);
void write_html(http::server_stream& caller, const route::error_page& page);
void write_page(http::server_stream& caller, const config::static_response& page);
void write_quota_fields(http::server_stream& caller, const config::limit& limit, const quota& answer);

}  // namespace seawall::proxy
