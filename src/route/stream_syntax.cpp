#include "route/stream_syntax.hpp"

#include <utility>

#include "http/text.hpp"

namespace seawall::route {
namespace {

constexpr std::string_view event_stream_type = "text/event-stream";
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

}  // namespace

first_event_finder::first_event_finder(const http::response_head& head)
    : reads_events_{http::starts_with_ignoring_case(head.fields.only(http::known::content_type).value_or(""),
                                                    event_stream_type) &&
                    http::equals_ignoring_case(head.fields.only("Content-Encoding").value_or("identity"), "identity")} {
}

bool first_event_finder::read(std::string_view piece) {
    constexpr std::size_t kept = byte_order_mark.size() + std::string_view{"data:"}.size();
    found_ = found_ || (!reads_events_ && !piece.empty());
    for (const char byte : piece) {
        if (found_) break;
        if (std::exchange(after_return_, byte == '\r') && byte == '\n') continue;
        if (byte != '\r' && byte != '\n') {
            if (line_.size() < kept) line_ += byte;
            continue;
        }
        found_ = line_.empty() && has_data_;
        has_data_ = has_data_ || line_is_data();
        line_.clear();
        on_first_line_ = false;
    }
    return found_;
}

bool first_event_finder::line_is_data() const {
    std::string_view line = line_;
    if (on_first_line_ && line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
    return line == "data" || line.starts_with("data:");
}

bool stream_flag_finder::read(std::string_view piece) {
    constexpr std::string_view flag = R"("stream":true)";
    for (const char byte : piece) {
        if (found_) break;
        if (in_string_) {
            in_string_ = escaped_ || byte != '"';
            escaped_ = !escaped_ && byte == '\\';
        } else if (byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n') {
            continue;
        } else if (byte == '{' || byte == '[') {
            if (depth_++ == 0) continue;
        } else if (byte == ',' || byte == '}' || byte == ']') {
            if (depth_ == 1) found_ = std::exchange(member_, {}) == flag;
            if (byte != ',') --depth_;
            continue;
        } else {
            in_string_ = byte == '"';
        }
        if (member_.size() <= flag.size()) member_ += byte;
    }
    return found_;
}

bool asks_for_stream(const http::request_head& head) {
    if (!head.upgrade.empty()) return http::has_token(head.upgrade, "websocket");
    const std::string_view accepted = head.fields.only("Accept").value_or("");
    return http::starts_with_ignoring_case(accepted, event_stream_type) && accepted.find(',') == std::string_view::npos;
}

}  // namespace seawall::route
