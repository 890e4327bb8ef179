// The callers that a dependency has lately served, so that in an overload it can go on serving them. Every call is
// noted, since nobody knows when an overload will begin. It takes no lock: a race can only lose one call's note.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include <seawall/bulkhead.hpp>

namespace seawall::detail {

// In the order in which they are served.
enum class caller_class : std::uint8_t {
    visitor,         // being served, and within its share
    shared_visitor,  // likewise, but its caller as a whole is over one share, as a balancer's address is
    other,           // a newcomer, or over its share
};

struct visit_status {
    caller_class sort = caller_class::other;
    bool over_share = false;
    int seconds_left = 0;  // so the visit that began first has the fewest
};

class visitor_table {
public:
    using origin = bulkhead::origin;

    enum class event : std::uint8_t {
        asked,          // only counts the call
        served,         // counts it, and begins a visit unless one is under way
        served_calmly,  // likewise, and the visit's time starts afresh
    };

    static constexpr int smallest_share = 24;
    static constexpr int largest_share = 400;

    // `weight`: how many calls it counts as.
    void note(const origin& call, event what, instant now, int weight = 1);
    // `share`: how many recent calls one visitor may have had.
    [[nodiscard]] visit_status status_of(const origin& call, int share, instant now) const;

private:
    struct record;
    using cell = std::atomic<std::uint64_t>;

    // Threads may still be using the one that it replaced, so that is kept.
    struct table {
        std::vector<cell> cells;
        std::unique_ptr<table> smaller{};

        // `way` is under `ways`.
        cell& place(std::uint32_t key, std::size_t way);
        void put_if_room(const record& kept);
    };

    static constexpr std::size_t ways = 32;
    static constexpr std::size_t fewest_cells = 64;
    static constexpr std::size_t middle_cells = 1024;
    static constexpr std::size_t most_cells = 65'536;

    [[nodiscard]] record find(std::uint32_t key, std::uint32_t second) const;
    int update(std::uint32_t key, event what, std::uint32_t second, int weight);
    void grow(const table& full);

    std::unique_ptr<table> owned_ = std::make_unique<table>(table{std::vector<cell>(fewest_cells)});
    std::atomic<table*> current_{owned_.get()};
    std::atomic<bool> growing_{false};
};

}  // namespace seawall::detail
