#include "core/wording.hpp"

#include <array>
#include <charconv>
#include <cmath>

namespace seawall::detail {

std::string format_number(double value, int digits) {
    std::array<char, 320> text{};  // enough for the largest double
    const bool whole = value >= std::pow(10, digits - 1);
    const auto format = whole ? std::chars_format::fixed : std::chars_format::general;
    const double shown = whole ? std::round(value) : value;
    return {text.data(), std::to_chars(text.data(), text.data() + text.size(), shown, format, whole ? 0 : digits).ptr};
}

std::string format_rounded(std::chrono::duration<double> span, int digits, std::chrono::seconds largest_unit) {
    using namespace std::chrono_literals;
    if (span > 0s && span < 1s) return format_number(span / 1ms, digits) + " ms";
    if (span < 2min || largest_unit < 1min) return format_number(span / 1s, digits) + " s";
    if (span < 2h || largest_unit < 1h) return format_number(span / 1min, digits) + " min";
    if (span < 48h || largest_unit < 24h) return format_number(span / 1h, digits) + " h";
    return format_number(span / 24h, digits) + " days";
}

std::string text_of(const std::exception_ptr& thrown) {
    try {
        std::rethrow_exception(thrown);
    } catch (const std::exception& error) {
        return error.what();
    } catch (...) {
        return "an exception of unknown type";
    }
}

}  // namespace seawall::detail
