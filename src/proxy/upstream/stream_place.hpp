// A call's place among its dependency's `streams`. It is taken before the request is sent if a stream can be foreseen,
// and otherwise at the response's head.
#pragma once

#include <cstdint>

#include "proxy/plan/plan.hpp"
#include "proxy/request/request.hpp"
#include "route/stream_syntax.hpp"

namespace seawall::proxy {

// Reused: `start` may follow `leave`.
class stream_place {
public:
    enum class forecast : std::uint8_t { pending, plain, stream };

    void start(request& original, const dependency& to, const config::route& on, std::string_view kind, instant now);
    // It may read ahead in a JSON body, and is pending until that has come, or until `wake_at`.
    forecast foresee(request& original, instant now);
    instant wake_at() const { return reads_until_; }

    // False if there is no room. The attempts of a call share one place.
    bool take();
    void leave();

    // A good answer has begun, which says what to expect of its kind next time.
    stream_record& note_stream(std::string_view kind, instant now);
    void note_plain_answer();

private:
    const dependency* to_ = nullptr;
    stream_record* kind_ = nullptr;
    route::stream_flag_finder flag_;
    std::uint64_t offset_ = 0;
    instant reads_until_;
    bool asked_ = false;
    bool body_unread_ = false;  // it may ask for a stream all the same
    bool reading_ = false;
    bool held_ = false;
};

}  // namespace seawall::proxy
