// Takes orders on POST /orders, and asks two other services about each while it saves it. It prints its port.
// usage: order_service POLICY [--unguarded]. With `seawall evil` running, policy.yaml finds both services there.
#include <exception>
#include <iostream>
#include <string>
#include <string_view>

#include <seawall/curl_async.hpp>
#include <seawall/registry.hpp>

#include "database.hpp"
#include "http_server.hpp"

namespace {

class order_service {
public:
    explicit order_service(const seawall::registry& policy)
        : stock_{policy.get("stock"), curl_.loop()}, fraud_{policy.get("fraud"), curl_.loop()} {}

    // Both calls inherit the request's deadline, so neither future is waited for past it.
    void place(httplib::Response& response) {
        auto stock = ask(stock_, "/stock");
        auto fraud = ask(fraud_, "/fraud");
        orders_.query();
        if (const auto in_stock = stock.get(); !in_stock) {
            response.status = in_stock.error().reason == seawall::reason::timeout ? 504 : 502;
            return response.set_content("the stock could not be checked", "text/plain");
        }
        response.set_content(fraud.get() ? "placed" : "placed, and held for review", "text/plain");
    }

private:
    std::future<seawall::result<seawall::curl_reply>> ask(const seawall::async_pipeline& service, const char* path) {
        const auto get = [this, path](seawall::attempt& current, const seawall::completion<seawall::curl_reply>& done) {
            const std::string url = std::string{current.endpoint()} + path;
            curl_.start(current, done, [url](CURL* easy) { curl_easy_setopt(easy, CURLOPT_URL, url.c_str()); });
        };
        // A 200 that makes no sense is a failure too.
        const auto classify = [](const seawall::curl_reply& reply) {
            const bool nonsense = reply.outcome.verdict == seawall::verdict::success && reply.body != R"({"ok":true})";
            return nonsense ? seawall::outcome::permanent_failure() : reply.outcome;
        };
        return service.future<seawall::curl_reply>(seawall::idempotent, get, classify);
    }

    static constexpr std::size_t largest_answer = std::size_t{64} << 10;
    seawall::curl_thread curl_{largest_answer};
    seawall::async_pipeline stock_;
    seawall::async_pipeline fraud_;
    database orders_;
};

}  // namespace

int main(int argc, char** argv) try {
    if (argc < 2) throw std::invalid_argument{"usage: order_service POLICY [--unguarded]"};
    const bool unguarded = argc > 2 && std::string_view{argv[2]} == "--unguarded";
    const seawall::registry policy{argv[1]};
    order_service service{policy};
    const httplib::Server::Handler place = [&](const httplib::Request& /*request*/, httplib::Response& response) {
        service.place(response);
    };

    http_server server{16};
    server.Post("/orders", unguarded ? place : http_server::guarded(policy.inbound("orders"), "POST /orders", place));
    const int port = server.bind_to_loopback();
    if (port < 0) throw std::runtime_error{"there is no port to listen on"};
    std::cout << port << '\n' << std::flush;
    return server.listen_after_bind() ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
