// An inbound guard around the methods of a gRPC service, synchronous or callback. Link seawall::grpc.
#pragma once

#include <algorithm>
#include <atomic>
#include <cctype>
#include <chrono>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include <seawall/grpc.hpp>
#include <seawall/inbound.hpp>

namespace seawall {
namespace detail {

// The bare address in "ipv4:10.0.0.7:41002", "ipv6:[::1]:41002" or "ipv6:%5B::1%5D:41002", which a limit by `ip` and
// `trusted_proxies` can read. The port would make each connection another caller.
inline std::string_view address_of_grpc_peer(std::string_view peer) {
    peer = peer.substr(0, peer.rfind(':'));
    if (peer.starts_with("ipv4:")) return peer.substr(5);
    if (peer.starts_with("ipv6:[")) return peer.substr(6, peer.size() - 7);
    if (peer.starts_with("ipv6:%5B")) return peer.substr(8, peer.size() - 11);
    return peer;
}

// Fills in what the context knows. `peer` keeps the text of `caller`.
inline void describe_grpc_request(inbound_request& request, const grpc::ServerContextBase& context, std::string& peer,
                                  const time_source& clock) {
    if (const auto now = std::chrono::system_clock::now(); context.deadline() < now + longest_duration)
        request.deadline = std::min(request.deadline, clock.now() + (context.deadline() - now));
    if (request.caller.empty()) {
        peer = context.peer();
        request.caller = address_of_grpc_peer(peer);
    }
    if (request.header) return;
    request.header = [&context](std::string_view name) -> std::string_view {
        const auto lower = [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); };
        for (const auto& [key, value] : context.client_metadata()) {
            if (std::ranges::equal(std::string_view{key.data(), key.size()}, name, {}, {}, lower))
                return {value.data(), value.size()};
        }
        return {};
    };
}

inline grpc::StatusCode grpc_code_of(reason why) {
    switch (why) {
        case reason::failed: return grpc::INVALID_ARGUMENT;
        case reason::rate_limited: return grpc::RESOURCE_EXHAUSTED;
        case reason::timeout: return grpc::DEADLINE_EXCEEDED;
        case reason::cancelled: return grpc::CANCELLED;
        default: return grpc::UNAVAILABLE;
    }
}

// A pushback of -1 means "do not retry".
template <class Permit>
grpc::Status grpc_refusal(const Permit& refused, grpc::ServerContextBase& context) {
    const std::optional<duration> wait = refused.retry_after();
    context.AddTrailingMetadata(
        "grpc-retry-pushback-ms",
        std::to_string(wait ? std::chrono::ceil<std::chrono::milliseconds>(*wait).count() : -1));
    return {grpc_code_of(refused.reason()), std::string{refused.message()}};
}

inline bool is_grpc_failure(const grpc::Status& status) {
    return judge_grpc_status(status.error_code()).verdict != verdict::success;
}

}  // namespace detail

// For a method of a synchronous service. `handler` takes nothing and gives its grpc::Status. It runs once if the
// request is admitted, and its pipeline calls inherit the deadline.
template <class Handler>
grpc::Status serve_grpc(const inbound& guard, grpc::ServerContext& context, inbound_request request,
                        Handler&& handler) {
    std::string peer;
    detail::describe_grpc_request(request, context, peer, guard.clock());
    blocking_permit admitted = guard.admit(request);
    if (!admitted) return detail::grpc_refusal(admitted, context);
    // A synchronous service hears of a cancellation only by asking.
    grpc::Status status = context.IsCancelled() ? grpc::Status::CANCELLED : std::forward<Handler>(handler)();
    if (context.IsCancelled()) admitted.mark_caller_left();
    if (detail::is_grpc_failure(status)) admitted.mark_failed();
    return status;
}

// An admitted unary call of a callback service. Thread-safe.
class grpc_server_call final : private grpc::ServerUnaryReactor {
public:
    [[nodiscard]] instant deadline() const { return permit_.deadline(); }
    // Stops when the client cancels or its deadline passes. The call must still be finished.
    [[nodiscard]] std::stop_token stop_token() const { return stop_.get_token(); }

    // Gives the place back and answers. The first counts.
    void finish(const grpc::Status& status) {
        if (finished_.exchange(true)) return;
        if (detail::is_grpc_failure(status)) permit_.mark_failed();
        permit_.release();
        Finish(status);
    }

private:
    template <class Handler>
    friend grpc::ServerUnaryReactor* serve_grpc(const inbound& guard, grpc::CallbackServerContext& context,
                                                inbound_request request, Handler handler);

    void OnCancel() override { stop_.request_stop(); }
    void OnDone() override { self_.reset(); }

    std::shared_ptr<grpc_server_call> self_;
    std::stop_source stop_;
    permit permit_;
    std::atomic<bool> finished_{false};
};

// For a unary method of a callback service, which returns what this gives. It never blocks, and replaces the request's
// `stop`. `handler` takes a std::shared_ptr<grpc_server_call>, and must see to its `finish`. It runs once if the
// request is admitted, on another thread if that was held, and the pipeline calls that it starts inherit the deadline.
template <class Handler>
grpc::ServerUnaryReactor* serve_grpc(const inbound& guard, grpc::CallbackServerContext& context,
                                     inbound_request request, Handler handler) {
    const auto call = std::make_shared<grpc_server_call>();
    std::string peer;
    detail::describe_grpc_request(request, context, peer, guard.clock());
    request.stop = call->stop_token();
    guard.async_admit(request, [call, &context, handler = std::move(handler)](permit decided) mutable {
        if (!decided) return call->finish(detail::grpc_refusal(decided, context));
        call->permit_ = std::move(decided);
        // A call that nobody can finish any more would keep its place for good, and the server from shutting down.
        const auto on_drop = [call](grpc_server_call* /*dropped*/) {
            call->finish({grpc::INTERNAL, "the handler dropped the call without finishing it"});
        };
        const std::shared_ptr<grpc_server_call> lent{call.get(), on_drop};
        try {
            call->permit_.run([&] { handler(lent); });
        } catch (...) {
            call->finish({grpc::UNKNOWN, "the handler threw an exception"});
        }
    });
    // gRPC calls no reaction before it has been given the reactor.
    call->self_ = call;
    return call.get();
}

}  // namespace seawall
