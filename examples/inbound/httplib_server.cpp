// A server with a small pool of threads. It prints its port. usage: httplib_server [--unguarded]
#include <iostream>
#include <string_view>

#include "../order-service/database.hpp"
#include "../order-service/http_server.hpp"
#include "orders_guard.hpp"

int main(int argc, char** argv) {
    const bool unguarded = argc > 1 && std::string_view{argv[1]} == "--unguarded";
    database orders;
    const httplib::Server::Handler place = [&](const httplib::Request& /*request*/, httplib::Response& response) {
        orders.query();
        response.set_content("placed", "text/plain");
    };

    http_server server{8};
    server.Post("/orders", unguarded ? place : http_server::guarded(orders_guard(), "POST /orders", place));
    const int port = server.bind_to_loopback();
    if (port < 0) return 1;
    std::cout << port << '\n' << std::flush;
    return server.listen_after_bind() ? 0 : 1;
}
