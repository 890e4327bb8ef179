#include "io/listening_sockets.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <fmt/core.h>

#include "io/own_listeners.hpp"
#include "io/socket.hpp"

namespace seawall::io {
namespace {

address resolve_listener(const net::address& where) {
    const auto found = look_up(where.host);
    if (found.empty()) throw std::runtime_error{"cannot listen on " + to_string(where) + ": the name has no address"};
    const auto v4 = std::ranges::find_if(found, &ip_address::is_v4);
    return {v4 != found.end() ? *v4 : found.front(), where.port, where.path};
}

// A process that was killed leaves its socket's file behind. One that is in use, and any other file, must stay.
void remove_dead_socket(const address& where) {
    std::error_code ignored;
    if (!std::filesystem::is_socket(std::filesystem::symlink_status(where.path, ignored))) return;
    sockaddr_storage native;
    const socklen_t size = where.to_native(native);
    const descriptor probe = open_tcp(where);
    if (::connect(probe.get(), reinterpret_cast<sockaddr*>(&native), size) != 0 && errno == ECONNREFUSED) {
        ::unlink(where.path.c_str());
    }
}

address bound_address(const descriptor& file) {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    auto* native = reinterpret_cast<sockaddr*>(&storage);
    ::getsockname(file.get(), native, &size);
    address bound = address::from_native(*native);
    if (storage.ss_family == AF_UNIX) bound.path = reinterpret_cast<const sockaddr_un&>(storage).sun_path;
    return bound;
}

int socket_option(const descriptor& file, int name) {
    int value = 0;
    socklen_t size = sizeof value;
    return ::getsockopt(file.get(), SOL_SOCKET, name, &value, &size) == 0 ? value : 0;
}

void set_socket_option(const descriptor& file, int name, int value) {
    ::setsockopt(file.get(), SOL_SOCKET, name, &value, sizeof value);
}

bool is_socket_for(const listening_socket& held, const std::string& name, const address& where) {
    if (!where.path.empty() || !held.bound.path.empty()) {
        std::error_code missing;
        return where.path == held.bound.path || std::filesystem::equivalent(where.path, held.bound.path, missing);
    }
    // `ListenStream=8080` is [::]:8080, which takes IPv4 too.
    const bool covers = held.from_systemd && held.bound.ip == ip_address{} && where.ip == ip_address::parse("0.0.0.0");
    return (covers || held.bound.ip == where.ip) &&
           (where.port == 0 ? held.name == name : held.bound.port == where.port);
}

}  // namespace

void listening_sockets::inherit(int file, std::string name, bool from_systemd) {
    descriptor owned{file};
    if (socket_option(owned, SO_TYPE) != SOCK_STREAM || socket_option(owned, SO_ACCEPTCONN) == 0) {
        throw std::runtime_error{
            fmt::format("descriptor {} was passed as a listener, but is not a stream socket that listens", file)};
    }
    ::fcntl(file, F_SETFD, FD_CLOEXEC);
    ::fcntl(file, F_SETFL, ::fcntl(file, F_GETFL) | O_NONBLOCK);
    address bound = bound_address(owned);
    if (bound.path.empty()) tune_tcp(owned);
    unused.push_back({std::move(owned), std::move(name), std::move(bound), true, from_systemd});
}

listening_socket listening_sockets::open(const std::string& name, const net::address& where) {
    const address wanted = resolve_listener(where);
    const auto found =
        std::ranges::find_if(unused, [&](const auto& each) { return is_socket_for(each, name, wanted); });
    if (found != unused.end()) {
        listening_socket taken = std::move(*found);
        unused.erase(found);
        taken.name = name;
        taken.noted = note_own_listener(taken.bound);
        return taken;
    }

    if (!wanted.path.empty()) remove_dead_socket(wanted);
    descriptor file = open_tcp(wanted);
    // To move from 127.0.0.1:80 to 0.0.0.0:80, both must be bound for a moment.
    const auto share_port = [&](int on) {
        for (const listening_socket& each : unused) {
            if (!wanted.path.empty() || wanted.port == 0 || each.bound.port != wanted.port) continue;
            set_socket_option(each.file, SO_REUSEPORT, on);
            set_socket_option(file, SO_REUSEPORT, on);
        }
    };
    sockaddr_storage native;
    const socklen_t size = wanted.to_native(native);
    if (file) {
        set_socket_option(file, SO_REUSEADDR, 1);
        share_port(1);
    }
    const bool listens = file && ::bind(file.get(), reinterpret_cast<sockaddr*>(&native), size) == 0 &&
                         ::listen(file.get(), SOMAXCONN) == 0;
    const int code = errno;
    share_port(0);
    if (!listens) throw std::system_error{code, std::system_category(), "cannot listen on " + wanted.text()};
    const address bound = bound_address(file);
    return {.file = std::move(file), .name = name, .bound = bound, .noted = note_own_listener(bound)};
}

}  // namespace seawall::io
