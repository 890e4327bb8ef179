#include "route/cors.hpp"

#include <algorithm>

#include "http/text.hpp"

namespace seawall::route {
namespace {

bool fits_origin(std::string_view pattern, std::string_view origin) {
    const std::size_t star = pattern.find('*');
    if (star == std::string_view::npos) return origin == pattern;
    if (origin.size() < pattern.size() || !origin.starts_with(pattern.substr(0, star)) ||
        !origin.ends_with(pattern.substr(star + 1)))
        return false;
    const std::string_view labels = origin.substr(star, origin.size() - pattern.size() + 1);
    return labels.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-._") == std::string_view::npos;
}

}  // namespace

std::optional<std::string_view> preflight_method(const http::request_head& head) {
    if (head.method != "OPTIONS" || !head.fields.has("Origin")) return std::nullopt;
    return head.fields.only("Access-Control-Request-Method");
}

bool announces_header(const http::field_list& preflight, std::string_view name) {
    return http::has_token(preflight.only("Access-Control-Request-Headers").value_or(""), name);
}

std::string_view allowed_origin(const config::cors_settings& cors, const http::field_list& request) {
    if (std::ranges::count(cors.origins, "*") > 0) return "*";
    const std::string_view origin = request.only("Origin").value_or("");
    const auto fits = [origin](std::string_view pattern) { return fits_origin(pattern, origin); };
    return std::ranges::any_of(cors.origins, fits) ? origin : std::string_view{};
}

}  // namespace seawall::route
