// A blocking gRPC call as an attempt: it keeps the deadline, stops when told, and classifies itself.
// Link seawall::grpc.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <stop_token>
#include <utility>

#include <grpcpp/client_context.h>
#include <grpcpp/support/status.h>

#include <seawall/pipeline.hpp>

namespace seawall {

struct grpc_reply {
    grpc::Status status{};
    seawall::outcome outcome{};
    detail::sent_request request{};
};

namespace detail {

// gRPC does not say whether a request left, so every outcome counts as sent.
inline outcome judge_grpc_status(grpc::StatusCode code) {
    switch (code) {
        case grpc::UNAVAILABLE: return plain_failure;
        case grpc::DEADLINE_EXCEEDED: return outcome::timeout();
        case grpc::RESOURCE_EXHAUSTED: return outcome::rate_limited();
        case grpc::CANCELLED: return {.verdict = verdict::neutral};
        case grpc::DATA_LOSS:
        case grpc::INTERNAL:
        case grpc::UNKNOWN: return outcome::permanent_failure();
        default: return {};
    }
}

// A pushback that is negative or not a number means "do not retry".
inline void heed_pushback(const grpc::ClientContext& context, outcome& how) {
    const auto& trailers = context.GetServerTrailingMetadata();
    const auto found = trailers.find("grpc-retry-pushback-ms");
    if (found == trailers.end()) return;
    std::int64_t delay = -1;
    how.retry =
        std::from_chars(found->second.begin(), found->second.end(), delay).ptr == found->second.end() && delay >= 0;
    const std::int64_t longest = longest_duration / std::chrono::milliseconds{1};
    if (how.retry) how.retry_after = std::chrono::milliseconds{std::min(delay, longest)};
}

inline void judge_grpc_reply(const grpc::ClientContext& context, grpc_reply& reply) {
    reply.outcome = judge_grpc_status(reply.status.error_code());
    reply.outcome.status = reply.status.error_code();
    if (reply.outcome.retry) heed_pushback(context, reply.outcome);
}

inline void set_grpc_deadline(grpc::ClientContext& context, const attempt& current) {
    context.set_deadline(std::chrono::system_clock::now() + std::chrono::milliseconds{current.remaining_ms()});
}

}  // namespace detail

// `rpc` takes a fresh grpc::ClientContext&, makes the call with it, and gives its grpc::Status.
template <class Rpc>
grpc_reply call_grpc(attempt& current, Rpc&& rpc) {
    grpc::ClientContext context;
    detail::set_grpc_deadline(context, current);
    const std::stop_callback cancel{current.stop_token(), [&context] { context.TryCancel(); }};
    grpc_reply reply{.request = detail::sent_request{current}};
    reply.status = std::forward<Rpc>(rpc)(context);
    detail::judge_grpc_reply(context, reply);
    return reply;
}

}  // namespace seawall
