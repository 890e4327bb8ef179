// What the requests of one route with `cache` or `collapse` share, across workers. Thread-safe.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "sidecar/cache_rules.hpp"
#include "sidecar/request.hpp"
#include "sidecar/shared_call.hpp"
#include "sidecar/stale_store.hpp"

namespace seawall::sidecar {

class shared_answers {
public:
    // A URL, as it stood when a request for it began.
    struct resource {
        std::string url;
        std::uint64_t writes = 0;
    };

    struct lookup {
        std::shared_ptr<const cached_response> entry{};
        bool has_variants = false;  // something was stored under the URL, though perhaps for other requests
    };

    explicit shared_answers(std::uint64_t cache_bytes);

    resource locate(const request& original) const;
    lookup find(const resource& where, const request& original);
    // Does nothing if the resource has been written to since it was located.
    void keep(const resource& where, const request& original, std::shared_ptr<cached_response> entry);
    void forget(const cached_response& entry) { store_.forget(entry.key); }
    // After a write: nothing that was stored, or asked for, before now is given to a later request.
    void invalidate(const request& write);

    const std::size_t max_cached_body;
    shared_calls calls;

private:
    std::size_t stripe_of(std::string_view url) const;

    // Under a URL it holds an index, which names what the answers vary by. Their keys begin with the index's serial
    // number, so dropping the index puts them all out of reach at once, and they leave as the least recently used.
    stale_store store_;
    std::mutex changing_;
    std::uint64_t last_serial_ = 0;
    // URLs share these counts. A neighbour's write only keeps one answer from being stored or joined.
    std::array<std::atomic<std::uint64_t>, 4096> writes_{};
};

}  // namespace seawall::sidecar
