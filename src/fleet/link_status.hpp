// Whether limits are being shared.
#pragma once

#include <cstdint>
#include <string>

namespace seawall::fleet {

struct link_status {
    std::string fault;  // empty while Redis answers
    std::uint64_t local_decisions = 0;
};

}  // namespace seawall::fleet
