// The pages that a policy names are read when it is loaded, so that no answer waits for a disk.
#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>
#include <variant>

#include <fmt/format.h>

#include "config/keys/website_keys.hpp"
#include "config/parse/text.hpp"

namespace seawall::config {
namespace {

// Every caller in a crowd may be sent one at once.
constexpr std::size_t largest_page = 128 * kibibyte;

// `visit` gets the key's path, and its page_settings or static_response.
void each_page(policy& loaded, const auto& visit) {
    const auto offer = [&visit](const std::string& path, auto& page) {
        if (!page.file.empty()) visit(path, page);
    };
    offer("error_page", loaded.error_page);
    for (limit& each : loaded.limits) {
        if (each.respond) offer(fmt::format("limits.{}.respond.file", each.name), *each.respond);
    }
    for (std::size_t index = 0; index < loaded.routes.size(); ++index) {
        route& each = loaded.routes[index];
        if (each.error_page) offer(fmt::format("routes[{}].error_page", index), *each.error_page);
        if (each.respond) offer(fmt::format("routes[{}].respond.file", index), *each.respond);
        for (std::size_t place = 0; place < each.fallbacks.size(); ++place) {
            if (auto* answer = std::get_if<static_response>(&each.fallbacks[place].action))
                offer(fmt::format("routes[{}].fallback[{}].respond.file", index, place), *answer);
        }
    }
}

// These return what is wrong.
std::string read_page_text(const std::string& file, std::string& into) {
    std::error_code error;
    // Reading a pipe would block.
    if (!std::filesystem::is_regular_file(file, error))
        return error ? "cannot be read: " + error.message() : "is not a regular file";
    std::ifstream stream{file, std::ios::binary};
    std::string text(largest_page + 1, '\0');
    stream.read(text.data(), static_cast<std::streamsize>(text.size()));
    if (!stream.is_open() || stream.bad()) return "cannot be read: " + std::generic_category().message(errno);
    into.assign(text, 0, static_cast<std::size_t>(stream.gcount()));
    if (into.size() > largest_page) return fmt::format("is larger than {} KiB", largest_page / kibibyte);
    return into.empty() ? "is empty" : "";
}

std::string read_page(page_settings& page) {
    if (std::string fault = read_page_text(page.file, page.text); !fault.empty()) return fault;
    std::string_view rest = page.text;
    while (const auto found = find_placeholder(rest)) {
        if (std::ranges::count(page_placeholders, found->name) == 0) {
            return fmt::format("has the unknown placeholder {}; the placeholders are {}",
                               quote(rest.substr(found->at, found->size)), fmt::join(page_placeholders, ", "));
        }
        rest.remove_prefix(found->at + found->size);
    }
    return {};
}

std::string read_page(static_response& answer) {
    const std::string ending = lower_case(std::filesystem::path{answer.file}.extension().string());
    if (!net::find_header(answer.headers, "Content-Type")) {
        if (ending == ".html" || ending == ".htm")
            answer.headers.push_back({"Content-Type", "text/html; charset=utf-8"});
        if (ending == ".json") answer.headers.push_back({"Content-Type", "application/json"});
    }
    return read_page_text(answer.file, answer.body);
}

}  // namespace

std::vector<std::string*> page_paths(policy& loaded) {
    std::vector<std::string*> paths;
    each_page(loaded, [&paths](const std::string&, auto& page) { paths.push_back(&page.file); });
    return paths;
}

void read_pages(policy& loaded, const std::filesystem::path& policy_file) {
    report found{policy_file.string()};
    each_page(loaded, [&](const std::string& path, auto& page) {
        const std::string fault = read_page(page);
        if (fault.empty()) return;
        const std::string name = loaded.from_environment.contains(path) ? "the file" : printable(page.file);
        found.add(path, position_near(loaded.positions, path).value_or(position{}), name + ' ' + fault);
    });
    found.throw_if_any();
}

}  // namespace seawall::config
