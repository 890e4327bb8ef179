// One caller's wait: whether its answer is overdue, and whether it had cause to leave. It does no I/O.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include "proxy/request/statistics.hpp"
#include "proxy/request/usual_waits.hpp"

namespace seawall::proxy {

// What a caller is waiting for, and since when.
struct awaiting {
    enum class thing : std::uint8_t {
        own_turn,  // in a limit's queue, or in its upload, which is its own doing
        answer,
        body,         // the rest of one whose length is known, or of a stream that has stalled
        first_event,  // of a stream, where none of its kind has had one
        nothing,      // it has its answer, which may go on for hours
    };
    thing what = thing::answer;
    instant since{};
};

class caller_wait {
public:
    static constexpr duration soonest_overdue = std::chrono::milliseconds{1500};
    // How often a worker should `look` at its open requests.
    static constexpr duration look_every = std::chrono::milliseconds{250};

    caller_wait() = default;  // of a request without a route; it counts nothing
    caller_wait(request_tally& tally, usual_waits& usual, bool route_streams)
        : tally_{&tally}, usual_{&usual}, route_streams_{route_streams} {}

    void set_kind(std::string_view kind) { kind_ = usual_waits::key_of(kind); }

    void answered(unsigned status, ending how, duration took, instant now);
    void look(const awaiting& wait, instant now);
    void left(const awaiting& wait, instant now);
    void end() { change_to(std::nullopt); }

private:
    std::optional<standing> standing_of(const awaiting& wait, instant now) const;
    bool is_impatient(duration waited, instant now) const;
    void change_to(std::optional<standing> next);

    request_tally* tally_ = nullptr;
    usual_waits* usual_ = nullptr;
    std::uint32_t kind_ = 0;  // until a call is made
    std::optional<standing> standing_;
    bool route_streams_ = false;
    bool got_error_ = false;
    bool was_not_reading_ = false;  // at the last look. Once it has left, its stream no longer shows this
};

}  // namespace seawall::proxy
