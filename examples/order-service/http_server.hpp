// cpp-httplib with an inbound guard. Its backlog forms before any handler runs: in the listening socket, and among the
// connections that wait for a thread. So this server accepts at once, and tells the guard how long each has waited.
#pragma once

#include <httplib.h>
#include <sys/socket.h>

#include <chrono>
#include <functional>
#include <string>
#include <utility>

#include <seawall/inbound.hpp>

class http_server : public httplib::Server {
public:
    explicit http_server(std::size_t threads) {
        new_task_queue = [threads] { return new timed_pool{threads}; };
        set_tcp_nodelay(true);
    }

    // Gives the port that it took, or -1.
    int bind_to_loopback() {
        const int port = bind_to_any_port("127.0.0.1");
        // cpp-httplib asks for a backlog of 5. Past that the kernel drops connections, and no guard hears of them.
        return port >= 0 && ::listen(svr_sock_, SOMAXCONN) == 0 ? port : -1;
    }

    static Handler guarded(seawall::inbound guard, std::string kind, Handler handler) {
        return [guard = std::move(guard), kind = std::move(kind), handler = std::move(handler)](
                   const httplib::Request& request, httplib::Response& response) {
            auto permit = guard.admit({
                .kind = kind,
                .caller = request.remote_addr,
                // Only a connection's first request has waited for a thread.
                .arrived = std::chrono::steady_clock::now() - std::exchange(waited_for_thread, {}),
                .header = [&request](std::string_view name) -> std::string_view {
                    const auto found = request.headers.find(std::string{name});
                    return found == request.headers.end() ? std::string_view{} : found->second;
                },
            });
            if (!permit) {
                response.status = permit.http_status();
                if (permit.retry_after()) response.set_header("Retry-After", permit.retry_after_header());
                return response.set_content(std::string{permit.message()}, "text/plain");
            }
            handler(request, response);
            if (response.status >= 500) permit.mark_failed();
        };
    }

private:
    static inline thread_local seawall::duration waited_for_thread{};

    struct timed_pool final : httplib::ThreadPool {
        using ThreadPool::ThreadPool;

        void enqueue(std::function<void()> connection) override {
            ThreadPool::enqueue([connection = std::move(connection), accepted = std::chrono::steady_clock::now()] {
                waited_for_thread = std::chrono::steady_clock::now() - accepted;
                connection();
            });
        }
    };
};
