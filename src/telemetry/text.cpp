#include "telemetry/text.hpp"

#include <array>
#include <ctime>

namespace seawall::telemetry {
namespace {

// The length of the printable character that `text` starts with, or 0. The ranges are those of RFC 3629, section 4.
std::size_t printable_length(std::string_view text) {
    const auto byte_in = [text](std::size_t at, unsigned low, unsigned high) {
        return at < text.size() && static_cast<unsigned char>(text[at]) >= low &&
               static_cast<unsigned char>(text[at]) <= high;
    };
    const auto tail = [&](std::size_t at) { return byte_in(at, 0x80, 0xBF); };
    const auto lead = static_cast<unsigned char>(text.front());
    if (byte_in(0, 0x20, 0x7E)) return 1;
    // Terminals obey U+0080 to U+009F too.
    if (byte_in(0, 0xC2, 0xDF)) return byte_in(1, lead == 0xC2 ? 0xA0 : 0x80, 0xBF) ? 2 : 0;
    if (byte_in(0, 0xE0, 0xEF)) {
        return byte_in(1, lead == 0xE0 ? 0xA0 : 0x80, lead == 0xED ? 0x9F : 0xBF) && tail(2) ? 3 : 0;
    }
    if (byte_in(0, 0xF0, 0xF4)) {
        return byte_in(1, lead == 0xF0 ? 0x90 : 0x80, lead == 0xF4 ? 0x8F : 0xBF) && tail(2) && tail(3) ? 4 : 0;
    }
    return 0;
}

}  // namespace

std::string printable(std::string_view text, std::size_t max_bytes) {
    std::string clean;
    while (!text.empty()) {
        const std::size_t length = printable_length(text);
        const std::string_view next = length == 0 ? "?" : text.substr(0, length);
        if (clean.size() + next.size() > max_bytes) break;
        clean += next;
        text.remove_prefix(next.size());
    }
    return clean;
}

std::string_view public_address(std::string_view endpoint) {
    if (endpoint.starts_with("unix:") || endpoint.starts_with("tcp+unix:")) return endpoint;
    constexpr std::string_view hidden = "(hidden)";
    constexpr std::string_view scheme_end = "://";
    if (const std::size_t at = endpoint.find(scheme_end); at != std::string_view::npos) {
        endpoint.remove_prefix(at + scheme_end.size());
    }
    std::string_view authority = endpoint.substr(0, endpoint.find_first_of("/?#"));
    const std::size_t last_at = endpoint.rfind('@');
    if (last_at != std::string_view::npos) {
        // Either a password holds a slash or a path holds an `@`, and one cannot tell which side is the secret.
        if (last_at >= authority.size()) return hidden;
        authority.remove_prefix(last_at + 1);
    }
    // A connection string, such as "host=db password=x".
    return authority.find('=') == std::string_view::npos ? authority : hidden;
}

std::string rfc3339(wall_time when) {
    using namespace std::chrono;
    const auto whole = floor<seconds>(when);
    const std::time_t since_epoch = system_clock::to_time_t(whole);
    std::tm parts{};
    ::gmtime_r(&since_epoch, &parts);
    std::array<char, 32> date{};
    const std::size_t length = std::strftime(date.data(), date.size(), "%FT%T.", &parts);
    const std::string padded = std::to_string(1'000'000 + duration_cast<microseconds>(when - whole).count());
    return std::string{date.data(), length} + padded.substr(1) + 'Z';
}

}  // namespace seawall::telemetry
