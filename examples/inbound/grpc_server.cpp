// A gRPC server, synchronous or callback. It prints its port. usage: grpc_server [--unguarded] [--callback]
#include <iostream>
#include <set>

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <seawall/grpc_server.hpp>

#include "../order-service/database.hpp"
#include "orders.grpc.pb.h"
#include "orders_guard.hpp"

namespace {

struct shop_state {
    bool unguarded = false;
    seawall::inbound guard = orders_guard();
    seawall::pipeline bank{"bank"};
    database orders{};

    // Nobody hands it the deadline.
    void charge(shop::Receipt& receipt) const {
        (void)bank.try_call([&](seawall::attempt& current) { receipt.set_bank_timeout_ms(current.remaining_ms()); });
    }
};

struct synchronous_orders final : shop::Orders::Service {
    explicit synchronous_orders(shop_state& shared) : state{shared} {}

    grpc::Status Place(grpc::ServerContext* context, const shop::Order* /*order*/, shop::Receipt* receipt) override {
        const auto place = [&] {
            state.charge(*receipt);
            state.orders.query();
            return grpc::Status::OK;
        };
        return state.unguarded ? place() : seawall::serve_grpc(state.guard, *context, {.kind = "Place"}, place);
    }

    shop_state& state;
};

struct callback_orders final : shop::Orders::CallbackService {
    explicit callback_orders(shop_state& shared) : state{shared} {}

    grpc::ServerUnaryReactor* Place(grpc::CallbackServerContext* context, const shop::Order* /*order*/,
                                    shop::Receipt* receipt) override {
        if (state.unguarded) {
            grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
            place(*receipt, [reactor] { reactor->Finish(grpc::Status::OK); });
            return reactor;
        }
        return seawall::serve_grpc(state.guard, *context, {.kind = "Place"}, [this, receipt](const auto& call) {
            place(*receipt, [call] { call->finish(grpc::Status::OK); });
        });
    }

    void place(shop::Receipt& receipt, std::function<void()> then) {
        state.charge(receipt);
        seawall::steady_time().set_alarm(state.orders.begin_query(), std::move(then));
    }

    shop_state& state;
};

}  // namespace

int main(int argc, char** argv) {
    const std::set<std::string_view> flags{argv + 1, argv + argc};
    shop_state state{.unguarded = flags.contains("--unguarded")};
    synchronous_orders synchronous{state};
    callback_orders callback{state};
    int port = 0;
    const auto server =
        grpc::ServerBuilder{}
            .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
            .RegisterService(flags.contains("--callback") ? static_cast<grpc::Service*>(&callback) : &synchronous)
            .BuildAndStart();
    if (!server) return 1;
    std::cout << port << '\n' << std::flush;
    server->Wait();
}
