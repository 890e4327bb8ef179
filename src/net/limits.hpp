// The process's own limit on sockets.
#pragma once

#include <sys/resource.h>

#include <cstddef>

namespace seawall::net {

// Raises the soft limit on open files, often 1024, to the hard one. Returns the limit in force.
inline std::size_t raise_descriptor_limit() {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    const rlimit raised{files.rlim_max, files.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : files.rlim_cur;
}

}  // namespace seawall::net
