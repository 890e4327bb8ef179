// One metric, read from Prometheus's text format.
#pragma once

#include <optional>
#include <string_view>

namespace seawall::supervisor {

struct value_range {
    double lowest = 0;
    double highest = 0;
};

// Over every series of `name`. With `{labels}`, written as in the text, it is only that one.
std::optional<value_range> read_metric(std::string_view text, std::string_view name);

}  // namespace seawall::supervisor
