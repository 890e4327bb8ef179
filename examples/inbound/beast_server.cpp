// A server on one event loop. It prints its port. usage: beast_server [--unguarded] [--busy-loop]
// Its handler waits for a database. With --busy-loop it occupies the loop itself, as one that computes would.
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <iostream>
#include <memory>
#include <set>
#include <thread>

#include <boost/asio/dispatch.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>

#include "../order-service/database.hpp"
#include "orders_guard.hpp"

namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

struct service {
    bool unguarded = false;
    bool busy_loop = false;
    seawall::inbound guard = orders_guard();
    database orders{};
};

// While the loop is busy, requests wait in the kernel, which alone knows since when.
seawall::instant last_data_arrived(tcp::socket& socket) {
    tcp_info info{};
    socklen_t size = sizeof info;
    getsockopt(socket.native_handle(), IPPROTO_TCP, TCP_INFO, &info, &size);
    return std::chrono::steady_clock::now() - std::chrono::milliseconds{info.tcpi_last_data_recv};
}

bool has_hung_up(tcp::socket& socket) {
    char next = 0;
    const ssize_t got = recv(socket.native_handle(), &next, 1, MSG_PEEK | MSG_DONTWAIT);
    return got == 0 || (got < 0 && errno == ECONNRESET);
}

class session : public std::enable_shared_from_this<session> {
public:
    session(service& shared, tcp::socket socket, std::string caller)
        : service_{shared}, socket_{std::move(socket)}, caller_{std::move(caller)} {}

    void read() {
        request_ = {};
        http::async_read(socket_, buffer_, request_, [self = shared_from_this()](error_code error, std::size_t) {
            if (!error) self->service_.unguarded ? self->handle() : self->admit();
        });
    }

private:
    void admit() {
        // Most callers name no deadline. The guard learns how long they stay from those who hang up.
        notice_hang_up();
        socket_.async_wait(tcp::socket::wait_read, [self = shared_from_this()](error_code error) {
            if (!error) self->notice_hang_up();
        });
        const seawall::inbound_request asked{
            .kind = "POST /orders",
            .caller = caller_,
            .arrived = last_data_arrived(socket_),
            .stop = hang_up_.get_token(),
            .header = [this](std::string_view name) -> std::string_view { return request_[name]; },
        };
        // A request that is held is decided on another thread.
        service_.guard.async_admit(
            asked, [self = shared_from_this(), loop = socket_.get_executor()](seawall::permit decided) mutable {
                asio::dispatch(loop, [self = std::move(self), decided = std::move(decided)]() mutable {
                    self->permit_ = std::move(decided);
                    self->permit_ ? self->handle() : self->refuse();
                });
            });
    }

    void notice_hang_up() {
        if (!has_hung_up(socket_)) return;
        hang_up_.request_stop();
        permit_.mark_caller_left();
    }

    void handle() {
        if (service_.busy_loop) {
            std::this_thread::sleep_for(std::chrono::milliseconds{25});
            notice_hang_up();
            return respond({http::status::ok, 11, "placed"});
        }
        query_.expires_at(service_.orders.begin_query());
        query_.async_wait([self = shared_from_this()](error_code) { self->respond({http::status::ok, 11, "placed"}); });
    }

    void refuse() {
        http::response<http::string_body> refusal{http::int_to_status(permit_.http_status()), 11, permit_.message()};
        if (permit_.retry_after()) refusal.set(http::field::retry_after, permit_.retry_after_header());
        respond(std::move(refusal));
    }

    void respond(http::response<http::string_body> response) {
        // Before the write, since a caller who reads slowly is no sign of load.
        permit_.release();
        error_code ignored;
        (void)socket_.cancel(ignored);
        response_ = std::move(response);
        response_.keep_alive(request_.keep_alive());
        response_.prepare_payload();
        http::async_write(socket_, response_, [self = shared_from_this()](error_code error, std::size_t) {
            if (!error && self->response_.keep_alive()) self->read();
        });
    }

    service& service_;
    tcp::socket socket_;
    std::string caller_;
    asio::steady_timer query_{socket_.get_executor()};
    boost::beast::flat_buffer buffer_;
    http::request<http::string_body> request_;
    http::response<http::string_body> response_;
    std::stop_source hang_up_;
    seawall::permit permit_;
};

void accept_next(service& shared, tcp::acceptor& acceptor) {
    acceptor.async_accept([&](error_code error, tcp::socket socket) {
        const tcp::endpoint peer = socket.remote_endpoint(error);
        if (!error) std::make_shared<session>(shared, std::move(socket), peer.address().to_string())->read();
        accept_next(shared, acceptor);
    });
}

}  // namespace

int main(int argc, char** argv) {
    const std::set<std::string_view> flags{argv + 1, argv + argc};
    service shared{.unguarded = flags.contains("--unguarded"), .busy_loop = flags.contains("--busy-loop")};
    asio::io_context loop{1};
    tcp::acceptor acceptor{loop, {asio::ip::address_v4::loopback(), 0}};
    std::cout << acceptor.local_endpoint().port() << '\n' << std::flush;
    accept_next(shared, acceptor);
    loop.run();
}
