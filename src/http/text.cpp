#include "http/text.hpp"

#include <ctime>
#include <string>

namespace seawall::http {
namespace {

constexpr const char* preferred_date_format = "%a, %d %b %Y %H:%M:%S GMT";

}  // namespace

std::string_view trim(std::string_view text) {
    const std::size_t first = text.find_first_not_of(" \t");
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(" \t") - first + 1);
}

std::string_view take_item(std::string_view& list, char separator) {
    const std::string_view item = list.substr(0, list.find(separator));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
    return trim(item);
}

bool has_token(std::string_view list, std::string_view token) {
    while (!list.empty()) {
        std::string_view item = take_item(list);
        if (equals_ignoring_case(take_item(item, '='), token)) return true;
    }
    return false;
}

std::optional<std::uint64_t> parse_number(std::string_view digits, int base) {
    std::uint64_t number = 0;
    const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
    if (error != std::errc{} || stop != digits.data() + digits.size()) return std::nullopt;
    return number;
}

std::string_view current_date() {
    thread_local std::time_t printed_at = 0;
    thread_local std::array<char, sizeof "Sun, 06 Nov 1994 08:49:37 GMT"> printed;
    if (const std::time_t now = std::time(nullptr); now != printed_at) {
        std::tm parts{};
        std::strftime(printed.data(), printed.size(), preferred_date_format, ::gmtime_r(&now, &parts));
        printed_at = now;
    }
    return {printed.data(), printed.size() - 1};
}

std::optional<std::chrono::sys_seconds> parse_date(std::string_view text) {
    const std::string terminated{text};
    for (const char* format : {preferred_date_format, "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"}) {
        std::tm parts{};
        const char* const rest = ::strptime(terminated.c_str(), format, &parts);
        if (rest != nullptr && *rest == '\0') return std::chrono::sys_seconds{std::chrono::seconds{::timegm(&parts)}};
    }
    return std::nullopt;
}

}  // namespace seawall::http
