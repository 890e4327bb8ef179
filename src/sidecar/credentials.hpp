// A policy's certificates, loaded. They are loaded before anything else of a reload, so that a bad one changes nothing.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "config/policy.hpp"
#include "http/tls_context.hpp"
#include "sidecar/tls_status.hpp"

namespace seawall::telemetry {
class journal;
}

namespace seawall::sidecar {

class credentials {
public:
    // Throws std::runtime_error that names the key and the file.
    credentials(const config::policy& policy, const std::shared_ptr<telemetry::journal>& journal,
                const credentials* previous);

    struct client {
        std::shared_ptr<http::tls_client> context;
        std::size_t fingerprint = 0;
    };

    // Null if that dependency has no use for TLS.
    http::tls_client* of_dependency(const std::string& name) const;
    std::vector<tls_status> status(const config::policy& policy) const;

    std::vector<std::shared_ptr<const http::tls_server>> listeners;  // in the policy's order; null for a plain one
    std::map<std::string, client> dependencies;
};

// Alerts once for each certificate of ours that is about to expire. `told` remembers which.
void warn_of_expiry(const std::vector<tls_status>& all, telemetry::journal& events, std::set<std::string>& told);

}  // namespace seawall::sidecar
