// A real redis-server on a free loopback port, with every write synced. It dies with the thread that started it.
#pragma once

#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "net/eventually.hpp"
#include "store/redis.hpp"
#include "store/scratch_folder.hpp"

namespace seawall::store {

class redis_server {
public:
    // `settings` come last, so they can override. In them, PORT stands for the port.
    explicit redis_server(std::vector<std::string> settings = {}) : settings_{std::move(settings)} {
        reserve_port();
        start();
    }
    redis_server(const redis_server&) = delete;
    ~redis_server() {
        kill();
        close(reservation_);
    }

    std::uint16_t port() const { return port_; }
    address where() const { return {.port = port_}; }
    std::string url() const { return "redis://127.0.0.1:" + std::to_string(port_); }
    reply run(const command& one) const { return redis{where(), patient()}.run(one); }

    // For a machine that may starve either side for a while.
    static redis_options patient() {
        return {.connect_timeout = std::chrono::seconds{30}, .timeout = std::chrono::seconds{30}};
    }

    // As a crash. `start` brings it back, on the same port and with its files.
    void kill() {
        if (process_ <= 0) return;
        ::kill(process_, SIGKILL);
        waitpid(std::exchange(process_, 0), nullptr, 0);
    }
    // It keeps its connections, and answers nothing.
    void freeze() const {
        ::kill(process_, SIGSTOP);
        waitpid(process_, nullptr, WUNTRACED);
    }
    void thaw() const { ::kill(process_, SIGCONT); }

    void start() {
        const std::string log = folder_.path() / "log";
        const std::string port = std::to_string(port_);
        std::filesystem::remove(log);
        std::vector<std::string> words{"redis-server", "--bind",        "127.0.0.1", "--port", port, "--dir",
                                       folder_.path(), "--logfile",     log,         "--save", "",   "--appendonly",
                                       "yes",          "--appendfsync", "always"};
        for (const std::string& each : settings_) words.push_back(each == "PORT" ? port : each);
        std::vector<char*> arguments(words.size() + 1);
        for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

        process_ = fork();
        if (process_ < 0) throw std::runtime_error{"cannot fork for redis-server"};
        if (process_ == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            execvp(arguments[0], arguments.data());
            _exit(127);
        }
        if (net::eventually([&] { return contents_of(log).find("Ready to accept") != std::string::npos; })) return;
        kill();
        throw std::runtime_error{"redis-server did not start: " + contents_of(log)};
    }

private:
    // A socket that is bound but not listening keeps the port from other tests, yet lets Redis take it.
    void reserve_port() {
        const int yes = 1;
        sockaddr_in local{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
        socklen_t size = sizeof local;
        auto* name = reinterpret_cast<sockaddr*>(&local);
        if (setsockopt(reservation_, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
            bind(reservation_, name, size) != 0 || getsockname(reservation_, name, &size) != 0) {
            throw std::runtime_error{"no free port for redis-server"};
        }
        port_ = ntohs(local.sin_port);
    }

    scratch_folder folder_;
    std::vector<std::string> settings_;
    int reservation_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    std::uint16_t port_ = 0;
    pid_t process_ = 0;
};

}  // namespace seawall::store
