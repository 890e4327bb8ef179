// Reading the JSON objects that tokens and key sets are made of.
#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>

namespace seawall::identity {

inline std::optional<boost::json::object> parse_object(std::string_view text) {
    boost::json::error_code error;
    boost::json::value parsed = boost::json::parse(text, error);
    if (!parsed.is_object()) return std::nullopt;
    return std::move(parsed.get_object());
}

// Empty if the member is missing, or is not text.
inline std::string_view text_at(const boost::json::object& fields, std::string_view name) {
    const boost::json::value* found = fields.if_contains(name);
    return found != nullptr && found->is_string() ? std::string_view{found->get_string()} : std::string_view{};
}

}  // namespace seawall::identity
