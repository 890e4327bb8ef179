// Loads a policy. Each function throws bad_file, with every problem that it found.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "config/model/policy.hpp"
#include "config/parse/problem.hpp"

namespace seawall::config {

// `allowed` is for reading a file away from its secrets. Such a policy has gaps, listed in `unread`: never run it.
enum class unset_variables { refused, allowed };

policy load_file(const std::filesystem::path& file, unset_variables unset = unset_variables::refused);
// The same, but the pages that it names are not read, and need not exist.
policy load_without_pages(const std::filesystem::path& file, unset_variables unset = unset_variables::refused);

// `name` stands for the file in messages.
policy load_text(std::string_view text, const std::string& name = "policy",
                 unset_variables unset = unset_variables::refused);

// The policy of `seawall run --to URL`: every request goes to one dependency, `upstream`, with all defaults.
// `admin` is an address, or `off`. With an address, the token is that in SEAWALL_ADMIN_TOKEN.
policy single_dependency(const std::string& url, const std::optional<std::string>& listen = {},
                         const std::optional<std::string>& admin = {});

}  // namespace seawall::config
