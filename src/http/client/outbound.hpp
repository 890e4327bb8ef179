// One worker's connections to dependencies. Those that finish a response cleanly are kept for the next request.
#pragma once

#include <cstddef>

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>

#include "http/client/destination.hpp"
#include "http/client/http2_pool.hpp"
#include "http/stream.hpp"
#include "io/loop.hpp"

namespace seawall::http {

enum class reuse {
    any,
    checked,  // for what cannot be sent twice: not one that the peer has just closed, or may be about to close
    never,
};

class outbound {
public:
    static constexpr std::size_t max_idle = 4096;
    static constexpr std::size_t max_idle_of_many = 256;  // of those, the ones whose peer is `one_of_many`
    // Shorter than the five seconds after which common servers close, so that we are the side that does.
    static constexpr duration max_idle_time = std::chrono::seconds{4};
    // Some close after as little as a second without saying so, and a request that crosses the close is lost.
    static constexpr duration safe_idle_time = std::chrono::milliseconds{900};

    explicit outbound(io::loop& owner) : loop_{owner} {}
    outbound(const outbound&) = delete;
    outbound& operator=(const outbound&) = delete;
    // Every stream must have been released.
    ~outbound();

    stream_ptr<client_stream> open(const destination& where, reuse policy, io::observer& user);

private:
    class connection;
    struct entry : boost::intrusive::set_base_hook<>, boost::intrusive::list_base_hook<> {
        pool_key key;
    };
    struct key_of {
        using type = pool_key;
        const pool_key& operator()(const entry& idle) const { return idle.key; }
    };

    connection* take_idle(const pool_key& key, reuse policy);
    void remove_idle(connection& idle);

    io::loop& loop_;
    boost::intrusive::multiset<entry, boost::intrusive::key_of_value<key_of>> idle_;
    boost::intrusive::list<entry> idle_of_many_;  // the oldest first
    http2_pool shared_{loop_};
    pool_key wanted_;  // kept for the memory of its strings
};

}  // namespace seawall::http
