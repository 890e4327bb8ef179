#include "upgrade/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstdint>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace seawall::upgrade {

void channel::wait_for(short events) const {
    pollfd source{file_.get(), events, 0};
    while (::poll(&source, 1, 20) <= 0) while_waiting();
}

void channel::write(std::string_view bytes) const {
    while (!bytes.empty()) {
        wait_for(POLLOUT);
        const ssize_t sent = ::send(file_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        // The next read reports the close, after the other side's last words.
        if (sent < 0 && errno != EAGAIN) return;
        if (sent > 0) bytes.remove_prefix(sent);
    }
}

void channel::read(char* into, std::size_t size) const {
    for (std::size_t done = 0; done < size;) {
        wait_for(POLLIN);
        const ssize_t got = ::recv(file_.get(), into + done, size - done, MSG_DONTWAIT);
        if (got == 0 || (got < 0 && errno != EAGAIN)) throw channel_closed{};
        if (got > 0) done += got;
    }
}

void channel::send_bytes(std::string_view bytes) const {
    const std::uint64_t size = bytes.size();
    write({reinterpret_cast<const char*>(&size), sizeof size});
    write(bytes);
}

std::string channel::receive_bytes() const {
    std::uint64_t size = 0;
    read(reinterpret_cast<char*>(&size), sizeof size);
    if (size >> 32 != 0) throw std::runtime_error{"the other process of the upgrade does not use Seawall's protocol"};
    std::string bytes(size, '\0');
    read(bytes.data(), bytes.size());
    return bytes;
}

void channel::send(const boost::json::object& message) const {
    send_bytes(boost::json::serialize(message));
}

boost::json::object channel::receive() const {
    boost::json::parse_options lenient;
    lenient.allow_invalid_utf8 = true;  // as a path may have
    boost::json::object message = boost::json::parse(receive_bytes(), {}, lenient).as_object();
    if (const auto* cause = message.if_contains("failed")) throw std::runtime_error{cause->as_string().c_str()};
    return message;
}

}  // namespace seawall::upgrade
