// The admin port of a running sidecar: health checks, status, metrics and actions, on a thread of its own.
#pragma once

#include <functional>
#include <string>

#include "config/policy.hpp"
#include "net/server.hpp"
#include "sidecar/server.hpp"

namespace seawall::admin {

class server {
public:
    // Told, in words, of each action that changed something.
    using action_log = std::function<void(const std::string&)>;

    // Listens before it returns, or throws std::runtime_error that names the address. The sidecar must outlive it.
    server(const config::admin_settings& settings, const sidecar::server& sidecar, action_log log = {});

    const net::address& where() const { return port_.where(); }

private:
    net::response answer(const net::request& request) const;
    net::response switch_faults(const std::string& dependency, const net::request& request) const;

    std::string token_;
    const sidecar::server& sidecar_;
    action_log log_;
    net::server port_;  // last, so that its thread ends first
};

}  // namespace seawall::admin
