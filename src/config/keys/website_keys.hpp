// The keys for browsers and for fixed answers, and the files that they name.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "config/model/policy.hpp"
#include "config/parse/binding.hpp"

namespace seawall::config {

binding error_page_keys(page_settings& into);
binding own_error_page_keys(std::optional<page_settings>& into);
binding cors_keys(std::optional<cors_settings>& into);
binding response_header_keys(header_edits& into);
binding fixed_answer_keys(std::optional<static_response>& into);
// A host, or `*.` and a domain.
binding host_pattern(std::string& into);
binding matched_headers(net::header_list& into);

void check_website_keys(const policy& loaded, const route& checked, const std::string& path, report& found);

// The path of every `error_page`, and of every `respond.file`.
std::vector<std::string*> page_paths(policy& loaded);
// Throws bad_file in the name of `policy_file`.
void read_pages(policy& loaded, const std::filesystem::path& policy_file);

}  // namespace seawall::config
