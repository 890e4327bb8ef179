#include "net/client.hpp"

#include <stdexcept>

#include <fmt/core.h>

#include "net/io.hpp"

namespace seawall::net {

struct single_exchange {
    address to;
    std::string bytes;
    bool is_head;
    client_options options;
    response answer{};
    std::string failure{};

    task<> run(std::shared_ptr<connection> peer) {
        try {
            peer->expire_after(options.timeout);
            co_await peer->connect(to);
            co_await peer->write(bytes);
            answer = co_await peer->read_response(options.limits, is_head);
        } catch (const boost::system::system_error& error) {
            failure = peer->expired() ? fmt::format("timed out after {} ms", options.timeout.count())
                                      : error.code().message();
        }
        peer->never_expire();
    }
};

response fetch(const address& to, const request& message, const client_options& options) {
    single_exchange exchange{to, serialize(message, to_string(to)), message.method == "HEAD", options};
    asio::io_context context{1};
    spawn(context.get_executor(), exchange.run(std::make_shared<connection>(tcp::socket{context})));
    context.run();
    if (!exchange.failure.empty()) {
        throw std::runtime_error{fmt::format("no answer from {}: {}", to_string(to), exchange.failure)};
    }
    return std::move(exchange.answer);
}

}  // namespace seawall::net
