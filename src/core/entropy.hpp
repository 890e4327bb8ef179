// A seed that differs between processes.
#pragma once

#include <cstdint>
#include <random>

namespace seawall::detail {

inline std::uint64_t fresh_seed() {
    std::random_device device;
    return std::uint64_t{device()} << 32 | device();
}

}  // namespace seawall::detail
