#include "telemetry/trace_context.hpp"

#include <charconv>

#include <seawall/random.hpp>

#include "core/entropy.hpp"

namespace seawall::telemetry {
namespace {

constexpr std::string_view hex_digits = "0123456789abcdef";

random_source& id_source() {
    thread_local random_source source{detail::fresh_seed()};
    return source;
}

// Zero means "none".
std::uint64_t fresh_id() {
    const std::uint64_t id = id_source().next();
    return id != 0 ? id : 1;
}

std::optional<std::uint64_t> read_hex(std::string_view digits) {
    if (digits.find_first_not_of(hex_digits) != std::string_view::npos) return std::nullopt;
    std::uint64_t value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
    return value;
}

}  // namespace

// VERSION-TRACE-SPAN-FLAGS, of 2, 32, 16 and 2 digits.
std::optional<trace_context> trace_context::parse(std::string_view traceparent) {
    constexpr std::size_t length = 55;
    if (traceparent.size() < length || traceparent[2] != '-' || traceparent[35] != '-' || traceparent[52] != '-') {
        return std::nullopt;
    }
    const auto version = read_hex(traceparent.substr(0, 2));
    const auto high = read_hex(traceparent.substr(3, 16));
    const auto low = read_hex(traceparent.substr(19, 16));
    const auto parent = read_hex(traceparent.substr(36, 16));
    const auto flags = read_hex(traceparent.substr(53, 2));
    if (!version || !high || !low || !parent || !flags) return std::nullopt;
    if (*version == 0xff || (*high == 0 && *low == 0) || *parent == 0) return std::nullopt;
    // Only a later version may add fields.
    if (traceparent.size() > length && (*version == 0 || traceparent[length] != '-')) return std::nullopt;
    return trace_context{*high, *low, *parent, (*flags & 1) != 0};
}

trace_context trace_context::begin(double sampled_share) {
    return {.trace_high = fresh_id(), .trace_low = fresh_id(), .sampled = id_source().chance(sampled_share)};
}

trace_context trace_context::child() const {
    return {trace_high, trace_low, fresh_id(), sampled};
}

std::string trace_context::traceparent() const {
    return "00-" + trace_id() + '-' + hex_id(span) + (sampled ? "-01" : "-00");
}

std::string trace_context::trace_id() const {
    return hex_id(trace_high) + hex_id(trace_low);
}

std::string hex_id(std::uint64_t id) {
    std::string digits(16, '0');
    for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit, id >>= 4) *digit = hex_digits[id % 16];
    return digits;
}

}  // namespace seawall::telemetry
