#include "core/process_use.hpp"

#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>

namespace seawall {
namespace {

namespace fs = std::filesystem;

// From a line such as "MemTotal:  2048 kB".
std::uint64_t bytes_labelled(const fs::path& file, std::string_view label) {
    std::ifstream lines{file};
    std::uint64_t kibibytes = 0;
    for (std::string line; std::getline(lines, line);) {
        if (line.starts_with(label)) std::istringstream{line.substr(label.size())} >> kibibytes;
    }
    return kibibytes * 1024;
}

// A limit binds every group below it. In a container only the top of the path may be there, as the mount itself.
void lower_to_group_limits(std::uint64_t& ceiling, const fs::path& mount, fs::path group, const char* file) {
    for (group = group.relative_path();; group = group.parent_path()) {
        std::uint64_t limit = 0;
        // Without a limit the file says "max", or a huge number.
        if (std::ifstream{mount / group / file} >> limit) ceiling = std::min(ceiling, limit);
        if (group.empty()) return;
    }
}

std::uint64_t count_descriptors(std::uint64_t ceiling) {
    constexpr const char* folder = "/proc/self/fd";
    // Since Linux 6.2 the folder's size is the count, which saves listing tens of thousands of entries.
    struct stat about{};
    if (::stat(folder, &about) == 0 && about.st_size > 0) return about.st_size;
    std::error_code error;
    std::uint64_t count = 0;
    for (fs::directory_iterator entry{folder, error}; entry != fs::directory_iterator{}; entry.increment(error))
        ++count;
    return error == std::errc::too_many_files_open ? ceiling : count;
}

}  // namespace

resource_use detail::read_memory_use(const fs::path& root) {
    // Mapped files are left out, because the kernel can take them back.
    resource_use use{bytes_labelled(root / "proc/self/status", "RssAnon:"),
                     bytes_labelled(root / "proc/meminfo", "MemTotal:")};
    // Each line is ID:CONTROLLERS:PATH. Version 2 names no controllers.
    std::ifstream groups{root / "proc/self/cgroup"};
    for (std::string id, controllers, group;
         std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, group);) {
        if (controllers.empty()) lower_to_group_limits(use.ceiling, root / "sys/fs/cgroup", group, "memory.max");
        if (controllers == "memory")
            lower_to_group_limits(use.ceiling, root / "sys/fs/cgroup/memory", group, "memory.limit_in_bytes");
    }
    return use;
}

pressure_reading read_pressure() {
    rlimit allowed{};
    ::getrlimit(RLIMIT_NOFILE, &allowed);
    return {detail::read_memory_use("/"), {count_descriptors(allowed.rlim_cur), allowed.rlim_cur}};
}

}  // namespace seawall
