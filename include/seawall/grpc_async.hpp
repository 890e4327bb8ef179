// A call on gRPC's callback API as an attempt of an async_pipeline. Link seawall::grpc.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include <seawall/async.hpp>
#include <seawall/grpc.hpp>

namespace seawall {

// Attempts may overlap, so each has a response of its own.
template <class Response>
struct grpc_answer : grpc_reply {
    using seawall_judges_as = grpc_reply;  // so that a pipeline's classifier need not name every response

    Response response{};
};

// `rpc` takes (grpc::ClientContext*, Response*, std::function<void(grpc::Status)>), and passes them to the stub.
template <class Response, class Rpc>
void start_grpc(attempt& current, completion<grpc_answer<Response>> done, Rpc&& rpc) {
    struct in_flight {
        grpc::ClientContext context;
        grpc_answer<Response> answer;
    };
    const auto call = std::make_shared<in_flight>();
    detail::set_grpc_deadline(call->context, current);
    call->answer.request = detail::sent_request{current};
    done.on_cancel([call] { call->context.TryCancel(); });
    std::function<void(grpc::Status)> on_end = [call, done = std::move(done)](grpc::Status status) {
        call->answer.status = std::move(status);
        detail::judge_grpc_reply(call->context, call->answer);
        done(std::move(call->answer));
    };
    std::forward<Rpc>(rpc)(&call->context, &call->answer.response, std::move(on_end));
}

}  // namespace seawall
