#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <boost/asio/connect.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/basic_parser.hpp>

#include "net/io.hpp"

namespace seawall::net {

namespace http = boost::beast::http;
using boost::beast::string_view;
using boost::system::error_code;

constexpr std::size_t read_size = std::size_t{16} * 1024;

template <class Message>
class message_parser final : public http::basic_parser<std::is_same_v<Message, request>> {
public:
    explicit message_parser(const size_limits& limits) : max_body_{limits.body}, max_header_{limits.header} {
        this->eager(true);
        this->header_limit(static_cast<std::uint32_t>(limits.header));
        this->body_limit(limits.truncate_body ? std::numeric_limits<std::uint64_t>::max() : limits.body);
    }

    Message message;

private:
    void on_request_impl(http::verb, string_view method, string_view target, int, error_code&) override {
        if constexpr (std::is_same_v<Message, request>) {
            message.method = method;
            message.target = target;
        }
    }
    void on_response_impl(int status, string_view, int, error_code&) override {
        if constexpr (std::is_same_v<Message, response>) message.status = status;
    }
    void on_field_impl(http::field, string_view name, string_view value, error_code& error) override {
        // Beast's own limit applies to what it has yet to parse, not to the whole head.
        header_bytes_ += name.size() + value.size() + 4;
        if (header_bytes_ > max_header_) error = http::error::header_limit;
        message.headers.push_back({std::string{name}, std::string{value}});
    }
    std::size_t on_body_impl(string_view bytes, error_code&) override {
        message.body.append(bytes.data(), std::min(bytes.size(), max_body_ - message.body.size()));
        return bytes.size();
    }
    std::size_t on_chunk_body_impl(std::uint64_t, string_view bytes, error_code& error) override {
        return on_body_impl(bytes, error);
    }
    void on_header_impl(error_code&) override {}
    void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
    void on_chunk_header_impl(std::uint64_t, string_view, error_code&) override {}
    void on_finish_impl(error_code&) override {}

    std::size_t max_body_;
    std::size_t max_header_;
    std::size_t header_bytes_ = 0;
};

connection::connection(tcp::socket socket) : socket_{std::move(socket)}, deadline_{socket_.get_executor()} {}

void connection::expire_after(std::chrono::steady_clock::duration length) {
    deadline_.expires_after(length);
    deadline_.async_wait([weak = weak_from_this()](error_code error) {
        const auto self = weak.lock();
        // A wait that had already finished cannot be cancelled, so look at the time as well.
        if (error || !self || self->deadline_.expiry() > std::chrono::steady_clock::now()) return;
        self->expired_ = true;
        self->close();
    });
}

void connection::never_expire() {
    deadline_.expires_at(std::chrono::steady_clock::time_point::max());
}

void connection::close() {
    error_code ignored;
    socket_.close(ignored);
}

void connection::reset() {
    error_code ignored;
    socket_.set_option(tcp::socket::linger{true, 0}, ignored);
    close();
}

task<> connection::connect(address to) {
    error_code is_a_name;
    const auto ip = asio::ip::make_address(to.host, is_a_name);
    if (is_a_name) {
        tcp::resolver resolver{socket_.get_executor()};
        const auto port = std::to_string(to.port);
        const auto found = co_await resolver.async_resolve(to.host, port, tcp::resolver::flags{}, asio::use_awaitable);
        if (expired_) throw boost::system::system_error{asio::error::timed_out};
        co_await asio::async_connect(socket_, found, asio::use_awaitable);
    } else {
        const tcp::endpoint endpoint{ip, to.port};
        co_await socket_.async_connect(endpoint, asio::use_awaitable);
    }
    socket_.set_option(tcp::no_delay{true});
}

task<> connection::write(std::string_view bytes) {
    co_await asio::async_write(socket_, asio::buffer(bytes), asio::use_awaitable);
}

template <class Parser>
task<> connection::read_into(Parser& parser, std::size_t max_header) {
    reusable_ = false;
    for (;;) {
        error_code error;
        if (!unparsed_.empty()) unparsed_.erase(0, parser.put(asio::buffer(unparsed_), error));
        if (error && error != http::error::need_more) throw boost::system::system_error{error};
        if (parser.is_done()) break;
        // Chunk extensions and trailers have no limit of their own.
        if (unparsed_.size() > max_header) throw boost::system::system_error{http::error::header_limit};

        const auto kept = unparsed_.size();
        unparsed_.resize(kept + read_size);
        const auto space = asio::buffer(unparsed_) + kept;
        const auto received = co_await socket_.async_read_some(space, asio::redirect_error(asio::use_awaitable, error));
        unparsed_.resize(kept + received);
        if (error == asio::error::eof && parser.got_some()) parser.put_eof(error = {});
        if (error) throw boost::system::system_error{error};
        if (parser.is_done()) break;
    }
    reusable_ = parser.keep_alive();
}

task<request> connection::read_request(size_limits limits) {
    message_parser<request> parser{limits};
    co_await read_into(parser, limits.header);
    co_return std::move(parser.message);
}

task<> connection::write_response(response answer, bool to_head_request) {
    if (!reusable_) answer.headers.push_back({"Connection", "close"});
    auto bytes = serialize(answer);
    if (to_head_request) bytes.resize(bytes.size() - answer.body.size());
    co_await write(bytes);
}

task<response> connection::read_response(size_limits limits, bool to_head_request) {
    for (;;) {
        message_parser<response> parser{limits};
        parser.skip(to_head_request);
        co_await read_into(parser, limits.header);
        if (parser.message.status >= 200) co_return std::move(parser.message);
    }
}

task<> connection::drain() {
    std::array<char, 4096> discarded{};
    error_code error;
    while (!error) {
        co_await socket_.async_read_some(asio::buffer(discarded), asio::redirect_error(asio::use_awaitable, error));
    }
}

}  // namespace seawall::net
