// How messages write numbers and durations. The exact form, as in a policy file, is in units.hpp.
#pragma once

#include <chrono>
#include <exception>
#include <string>
#include <string_view>

namespace seawall::detail {

// To `digits` significant digits, or to a whole number if that has more: 2.78, 1200.
std::string format_number(double value, int digits = 3);

// Such as "250 ms", "90 s" or "3.5 days", in no unit above `largest_unit`.
std::string format_rounded(std::chrono::duration<double> span, int digits = 3,
                           std::chrono::seconds largest_unit = std::chrono::days{1});

// Such as "1 call" and "2 calls". `plural` is for a noun that does not just add an s.
template <class Count>
std::string counted(Count count, std::string_view noun, std::string_view plural = {}) {
    const std::string number = format_number(static_cast<double>(count));
    if (number == "1") return "1 " + std::string{noun};
    return number + ' ' + (plural.empty() ? std::string{noun} + 's' : std::string{plural});
}

std::string text_of(const std::exception_ptr& thrown);

}  // namespace seawall::detail
