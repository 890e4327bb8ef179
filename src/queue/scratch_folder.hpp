// A private temporary folder that goes with its owner, for state that must not outlast a drill or a test.
#pragma once

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

namespace seawall::queue {

class scratch_folder {
public:
    scratch_folder() {
        std::string name = std::filesystem::temp_directory_path() / "seawall-XXXXXX";
        if (!mkdtemp(name.data())) throw std::system_error{errno, std::generic_category(), "cannot make " + name};
        path_ = name;
    }
    scratch_folder(const scratch_folder&) = delete;
    ~scratch_folder() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
};

}  // namespace seawall::queue
