#include "config/model/website_settings.hpp"

namespace seawall::config {

std::optional<placeholder> find_placeholder(std::string_view page) {
    for (std::size_t at = page.find("{{"); at != std::string_view::npos; at = page.find("{{", at + 1)) {
        const std::size_t end = page.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at + 2);
        if (end == std::string_view::npos) break;
        if (end > at + 2 && page.substr(end, 2) == "}}")
            return placeholder{at, end + 2 - at, page.substr(at + 2, end - at - 2)};
    }
    return std::nullopt;
}

}  // namespace seawall::config
