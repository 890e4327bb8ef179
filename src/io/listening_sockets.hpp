// Opens the sockets that a process listens on, or finds them among those that it was started with.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/address.hpp"
#include "io/loop.hpp"
#include "net/address.hpp"

namespace seawall::io {

struct listening_socket {
    descriptor file{};
    std::string name{};  // of its listener
    address bound{};     // with the port that the kernel chose, if 0 was asked for
    bool inherited = false;
    bool from_systemd = false;
    std::shared_ptr<const address> noted{};  // for `is_own_listener`
};

class listening_sockets {
public:
    // Takes a descriptor over. Throws std::runtime_error unless it is a stream socket that listens.
    void inherit(int file, std::string name, bool from_systemd);

    // The inherited socket with that address, or else a new one. With port 0, it is the one with that name.
    // Throws std::runtime_error, naming the address.
    listening_socket open(const std::string& name, const net::address& where);

    // Those that `open` has not given out.
    std::vector<listening_socket> unused;
};

}  // namespace seawall::io
