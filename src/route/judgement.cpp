#include "route/judgement.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include <seawall/classify.hpp>

#include "config/model/route_terms.hpp"
#include "http/retry_after.hpp"
#include "http/text.hpp"

namespace seawall::route {
namespace {

constexpr unsigned grpc_cancelled = 499;

}  // namespace

outcome judge(unsigned status, const http::field_list& fields, const config::route& on,
              const config::dependency& from) {
    if (status < 400) return {};
    const int code = static_cast<int>(status);
    const bool failed = config::is_failure_status(on, from, code);
    const outcome usual = classify_http(code);
    outcome judged{.retry = config::is_retry_status(on, from, code),
                   .sent = std::ranges::count(from.unprocessed, code) == 0,
                   .overloaded = usual.overloaded,
                   .over_quota = usual.over_quota,
                   .status = code};
    if (failed || judged.retry || judged.over_quota) judged.retry_after = http::read_retry_after(fields);
    if (!failed && !judged.retry) return judged;
    judged.verdict = failed ? verdict::failure : verdict::neutral;
    judged.retried = fields.lists(http::known::seawall_no_retry, "?1");
    return judged;
}

bool is_stream(const http::response_head& head) {
    const std::string_view type = head.fields.only(http::known::content_type).value_or("");
    return http::starts_with_ignoring_case(type, "text/event-stream") ||
           http::starts_with_ignoring_case(type, "application/grpc");
}

bool is_grpc(const http::field_list& fields) {
    const std::string_view type = fields.only(http::known::content_type).value_or("");
    return http::starts_with_ignoring_case(type, grpc_type) &&
           (type.size() == grpc_type.size() || type[grpc_type.size()] == '+' || type[grpc_type.size()] == ';');
}

// As google.rpc.Code has it, except that UNIMPLEMENTED is the caller's mistake, like any path that does not exist.
unsigned meaning_of_grpc(const http::field_list& ending) {
    constexpr std::array<unsigned, 17> by_code{
        200, grpc_cancelled, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 404, 500, 503, 500, 401};
    const auto code = http::parse_number(ending.only("grpc-status").value_or(""));
    return code && *code < by_code.size() ? by_code[*code] : 500;
}

outcome judge_grpc(const http::field_list& ending, const config::route& on, const config::dependency& from) {
    const unsigned status = meaning_of_grpc(ending);
    if (status == grpc_cancelled) return {.verdict = verdict::neutral};
    outcome judged = judge(status, ending, on, from);
    judged.status = 0;  // the dependency never sent that number
    if (!judged.retry || !ending.has(grpc_pushback)) return judged;
    // One that is negative, or not a number, means "do not retry".
    const auto delay = http::parse_number(ending.only(grpc_pushback).value_or(""));
    constexpr std::uint64_t longest = longest_duration / std::chrono::milliseconds{1};
    judged.retry = delay.has_value();
    if (delay) judged.retry_after = std::chrono::milliseconds{std::min(*delay, longest)};
    return judged;
}

}  // namespace seawall::route
