#include <boost/asio/io_context.hpp>

#include <seawall/asio.hpp>

boost::asio::awaitable<int> fetch_zero() {
    co_return 0;
}

boost::asio::awaitable<void> serve(int& status) {
    const seawall::pipeline bank{"bank"};
    status = co_await seawall::async_call(bank, seawall::idempotent, fetch_zero);
}

int main() {
    boost::asio::io_context io;
    int status = 1;
    boost::asio::co_spawn(io, serve(status), [](const std::exception_ptr&) {});
    io.run();
    return status;
}
