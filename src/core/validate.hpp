// For constructors: refuse bad options before anything is built from them.
#pragma once

#include <seawall/options.hpp>

namespace seawall::detail {

template <class Options>
const Options& validated(const Options& options) {
    if (const auto error = validate(options)) throw invalid_options{*error};
    return options;  // NOLINT(bugprone-return-const-ref-from-parameter): used within the expression that calls it
}

}  // namespace seawall::detail
