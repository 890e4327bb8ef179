// The version of these headers. CMake, the Conan recipe and `seawall --version` all read it from here.
#pragma once

// Macros, so that `#if` can test them.
// NOLINTBEGIN(*-macro-to-enum)
#define SEAWALL_VERSION_MAJOR 0
#define SEAWALL_VERSION_MINOR 2
#define SEAWALL_VERSION_PATCH 0
// NOLINTEND(*-macro-to-enum)

// 1.2.3 is 10203.
#define SEAWALL_VERSION (SEAWALL_VERSION_MAJOR * 10000 + SEAWALL_VERSION_MINOR * 100 + SEAWALL_VERSION_PATCH)

#define SEAWALL_DETAIL_QUOTE(text) #text
#define SEAWALL_DETAIL_DOTTED(a, b, c) SEAWALL_DETAIL_QUOTE(a) "." SEAWALL_DETAIL_QUOTE(b) "." SEAWALL_DETAIL_QUOTE(c)

// "1.2.3"
#define SEAWALL_VERSION_STRING \
    SEAWALL_DETAIL_DOTTED(SEAWALL_VERSION_MAJOR, SEAWALL_VERSION_MINOR, SEAWALL_VERSION_PATCH)
