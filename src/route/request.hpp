// A caller's request, and what Seawall reads from it: who sent it, how long it may take, and what it costs.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <seawall/random.hpp>
#include <seawall/time.hpp>

#include "config/model/policy.hpp"
#include "http/message.hpp"
#include "http/stream.hpp"
#include "http/target.hpp"
#include "identity/token.hpp"
#include "route/destination.hpp"
#include "route/problem.hpp"

namespace seawall::route {

// What Seawall has learned of a request, or given it.
struct request_findings {
    std::string_view id{};
    std::string made_key{};  // our Idempotency-Key, for a request that may be queued and came without one
    std::shared_ptr<const identity::token> token{};  // null for an anonymous caller
    std::optional<identity::finding> token_fault{};  // why it gets 401, once its limits have counted it
    bool from_trusted_proxy = false;
    bool grpc = false;
    bool asks_for_tunnel = false;   // by CONNECT, unlike a plain TCP connection that only passes for one
    std::uint64_t sign_in = 0;      // if not 0, it needs connections of its own, and its answers are for it alone
    instant deadline = never;       // the caller's own
    std::uint64_t attempt = 1;      // of the layer before us
    std::size_t stripped_path = 0;  // how much of the path is not forwarded
    // Set by `aim_at`. The head and the target then point into it.
    std::shared_ptr<const route::destination> destination{};
};

class request : public request_findings {
public:
    // Reads `head`. Returns what is wrong with it.
    std::optional<problem> interpret(const http::peer& from, std::span<const config::network> trusted_proxies,
                                     random_source& random);

    // Sets `sign_in`, if this request or an earlier one on its connection used NTLM or Negotiate.
    void find_sign_in(const http::peer& from);

    // Makes it a request for that URL, whatever it asked of Seawall. A call to a dependency with `destinations` needs
    // this first. Returns what is wrong with the URL's path.
    std::optional<problem> aim_at(route::destination named);
    // Whose answer it asks for, in the key of a stored one.
    std::string_view site() const { return destination ? destination->origin() : head.authority; }

    // The path as the dependency sees it.
    std::span<const http::segment> forwarded_segments() const;
    // Empty if it is missing or repeated. A decoded value is put in `storage`.
    std::string_view key(const config::request_key& which, std::string& storage) const;
    // The 16 bytes of the client's address. Of an IPv6 one only the /64 counts, since one subscriber has it all.
    std::string_view client_network() const;
    const io::ip_address& client_address() const { return client_; }
    // What tells apart the callers behind one address. Empty if there is nothing.
    std::string_view credential() const;
    // Who it is, on a route that has a canary.
    std::string_view canary_caller(const config::route& on, std::string& storage) const;
    std::int64_t cost(const config::request_cost& rule) const;
    // `reason` is why its call failed, for a fallback's `when`.
    bool meets(const config::condition& when, std::string_view reason = {}) const;
    bool is_counted_by(const config::limit& limit) const;
    seawall::priority priority_on(const config::route& route) const;

    http::request_head head;
    http::target target;
    instant arrived;

private:
    void identify_client(const http::peer& from, std::span<const config::network> trusted_proxies);
    void state_certificate(const std::string* shown);
    void find_or_make_id(random_source& random);
    std::optional<problem> read_deadline();
    std::optional<std::string_view> header(std::string_view name, std::string& storage) const;
    std::optional<std::string_view> value_of(const config::request_key& which, std::string& storage) const;

    io::ip_address client_;
    io::ip_address network_;
    std::string certificate_;
    std::array<char, 32> made_id_{};
};

}  // namespace seawall::route
