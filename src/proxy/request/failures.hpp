// How an attempt can go wrong: what the guards are told, and what the caller is.
#pragma once

#include <string_view>

#include <seawall/outcome.hpp>

#include "proxy/request/own_answers.hpp"

namespace seawall::proxy {

inline constexpr outcome transport_failure{.verdict = verdict::failure, .retry = true};
inline constexpr outcome timed_out{.verdict = verdict::failure, .retry = true, .timed_out = true};
inline constexpr outcome nobodys_fault{.verdict = verdict::neutral};

constexpr problem bad_response(std::string_view detail, std::string_view proxy_error = {}) {
    return {.reason = ending::bad_response, .detail = detail, .proxy_error = proxy_error};
}
inline constexpr problem closed_early = bad_response("the connection ended before a response", "connection_terminated");
inline constexpr problem broke_off = bad_response("the response broke off", "http_response_incomplete");
inline constexpr problem over_max_response =
    bad_response("the response exceeds max_response", "http_response_body_size");
inline constexpr problem wrong_type = bad_response("the answer's Content-Type is not one in valid.content_type");
inline constexpr problem not_json = bad_response("the answer is not well-formed JSON");
inline constexpr problem still_running = bad_response("an earlier attempt at the request may still be running");
inline constexpr problem ended_without_event =
    bad_response("the stream ended before its first event", "http_response_incomplete");
inline constexpr problem no_first_event{.reason = ending::timeout,
                                        .detail = "the stream sent no event within timeout.first_event"};
inline constexpr problem too_many_streams{.reason = ending::bulkhead_full, .detail = "too many streams are open"};
inline constexpr problem short_of_memory{.reason = ending::overloaded,
                                         .detail = "too many large bodies are being held"};
inline constexpr problem not_http{.reason = ending::bad_response};

}  // namespace seawall::proxy
