// A GET that Seawall makes for itself, over the same kinds of connection as a caller's request, and past every guard.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "sidecar/dialer.hpp"

namespace seawall::sidecar {

// Destroying it cancels it.
class fetch final : private http::observer {
public:
    struct order {
        std::shared_ptr<const dependency> of{};  // whose connection settings apply
        std::shared_ptr<const endpoint> from{};
        std::string target{};  // empty: only connect
        net::header_list headers{};
        duration timeout{};
        std::size_t max_body = 0;  // 0: it is not wanted
    };

    struct result {
        std::string fault{};  // empty if it connected, and any status was 2xx or 3xx
        bool our_fault = false;
        http::response_head head{};
        std::string body{};
    };

    // `done` is called later, from the loop, and may destroy the fetch.
    fetch(http::loop& loop, order what, std::function<void(const result&)> done);

private:
    enum class stage : std::uint8_t { connecting, awaiting_head, reading, over };

    void on_ready() override;
    void connect();
    void read_head();
    void read_body();
    void end(std::string fault);

    http::loop& loop_;
    const order order_;
    std::function<void(const result&)> done_;
    const instant deadline_;
    stage stage_ = stage::connecting;
    http::timer timer_;
    // A pool of its own, so that each check proves a new connection, and none is left to occupy a small server.
    http::outbound connections_;
    dialer dialer_;
    http::stream_ptr<http::client_stream> stream_;
    result result_;
};

}  // namespace seawall::sidecar
