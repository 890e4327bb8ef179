// What TLS connections share: the certificates, the authorities to trust, and the sessions to resume. Thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

struct ssl_ctx_st;
struct ssl_session_st;
struct ssl_st;

namespace seawall::http {

struct openssl_deleter {
    void operator()(ssl_ctx_st* context) const;
    void operator()(ssl_session_st* session) const;
    void operator()(ssl_st* connection) const;
};
template <class Object>
using openssl_ptr = std::unique_ptr<Object, openssl_deleter>;

// PEM files. `cert` holds the chain, leaf first.
struct certificate_files {
    std::string cert{};
    std::string key{};
};

// How handshakes have ended. It outlives the contexts that a reload replaces.
struct handshake_tally {
    std::atomic<std::uint64_t> full = 0;
    std::atomic<std::uint64_t> resumed = 0;
    std::atomic<std::uint64_t> failed = 0;
    // Called on a worker.
    std::function<void(std::string_view peer, std::string_view cause)> on_failure{};
};

// Making either kind reads files, and throws std::runtime_error that names the file and its fault.
class tls_server {
public:
    // The first certificate that has the name which a caller asks for is shown, or else the very first.
    // With `client_ca_file`, callers must show a certificate that it vouches for.
    tls_server(const std::vector<certificate_files>& certificates, const std::string& client_ca_file, bool offers_http,
               std::shared_ptr<handshake_tally> counts);
    tls_server(const tls_server&) = delete;
    tls_server& operator=(const tls_server&) = delete;

    ssl_ctx_st* native() const { return contexts_.front().get(); }
    // Of the certificate that expires first, in seconds since 1970.
    std::int64_t expiry() const;

    const std::shared_ptr<handshake_tally> tally;

private:
    static int choose_certificate(ssl_st* connection, int* alert, void* self);

    std::vector<openssl_ptr<ssl_ctx_st>> contexts_;
};

class tls_client : public std::enable_shared_from_this<tls_client> {
public:
    static constexpr std::size_t max_sessions = 1024;

    // Without `ca_file`, the system's authorities are trusted. `own` may be empty.
    tls_client(const std::string& ca_file, const certificate_files& own, bool verify,
               std::shared_ptr<handshake_tally> counts);

    ssl_ctx_st* native() const { return context_.get(); }
    // Of our own certificate; 0 if there is none.
    std::int64_t expiry() const;

    void keep_session(const std::string& peer, const ssl_session_st* session);
    openssl_ptr<ssl_session_st> find_session(const std::string& peer);

    const std::shared_ptr<handshake_tally> tally;
    // Never used again, unlike its address, so a pooled connection cannot pass for one that a newer context verified.
    const std::uint64_t id;

private:
    openssl_ptr<ssl_ctx_st> context_;
    std::mutex mutex_;
    std::map<std::string, openssl_ptr<ssl_session_st>> sessions_;
};

}  // namespace seawall::http
