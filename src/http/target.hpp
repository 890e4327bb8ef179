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

    // Ways in which some servers read a path and `segments` does not. A server may have any set of them.
    enum quirk : unsigned {
        splits_at_escaped_slash = 1,
        splits_at_backslash = 2,
        splits_at_escaped_backslash = 4,
        keeps_parameters = 8,
    };
    // Those that may make a difference to this path.
    unsigned quirks() const { return quirks_; }
    // Valid until the next call.
    std::span<const segment> segments_with(unsigned some_quirks) const;

    // A query parameter, decoded; nothing if it is missing or repeated.
    std::optional<std::string> parameter(std::string_view name) const;

private:
    bool split_if_plain();
    void resolve_dot_segments();
    // Returns the quirks that it met with.
    unsigned split(unsigned some_quirks, std::string& decoded, std::vector<segment>& into) const;

    std::string_view path_;
    std::string_view query_;
    std::string resolved_;
    std::string decoded_;
    std::vector<segment> segments_;
    unsigned quirks_ = 0;
    mutable std::string other_decoded_;
    mutable std::vector<segment> other_segments_;
};

}  // namespace seawall::http
