#include "route/session_cookie.hpp"

#include <algorithm>

#include "http/text.hpp"

namespace seawall::route {
namespace {

bool names_a_session(std::string_view name) {
    constexpr std::string_view part = "sess";
    constexpr std::string_view ending = "sid";
    if (!std::ranges::search(name, part, {}, http::to_lower).empty()) return true;
    return name.size() >= ending.size() && http::equals_ignoring_case(name.substr(name.size() - ending.size()), ending);
}

}  // namespace

std::string_view session_cookie(const http::field_list& fields) {
    if (!fields.has(http::known::cookie)) return {};
    for (const http::field& line : fields) {
        if (line.id != http::known::cookie) continue;
        for (std::string_view list = line.value; !list.empty();) {
            const std::string_view pair = list.substr(0, list.find(';'));
            list.remove_prefix(std::min(pair.size() + 1, list.size()));
            const std::size_t equals = pair.find('=');
            if (equals == std::string_view::npos || !names_a_session(http::trim(pair.substr(0, equals)))) continue;
            if (const std::string_view value = http::trim(pair.substr(equals + 1)); !value.empty()) return value;
        }
    }
    return {};
}

}  // namespace seawall::route
