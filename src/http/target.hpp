// A request target, read so that no spelling of a path can mean one thing to a route and another to a dependency.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace seawall::http {

struct segment {
    std::string_view name;  // percent-decoded, without `;parameters`, never empty
    std::size_t end = 0;    // where it ends in `target::path`
};

// Meant to be reused: it keeps its memory. It points into the text that it was given.
class target {
public:
    target() = default;
    target(const target&) = delete;
    target& operator=(const target&) = delete;

    // Returns what is wrong with the text, or nothing.
    std::optional<std::string_view> assign(std::string_view text);

    // As it came, except that dot segments are resolved.
    std::string_view path() const { return path_; }
    // As it came, with its `?`.
    std::string_view query() const { return query_; }

    std::span<const segment> segments() const { return segments_; }
    // The reading of a server that takes %2F and a backslash for a slash. Empty if the path has neither.
    std::span<const segment> loose_segments() const { return loose_segments_; }

    // A query parameter, decoded; nothing if it is missing or repeated.
    std::optional<std::string> parameter(std::string_view name) const;

private:
    bool split_if_plain();
    void resolve_dot_segments();
    void split(bool loosely, std::vector<segment>& into);

    std::string_view path_;
    std::string_view query_;
    std::string resolved_;
    std::string decoded_;
    std::vector<segment> segments_;
    std::vector<segment> loose_segments_;
};

}  // namespace seawall::http
