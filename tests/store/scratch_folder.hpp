// A temporary folder, and what a test finds in it.
#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "queue/scratch_folder.hpp"

namespace seawall::store {

using queue::scratch_folder;

inline std::string contents_of(const std::filesystem::path& file) {
    std::ostringstream text;
    text << std::ifstream{file, std::ios::binary}.rdbuf();
    return text.str();
}

}  // namespace seawall::store
