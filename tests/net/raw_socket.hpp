// A blocking loopback socket, for tests that must see or send exact bytes.
#pragma once

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

namespace seawall::net {

class raw_socket {
public:
    explicit raw_socket(std::uint16_t port) : descriptor_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
        const sockaddr_in to{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
        if (::connect(descriptor_, reinterpret_cast<const sockaddr*>(&to), sizeof to) == 0) return;
        const int error = errno;
        ::close(descriptor_);
        throw std::system_error{error, std::generic_category(), "connect"};
    }
    raw_socket(const raw_socket&) = delete;
    ~raw_socket() { ::close(descriptor_); }

    // How many bytes the kernel took.
    std::size_t send(std::string_view bytes, int flags = 0) const {
        const auto sent = ::send(descriptor_, bytes.data(), bytes.size(), flags | MSG_NOSIGNAL);
        return sent < 0 ? 0 : static_cast<std::size_t>(sent);
    }

    void finish_sending() const { ::shutdown(descriptor_, SHUT_WR); }

    bool quiet_for(std::chrono::milliseconds length) const {
        pollfd watched{descriptor_, POLLIN, 0};
        return ::poll(&watched, 1, static_cast<int>(length.count())) == 0;
    }

    // Up to `count` bytes; fewer only if the connection ends.
    std::string receive(std::size_t count) {
        std::string bytes(count, '\0');
        std::size_t filled = 0;
        while (filled < count) {
            if (quiet_for(std::chrono::seconds{30})) throw std::runtime_error{"the peer neither sent nor closed"};
            const auto received = ::recv(descriptor_, &bytes[filled], count - filled, 0);
            was_reset_ = was_reset_ || (received < 0 && errno == ECONNRESET);
            if (received <= 0) break;
            filled += static_cast<std::size_t>(received);
        }
        bytes.resize(filled);
        return bytes;
    }

    std::string receive_all() { return receive(std::size_t{1} << 20); }
    bool was_reset() const { return was_reset_; }

private:
    int descriptor_;
    bool was_reset_ = false;
};

}  // namespace seawall::net
