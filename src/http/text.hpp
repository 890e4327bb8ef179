// The small grammars that HTTP field values are made of.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace seawall::http {

constexpr char to_lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + ('a' - 'A')) : letter;
}

constexpr bool equals_ignoring_case(std::string_view left, std::string_view right) {
    return left.size() == right.size() && std::ranges::equal(left, right, {}, to_lower, to_lower);
}

constexpr bool starts_with_ignoring_case(std::string_view text, std::string_view prefix) {
    return equals_ignoring_case(text.substr(0, prefix.size()), prefix);
}

std::string_view trim(std::string_view text);

// Removes the first item from `list` and returns it, trimmed.
std::string_view take_item(std::string_view& list, char separator = ',');

// Whether a comma-separated list holds `token`, with or without an argument after `=`.
bool has_token(std::string_view list, std::string_view token);

// Digits only: no sign, no space, no overflow.
std::optional<std::uint64_t> parse_number(std::string_view digits, int base = 10);

// A number's digits, without allocating.
class digits {
public:
    explicit digits(std::uint64_t number, int base = 10)
        : size_{static_cast<std::size_t>(std::to_chars(text_.begin(), text_.end(), number, base).ptr - text_.data())} {}
    operator std::string_view() const { return {text_.data(), size_}; }

private:
    std::array<char, 20> text_;
    std::size_t size_;
};

// The value for a Date field. Valid until the thread's next call.
std::string_view current_date();
// Reads all three forms of RFC 9110, section 5.6.7.
std::optional<std::chrono::sys_seconds> parse_date(std::string_view text);

}  // namespace seawall::http
