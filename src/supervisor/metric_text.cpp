#include "supervisor/metric_text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "http/text.hpp"

namespace seawall::supervisor {

std::optional<value_range> read_metric(std::string_view text, std::string_view name) {
    std::optional<value_range> range;
    while (!text.empty()) {
        std::string_view line = http::take_item(text, '\n');
        if (!line.starts_with(name)) continue;
        line.remove_prefix(name.size());
        // A label's value may hold a brace, but what follows the labels cannot.
        if (line.starts_with('{')) line.remove_prefix(line.rfind('}') + 1);
        if (!line.starts_with(' ') && !line.starts_with('\t')) continue;
        line = http::trim(line);
        if (line.starts_with('+')) line.remove_prefix(1);
        double value = 0;
        if (std::from_chars(line.data(), line.data() + line.size(), value).ec != std::errc{} || std::isnan(value))
            continue;
        range = range ? value_range{std::min(range->lowest, value), std::max(range->highest, value)}
                      : value_range{value, value};
    }
    return range;
}

}  // namespace seawall::supervisor
