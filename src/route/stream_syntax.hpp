// What the first bytes of a stream, and the body of a request for one, have to say. Both are read piece by piece.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "http/message.hpp"

namespace seawall::route {

// Finds where the first event ends. In an event stream, that is the blank line after a `data` field: clients show
// nothing else to their users. In any other stream, or a compressed one, it is the first byte.
class first_event_finder {
public:
    first_event_finder() = default;
    explicit first_event_finder(const http::response_head& head);

    // True from the piece that completes it.
    bool read(std::string_view piece);
    // For a stream that has ended before that: whether it is an event stream, and had no data at all.
    bool lacks_data() const { return reads_events_ && !has_data_ && !line_is_data(); }

private:
    bool line_is_data() const;

    std::string line_;  // only its start
    bool reads_events_ = false;
    bool on_first_line_ = true;
    bool after_return_ = false;
    bool has_data_ = false;
    bool found_ = false;
};

// Finds `"stream": true` at the top of a JSON object, which is how the APIs of language models are asked for a stream.
class stream_flag_finder {
public:
    // True from the piece that has it.
    bool read(std::string_view piece);

private:
    std::string member_;  // the start of the current one, without the space between its tokens
    std::int64_t depth_ = 0;
    bool in_string_ = false;
    bool escaped_ = false;
    bool found_ = false;
};

// Whether its head allows no other good answer: a WebSocket, or an event stream and nothing else.
bool asks_for_stream(const http::request_head& head);

}  // namespace seawall::route
