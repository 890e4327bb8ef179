// The attempt that this thread is running, from which a nested call inherits.
#pragma once

#include <seawall/attempt.hpp>

namespace seawall::detail {

inline constinit thread_local attempt* running_attempt = nullptr;

}  // namespace seawall::detail
