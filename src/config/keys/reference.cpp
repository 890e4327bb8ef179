#include "config/keys/reference.hpp"

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "config/keys/keys.hpp"

namespace seawall::config {
namespace {

// A section of the file, and where it stands.
struct key_table {
    std::string path;
    const shape* section;
};

std::string path_of_key(const std::string& path, const shape& row) {
    return fmt::format("{}{}{}", path, path.empty() ? "" : ".", row.key);
}

std::string path_of_parts(const std::string& path, const shape& value) {
    return path + (value.is == shape::form::map ? ".NAME" : value.is == shape::form::list ? "[]" : "");
}

void collect_tables(const shape& value, const std::string& path, std::vector<key_table>& into) {
    const bool is_section = value.is == shape::form::section;
    if (is_section) into.push_back({path, &value});
    for (const shape& part : value.parts)
        collect_tables(part, is_section ? path_of_key(path, part) : path_of_parts(path, value), into);
}

bool reads_the_same(const shape& one, const shape& other) {
    return one.is == other.is && one.type == other.type && one.initial == other.initial && one.key == other.key &&
           one.help == other.help && one.required == other.required &&
           std::ranges::equal(one.parts, other.parts, reads_the_same);
}

bool has_row(const key_table& table, const shape& row) {
    return std::ranges::any_of(table.section->parts, [&](const shape& own) { return reads_the_same(own, row); });
}

std::ptrdiff_t depth_of(const key_table& table) {
    return std::ranges::count(table.path, '.') + std::ranges::count(table.path, '[');
}

// The anchor is the one that GitHub gives the table's heading.
std::string link_to(const key_table& table, std::string_view text) {
    std::string anchor;
    for (const unsigned char each : table.path) {
        if (std::isalnum(each) != 0 || each == '_') anchor += static_cast<char>(std::tolower(each));
    }
    return fmt::format("[{}](#{})", text, anchor);
}

class reference_page {
public:
    explicit reference_page(const shape& policy) { collect_tables(policy, "", tables_); }

    std::string text() const {
        std::vector<std::string> printed;
        for (const key_table& table : tables_) {
            if (&printed_for(*table.section) == &table) printed.push_back(describe(table));
        }
        return fmt::format("{}", fmt::join(printed, "\n"));
    }

private:
    // Sections with the same keys share one table, which stands at the least nested of them.
    const key_table& printed_for(const shape& section) const {
        const auto rank = [&](const key_table& table) {
            return std::pair{!std::ranges::equal(table.section->parts, section.parts, reads_the_same), depth_of(table)};
        };
        return *std::ranges::min_element(tables_, {}, rank);
    }

    // An earlier table whose keys this one has too, with enough rows alike to be worth a link.
    const key_table* extended_by(const key_table& table) const {
        constexpr std::ptrdiff_t fewest_shared = 3;
        const auto has_key = [&](const shape& row) {
            return std::ranges::count(table.section->parts, row.key, &shape::key) > 0;
        };
        const auto is_shared = [&](const shape& row) { return has_row(table, row); };
        for (const key_table& earlier : tables_) {
            if (&earlier == &table) break;
            const std::vector<shape>& rows = earlier.section->parts;
            if (&printed_for(*earlier.section) == &earlier && std::ranges::all_of(rows, has_key) &&
                std::ranges::count_if(rows, is_shared) >= fewest_shared)
                return &earlier;
        }
        return nullptr;
    }

    std::string type_in_words(const shape& value) const {
        switch (value.is) {
            case shape::form::word: return literal(value.type);
            case shape::form::section: return link_to(printed_for(value), "keys");
            case shape::form::list: return "list of " + type_in_words(value.parts.front());
            case shape::form::map: return "map of " + type_in_words(value.parts.front());
            default: break;
        }
        std::string words{value.type};
        for (const shape& part : value.parts) {
            if (!words.empty()) words += &part == &value.parts.back() ? " or " : ", ";
            words += type_in_words(part);
        }
        return words;
    }

    std::string describe(const key_table& table) const {
        std::string text = fmt::format("### {}\n\n", table.path.empty() ? "Top level" : literal(table.path));
        std::vector<std::string> sharers;
        for (const key_table& other : tables_) {
            if (&other != &table && &printed_for(*other.section) == &table) sharers.push_back(literal(other.path));
        }
        if (!sharers.empty()) text += fmt::format("The same keys go under {}.\n\n", fmt::join(sharers, " and "));

        const key_table* base = extended_by(table);
        if (base != nullptr)
            text +=
                fmt::format("The keys of {}, with these added or changed:\n\n", link_to(*base, literal(base->path)));
        text += "| Key | Type | Default | Meaning |\n|---|---|---|---|\n";
        for (const shape& row : table.section->parts) {
            if (base != nullptr && has_row(*base, row)) continue;
            text += fmt::format("| `{}` | {} | {} | {} |\n", row.key, type_in_words(row),
                                row.required ? "required" : row.initial, row.help);
        }
        return text;
    }

    std::vector<key_table> tables_;  // in the order of the keys
};

}  // namespace

shape policy_shape() {
    policy defaults;
    const defined_names none;
    return policy_keys(defaults, none).shape;
}

std::string reference_tables() {
    const shape keys = policy_shape();
    return reference_page{keys}.text();
}

}  // namespace seawall::config
