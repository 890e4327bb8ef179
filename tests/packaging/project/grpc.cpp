#include <seawall/grpc.hpp>

int main() {
    const auto rpc = [](grpc::ClientContext&) { return grpc::Status::OK; };
    const auto perform = [&](seawall::attempt& attempt) { return seawall::call_grpc(attempt, rpc); };
    return seawall::pipeline{"bank"}.call(perform).status.error_code();
}
