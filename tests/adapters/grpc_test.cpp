#include <absl/status/statusor.h>

#include <atomic>
#include <future>

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/server_callback_handlers.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <gtest/gtest.h>

#include <seawall/grpc_async.hpp>
#include <seawall/grpc_server.hpp>

#include "core/support.hpp"
#include "net/eventually.hpp"

namespace seawall {
namespace {

// Ends every call with `code` and `pushback`. Without a code, it hangs until the client leaves.
struct scripted_service final : grpc::CallbackGenericService {
    struct reactor final : grpc::ServerGenericBidiReactor {
        void OnCancel() override {
            if (hangs) Finish(grpc::Status::CANCELLED);
        }
        void OnDone() override { delete this; }
        bool hangs = false;
        grpc::Slice text{std::string{"100"}};
        grpc::ByteBuffer balance{&text, 1};
    };

    grpc::ServerGenericBidiReactor* CreateReactor(grpc::GenericCallbackServerContext* context) override {
        auto* call = new reactor;
        const bool stalls = stall_next.exchange(false);
        call->hangs = !code || stalls;
        if (!pushback.empty()) context->AddTrailingMetadata("grpc-retry-pushback-ms", pushback);
        if (!call->hangs && code == grpc::OK) {
            call->StartWriteAndFinish(&call->balance, {}, grpc::Status::OK);
        } else if (!call->hangs) {
            call->Finish({*code, "scripted"});
        }
        on_call.request_stop();
        return call;
    }

    std::optional<grpc::StatusCode> code;
    std::string pushback;
    std::atomic<bool> stall_next = false;
    std::stop_source on_call;
};

// One unary method, declared as generated code does it, whose handler forgets to finish.
struct forgetful_service final : grpc::Service {
    forgetful_service() {
        namespace internal = grpc::internal;
        AddMethod(new internal::RpcServiceMethod{"/shop/Place", internal::RpcMethod::NORMAL_RPC, nullptr});
        const auto place = [this](grpc::CallbackServerContext* context, const grpc::ByteBuffer*, grpc::ByteBuffer*) {
            return serve_grpc(guard, *context, {}, [](const std::shared_ptr<grpc_server_call>&) {});
        };
        MarkMethodCallback(0, new internal::CallbackUnaryHandler<grpc::ByteBuffer, grpc::ByteBuffer>{place});
    }

    std::promise<std::string> caller;
    inbound_limit by_caller{"by-caller", {.rate = {9, 1s}}, [this](const inbound_request& request) {
                                caller.set_value(std::string{request.caller});
                                return request.caller;
                            }};
    inbound guard{"shop", {.limits = {by_caller}}};
};

struct grpc_calls : testing::Test {
    grpc_calls() {
        int port = 0;
        server = grpc::ServerBuilder{}
                     .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                     .RegisterCallbackGenericService(&service)
                     .RegisterService(&shop)
                     .BuildAndStart();
        grpc::ChannelArguments arguments;
        arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
        stub.emplace(grpc::CreateCustomChannel("ipv4:127.0.0.1:" + std::to_string(port),
                                               grpc::InsecureChannelCredentials(), arguments));
    }

    grpc::Status ask(grpc::ClientContext& context, const std::string& method = "/bank/Balance") {
        const grpc::Slice text{std::string{"hello"}};
        const grpc::ByteBuffer request{&text, 1};
        grpc::ByteBuffer response;
        const auto done = std::make_shared<std::promise<grpc::Status>>();
        stub->UnaryCall(&context, method, {}, &request, &response,
                        [done](const grpc::Status& status) { done->set_value(status); });
        return done->get_future().get();
    }

    result<grpc_reply> call(const call_options& options = idempotent) {
        return bank.try_call(options, [&](attempt& current) {
            return call_grpc(current, [&](grpc::ClientContext& context) { return ask(context); });
        });
    }

    manual_clock clock;
    pipeline bank{"bank", {.timeout = {.attempt = 1h, .total = 2h}}, {.clock = &clock}};
    scripted_service service;
    forgetful_service shop;
    std::unique_ptr<grpc::Server> server;
    std::optional<grpc::GenericStub> stub;
};

TEST_F(grpc_calls, unavailable_is_retried_after_the_servers_pushback) {
    service.code = grpc::UNAVAILABLE;
    service.pushback = "400";
    EXPECT_EQ(call().error().attempts, 3);
    EXPECT_EQ(clock.now(), instant{800ms});
    EXPECT_EQ(call({}).error().attempts, 1);
}

TEST_F(grpc_calls, a_negative_pushback_forbids_a_retry) {
    service.code = grpc::UNAVAILABLE;
    service.pushback = "-1";
    EXPECT_EQ(call().error().attempts, 1);
}

TEST_F(grpc_calls, not_found_is_an_answer) {
    service.code = grpc::NOT_FOUND;
    EXPECT_EQ(call().value().status.error_code(), grpc::NOT_FOUND);
    EXPECT_EQ(bank.status().breaker.failures, 0);
}

TEST_F(grpc_calls, an_attempt_remembers_its_call) {
    service.code = grpc::NOT_FOUND;
    const auto ended = bank.try_call([&](attempt& current) {
        call_grpc(current, [&](grpc::ClientContext& context) { return ask(context); });
        return outcome::not_sent();
    });
    EXPECT_EQ(ended.error().attempts, 1);
}

TEST_F(grpc_calls, a_bare_status_that_is_not_ok_is_a_failure) {
    EXPECT_FALSE(bank.try_call([] { return grpc::Status::CANCELLED; }));
    EXPECT_FALSE(bank.try_call([] { return absl::StatusOr<int>{absl::UnavailableError("down")}; }));
    EXPECT_EQ(*bank.try_call([] { return absl::StatusOr<int>{7}; }).value(), 7);
}

// The manual clock stands still, so only gRPC's own deadline can end this.
TEST_F(grpc_calls, the_deadline_becomes_the_clients_own) {
    const auto late = call({.timeout = 50ms});
    EXPECT_EQ(late.error().reason, reason::timeout);
    EXPECT_EQ(late.error().returned<grpc_reply>()->status.error_code(), grpc::DEADLINE_EXCEEDED);
}

TEST_F(grpc_calls, a_stop_cancels_the_call) {
    EXPECT_EQ(call({.stop = service.on_call.get_token()}).error().reason, reason::cancelled);
}

TEST_F(grpc_calls, a_served_call_that_is_dropped_is_answered_and_gives_its_place_back) {
    grpc::ClientContext context;
    EXPECT_EQ(ask(context, "/shop/Place").error_code(), grpc::INTERNAL);
    EXPECT_EQ(shop.guard.status().bulkhead.in_flight, 0);
}

TEST_F(grpc_calls, the_caller_of_a_served_call_is_a_bare_address) {
    grpc::ClientContext context;
    ask(context, "/shop/Place");
    EXPECT_EQ(shop.caller.get_future().get(), "127.0.0.1");
    EXPECT_EQ(detail::address_of_grpc_peer("ipv6:[2001:db8::7]:41002"), "2001:db8::7");
    EXPECT_EQ(detail::address_of_grpc_peer("ipv6:%5B2001:db8::7%5D:41002"), "2001:db8::7");
    EXPECT_EQ(detail::address_of_grpc_peer("unix:/run/shop"), "unix");
}

struct grpc_callbacks : grpc_calls {
    using answer = grpc_answer<grpc::ByteBuffer>;

    std::future<result<answer>> begin(const call_options& options = idempotent) {
        const auto balance = [this, text = grpc::Slice{std::string{"hello"}}](attempt& current,
                                                                              completion<answer> done) {
            start_grpc(current, std::move(done),
                       [&](grpc::ClientContext* context, grpc::ByteBuffer* response, auto on_end) {
                           const grpc::ByteBuffer request{&text, 1};
                           stub->UnaryCall(context, "/bank/Balance", {}, &request, response, std::move(on_end));
                       });
        };
        return async_pipeline{bank}.future<answer>(options, balance);
    }

    [[nodiscard]] bool slots_come_back() const {
        return net::eventually([&] { return bank.status().bulkhead.in_flight == 0; });
    }
};

TEST_F(grpc_callbacks, the_answer_holds_the_response) {
    service.code = grpc::OK;
    EXPECT_EQ(begin().get().value().response.Length(), 3);
}

TEST_F(grpc_callbacks, statuses_and_pushback_are_judged_as_for_a_blocking_call) {
    bank = pipeline{"bank"};
    service.code = grpc::UNAVAILABLE;
    service.pushback = "7";
    const auto failed = begin().get();
    EXPECT_EQ(failed.error().attempts, 3);
    EXPECT_EQ(failed.error().retry_after, 7ms);
    EXPECT_EQ(failed.error().returned<answer>()->status.error_message(), "scripted");
    EXPECT_EQ(begin({}).get().error().attempts, 1);
}

// The manual clock stands still, so only gRPC's own deadline can end this.
TEST_F(grpc_callbacks, the_deadline_becomes_the_clients_own) {
    EXPECT_EQ(begin({.timeout = 50ms}).get().error().returned<answer>()->status.error_code(), grpc::DEADLINE_EXCEEDED);
}

TEST_F(grpc_callbacks, a_pipelines_classifier_for_replies_judges_every_answer) {
    const auto not_found = [](const grpc_reply& reply) { return reply.status.error_code() == grpc::NOT_FOUND; };
    bank = pipeline{"bank", {}, {.classifier = fails_if(not_found)}};
    service.code = grpc::NOT_FOUND;
    EXPECT_FALSE(begin({}).get());
}

TEST_F(grpc_callbacks, a_stop_cancels_the_call) {
    EXPECT_EQ(begin({.stop = service.on_call.get_token()}).get().error().reason, reason::cancelled);
    EXPECT_TRUE(slots_come_back());
}

TEST_F(grpc_callbacks, a_hedge_answers_and_the_loser_is_cancelled) {
    bank.reconfigure({.timeout = {.attempt = 1h, .total = 2h}, .hedge = {.after = 1s}});
    service.code = grpc::OK;
    service.stall_next = true;
    auto hedged = begin();
    ASSERT_TRUE(net::eventually([&] { return !service.stall_next; }));
    clock.advance(1s);
    EXPECT_EQ(hedged.get().value().response.Length(), 3);
    EXPECT_TRUE(slots_come_back());
}

}  // namespace
}  // namespace seawall
