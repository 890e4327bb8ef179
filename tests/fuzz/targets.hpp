// What is fuzzed. Each target takes any bytes, and aborts if a promise is broken.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace seawall::fuzz {

void policy_values(std::string_view input);
void header_values(std::string_view input);
void paths(std::string_view input);
void exchanges(std::string_view input);

inline void require(bool holds, const char* promise) {
    if (holds) return;
    std::fprintf(stderr, "broken: %s\n", promise);
    std::abort();
}

}  // namespace seawall::fuzz
