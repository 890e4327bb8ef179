#include "drivers/driver.hpp"

#include <sys/socket.h>

#include <future>
#include <mutex>

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/asio/write.hpp>
#include <gtest/gtest.h>

#include <seawall/asio.hpp>
#include <seawall/curl_async.hpp>
#include <seawall/registry.hpp>
#include <seawall/thread_pool.hpp>

#include "config/keys/load.hpp"
#include "proxy/server/server.hpp"
#include "proxy/wire.hpp"

namespace seawall::drivers {
namespace {

namespace asio = boost::asio;

std::string request_for(method verb) {
    return verb == method::get ? proxy::get() : proxy::with_body("POST", "pay");
}

template <class Reply>
std::string last_word(const result<Reply>& ended) {
    if (!ended && ended.error().reason != reason::failed) return std::string{name_of(ended.error().reason)};
    const Reply* last = ended ? &*ended : ended.error().template returned<Reply>();
    return last && last->status != 0 ? std::to_string(last->status) + ' ' + last->body : "failed";
}

class library_driver : public driver {
public:
    explicit library_driver(const std::filesystem::path& policy) : dependencies_{policy} {}

    pipeline guards() final { return dependencies_.get("bank"); }
    void reload() final { dependencies_.reload(); }

protected:
    static call_options describe(method verb, std::stop_token leave) {
        return {.idempotent = verb == method::get, .stop = std::move(leave)};
    }

private:
    registry dependencies_;
};

void set_request(CURL* easy, method verb, const attempt& current) {
    curl_easy_setopt(easy, CURLOPT_URL, std::string{current.endpoint()}.c_str());
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    if (verb == method::post) curl_easy_setopt(easy, CURLOPT_POSTFIELDS, "pay");
}

curl_reply fetch_with(curl_client& client, method verb, attempt& current) {
    set_request(client.handle(), verb, current);
    return client.perform(current);
}

class blocking_driver final : public library_driver {
public:
    using library_driver::library_driver;

    // A call that overlaps no other reuses the last one's connection.
    std::string call(method verb, std::stop_token leave) override {
        const std::unique_lock lock{mutex_, std::try_to_lock};
        curl_client fresh;
        const auto fetch = [&](attempt& current) { return fetch_with(lock ? kept_ : fresh, verb, current); };
        return last_word(guards().try_call(describe(verb, leave), fetch));
    }

private:
    std::mutex mutex_;
    curl_client kept_;
};

class pool_driver final : public library_driver {
public:
    using library_driver::library_driver;
    ~pool_driver() override { EXPECT_TRUE(pool_.drain(std::chrono::minutes{1})); }

    std::string call(method verb, std::stop_token leave) override {
        return last_word(pool_.try_call(describe(verb, leave), [verb](attempt& current) {
            curl_client client;
            return fetch_with(client, verb, current);
        }));
    }

private:
    thread_pool pool_{guards()};
};

class callback_driver final : public library_driver {
public:
    using library_driver::library_driver;

    std::string call(method verb, std::stop_token leave) override {
        const auto fetch = [this, verb](attempt& current, const completion<curl_reply>& done) {
            curl_.start(current, done, [&](CURL* easy) { set_request(easy, verb, current); });
        };
        return last_word(async_pipeline{guards(), curl_.loop()}.future<curl_reply>(describe(verb, leave), fetch).get());
    }

private:
    curl_thread curl_;
};

struct plain_reply {
    int status = 0;
    std::string body{};
    seawall::outcome outcome{};
};

int number_after(const std::string& text, std::string_view label) {
    const std::size_t found = text.find(label);
    return found == std::string::npos ? 0 : std::stoi(text.substr(found + label.size()));
}

// It ignores the attempt's deadline and stop token, so only Asio's cancellation can end it early.
asio::awaitable<plain_reply> fetch_on_socket(std::string endpoint, std::string request) {
    asio::ip::tcp::socket socket{co_await asio::this_coro::executor};
    const asio::ip::tcp::endpoint to{asio::ip::address_v4::loopback(),
                                     static_cast<std::uint16_t>(number_after(endpoint, "127.0.0.1:"))};
    boost::system::error_code unreachable;
    co_await socket.async_connect(to, asio::redirect_error(asio::use_awaitable, unreachable));
    if (unreachable) co_return plain_reply{.outcome = outcome::not_sent()};
    co_await asio::async_write(socket, asio::buffer(request), asio::use_awaitable);
    std::string text;
    const std::size_t head =
        co_await asio::async_read_until(socket, asio::dynamic_buffer(text), "\r\n\r\n", asio::use_awaitable);
    const std::size_t rest = head + number_after(text, "Content-Length:") - text.size();
    co_await asio::async_read(socket, asio::dynamic_buffer(text), asio::transfer_exactly(rest), asio::use_awaitable);

    plain_reply reply{.status = number_after(text, "HTTP/1.1"), .body = text.substr(head)};
    if (reply.status >= 500) reply.outcome = {.verdict = verdict::failure, .retry = reply.status == 503};
    if (const int wait = number_after(text, "Retry-After:")) reply.outcome.retry_after = std::chrono::seconds{wait};
    co_return reply;
}

class asio_driver final : public library_driver {
public:
    using library_driver::library_driver;

    std::string call(method verb, std::stop_token leave) override {
        const auto fetch = [verb](const attempt& current) {
            return fetch_on_socket(std::string{current.endpoint()}, request_for(verb));
        };
        const auto token = asio::bind_executor(loop_, asio::use_future);
        return last_word(async_try_call(guards(), describe(verb, leave), fetch, token).get());
    }

private:
    asio::thread_pool loop_{1};  // one thread, so a driver that blocked it would stall the other calls
};

class sidecar_driver final : public driver {
public:
    explicit sidecar_driver(const std::filesystem::path& policy) : policy_{policy}, proxy_{config::load_file(policy)} {}

    std::string call(method verb, std::stop_token leave) override {
        proxy::wire caller{proxy_.listeners()[0].address.port};
        caller.send(request_for(verb));
        const std::stop_callback hang_up{leave, [file = caller.polled()] { ::shutdown(file, SHUT_RDWR); }};
        const proxy::message answer = caller.read();
        if (leave.stop_requested()) return "cancelled";
        if (answer["Content-Type"] != "application/problem+json")
            return std::to_string(answer.status) + ' ' + answer.body;
        // The wire has several words for a dependency that gave no answer.
        return answer.status == 502 ? "failed" : answer.problem().substr(4);
    }

    pipeline guards() override { return proxy_.view().dependencies[0]; }
    void reload() override { proxy_.reload(config::load_file(policy_)); }

private:
    std::filesystem::path policy_;
    proxy::server proxy_;
};

}  // namespace

std::unique_ptr<driver> make_driver(const std::string& name, const std::filesystem::path& policy) {
    if (name == "blocking") return std::make_unique<blocking_driver>(policy);
    if (name == "thread_pool") return std::make_unique<pool_driver>(policy);
    if (name == "async") return std::make_unique<callback_driver>(policy);
    if (name == "asio") return std::make_unique<asio_driver>(policy);
    return std::make_unique<sidecar_driver>(policy);
}

}  // namespace seawall::drivers
