// What is known of a dependency's streams: how many places they hold, and how each kind of call has behaved.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include <seawall/time.hpp>

namespace seawall::proxy {

// Updates may race, and a record may pass to another kind while it is in use. Either loses a sample at worst.
struct stream_record {
    std::atomic<std::uint32_t> key{};  // 0 while it is free
    std::atomic<int> starts{};         // streams that sent a byte; these three stop at `enough`
    std::atomic<int> prompt_starts{};  // in a row
    std::atomic<int> unasked{};        // streams for requests that did not ask for one
    std::atomic<bool> has_plain_answers{};
    std::atomic<bool> has_finished{};  // one has come to its own end
    std::atomic<bool> suspect{};       // the last to be judged failed
    std::atomic<instant> used{};
    std::atomic<duration> slowest_start{};  // both fade with each stream
    std::atomic<duration> longest_pause{};

    static constexpr int enough = 3;
    static void count(std::atomic<int>& times) {
        if (times < enough) ++times;
    }
};

// Thread-safe, in fixed memory and without a lock. A dependency that has never streamed costs a call one load.
class stream_records {
public:
    // Null unless that kind has answered with a stream.
    stream_record* find(std::string_view kind);
    // It takes the place of the least recently used, if need be.
    stream_record& add(std::string_view kind, instant now);

    // A place among the dependency's `streams`, for one that is open or has been asked for.
    bool take_place(int most);
    void leave_place() { --places_; }

private:
    std::atomic<bool> in_use_{};
    std::atomic<int> places_{};
    std::array<stream_record, 32> records_{};
};

}  // namespace seawall::proxy
