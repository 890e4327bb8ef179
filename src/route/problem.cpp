#include "route/problem.hpp"

namespace seawall::route {
namespace {

struct wording {
    unsigned status;
    std::string_view proxy_error;
    std::string_view detail;
};

wording wording_of(ending reason) {
    switch (reason) {
        case ending::rate_limited: return {429, "http_request_denied", "the quota is used up"};
        case ending::breaker_open: return {503, "destination_unavailable", "the dependency's breaker is open"};
        case ending::bulkhead_full: return {503, "connection_limit_reached", "too many calls are in flight"};
        case ending::overloaded: return {503, "connection_limit_reached", "the request was shed under overload"};
        case ending::throttled: return {503, "destination_unavailable", "calls to the dependency are being held back"};
        case ending::no_endpoint: return {503, "destination_unavailable", "no endpoint is available"};
        case ending::queue_full: return {503, "proxy_internal_response", "the queue is full"};
        case ending::queue_unavailable: return {503, "proxy_internal_error", "the queue's store cannot be used"};
        case ending::no_message: return {404, "destination_not_found", "the queue has no such message, or no longer"};
        case ending::key_reused: return {422, "http_request_error", "this Idempotency-Key came with another request"};
        case ending::timeout: return {504, "http_response_timeout", "there was no response in time"};
        case ending::connect_failed: return {502, "destination_unavailable", "no connection could be made"};
        case ending::no_quorum: return {502, "destination_unavailable", "too few endpoints agreed"};
        case ending::injected_fault: return {502, "proxy_internal_response", "the policy injected this fault"};
        case ending::bad_request: return {400, "http_request_error", "the request is malformed"};
        case ending::bad_token: return {401, "http_request_denied", "the token is not valid"};
        case ending::keys_unavailable: return {503, "proxy_internal_error", "tokens cannot be verified"};
        case ending::no_route: return {404, "destination_not_found", "no route matches the request"};
        case ending::destination_refused: return {403, "http_request_denied", "the destination is not allowed"};
        case ending::slow_request: return {408, "http_request_error", "the body stalled, or took too long"};
        case ending::too_large: return {413, "http_request_error", "the body exceeds max_body"};
        default: return {502, "http_protocol_error", "the response was not valid HTTP"};
    }
}

ending ending_of(reason refusal) {
    switch (refusal) {
        case reason::timeout: return ending::timeout;
        case reason::breaker_open: return ending::breaker_open;
        case reason::bulkhead_full: return ending::bulkhead_full;
        case reason::overloaded: return ending::overloaded;
        case reason::throttled:
        case reason::rate_limited: return ending::throttled;
        case reason::no_endpoint: return ending::no_endpoint;
        case reason::no_quorum: return ending::no_quorum;
        case reason::injected_fault: return ending::injected_fault;
        default: return ending::bad_response;
    }
}

}  // namespace

problem problem_for(reason refusal, std::string_view dependency, std::optional<duration> retry_after) {
    problem made{.reason = ending_of(refusal), .dependency = dependency, .retry_after = retry_after};
    if (refusal == reason::rate_limited) made.detail = "the dependency is over its quota, and has asked for a pause";
    return made;
}

unsigned status_of(const problem& what) {
    return what.status != 0 ? what.status : wording_of(what.reason).status;
}

std::string_view detail_of(const problem& what) {
    return what.detail.empty() ? wording_of(what.reason).detail : what.detail;
}

std::string_view proxy_error_of(const problem& what) {
    return what.proxy_error.empty() ? wording_of(what.reason).proxy_error : what.proxy_error;
}

}  // namespace seawall::route
