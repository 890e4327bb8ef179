#include "http/target.hpp"

#include <algorithm>

#include "http/text.hpp"

namespace seawall::http {
namespace {

// Removes one character, or one escape, from the front. A stray % stands for itself.
char take_decoded(std::string_view& text) {
    if (text.size() >= 3 && text[0] == '%') {
        if (const auto code = parse_number(text.substr(1, 2), 16)) {
            text.remove_prefix(3);
            return static_cast<char>(*code);
        }
    }
    const char plain = text[0];
    text.remove_prefix(1);
    return plain;
}

std::string decode_form(std::string_view text) {
    std::string decoded;
    while (!text.empty()) {
        const bool space = text[0] == '+';
        const char letter = take_decoded(text);
        decoded += space ? ' ' : letter;
    }
    return decoded;
}

// 1 for `.`, 2 for `..`, however they are escaped; 0 for any other segment.
int count_dots(std::string_view raw) {
    int dots = 0;
    while (!raw.empty()) {
        if (take_decoded(raw) != '.' || ++dots > 2) return 0;
    }
    return dots;
}

unsigned quirk_to_split_at(char raw, char decoded) {
    if (raw == '\\') return target::splits_at_backslash;
    if (decoded == '\\') return target::splits_at_escaped_backslash;
    if (decoded == '/' && raw != '/') return target::splits_at_escaped_slash;
    return 0;
}

bool has_dot_segment(std::span<const segment> segments) {
    return std::ranges::any_of(segments, [](const segment& part) { return part.name == "." || part.name == ".."; });
}

}  // namespace

std::optional<std::string_view> target::assign(std::string_view text) {
    if (text.find('#') != std::string_view::npos) return "the request target has a fragment";
    path_ = text.substr(0, text.find('?'));
    query_ = text.substr(path_.size());
    segments_.clear();
    quirks_ = 0;
    if (path_.empty()) path_ = "/";
    if (path_ == "*" || split_if_plain()) return std::nullopt;

    if (path_.find("%00") != std::string_view::npos) return "the path has a NUL";
    resolve_dot_segments();

    quirks_ = split(0, decoded_, segments_);
    // Some servers would resolve these and some would not, so no route can be said to match.
    if (has_dot_segment(segments_) || has_dot_segment(segments_with(quirks_ & ~keeps_parameters))) {
        return "the path has a disguised dot segment";
    }
    return std::nullopt;
}

std::span<const segment> target::segments_with(unsigned some_quirks) const {
    if (some_quirks == 0) return segments_;
    split(some_quirks, other_decoded_, other_segments_);
    return other_segments_;
}

// Most paths have nothing to decode or resolve, and their segments can point straight into the text.
bool target::split_if_plain() {
    std::size_t start = 0;
    for (std::size_t at = 0; at <= path_.size(); ++at) {
        const char letter = at < path_.size() ? path_[at] : '/';
        if (letter == '/') {
            if (at > start) segments_.push_back({path_.substr(start, at - start), at});
            start = at + 1;
        } else if (letter == '%' || letter == '\\' || letter == ';' || (letter == '.' && at == start)) {
            segments_.clear();
            return false;
        }
    }
    return true;
}

// RFC 3986, section 5.2.4.
void target::resolve_dot_segments() {
    resolved_.clear();
    for (std::string_view rest = path_; !rest.empty();) {
        const std::string_view with_slash = rest.substr(0, rest.find('/', 1));
        rest.remove_prefix(with_slash.size());
        const int dots = count_dots(with_slash.substr(1));
        if (dots == 0) resolved_ += with_slash;
        if (dots == 2 && !resolved_.empty()) resolved_.resize(resolved_.rfind('/'));
        if (dots > 0 && rest.empty()) resolved_ += '/';
    }
    path_ = resolved_;
}

unsigned target::split(unsigned some_quirks, std::string& decoded, std::vector<segment>& into) const {
    into.clear();
    decoded.clear();
    // Segments point into this, so it must not move while it grows.
    if (decoded.capacity() < path_.size()) decoded.reserve(path_.size());
    unsigned met = 0;
    std::size_t start = 0;
    bool in_parameters = false;
    const auto end_segment = [&](std::size_t end) {
        if (decoded.size() > start) into.push_back({std::string_view{decoded}.substr(start), end});
        start = decoded.size();
        in_parameters = false;
    };
    for (std::string_view rest = path_; !rest.empty();) {
        const std::size_t position = path_.size() - rest.size();
        const char raw = rest[0];
        const char letter = take_decoded(rest);
        const unsigned splitting = quirk_to_split_at(raw, letter);
        met |= raw == ';' ? unsigned{keeps_parameters} : splitting;
        if (raw == '/' || (some_quirks & splitting) != 0) {
            end_segment(position);
        } else if (raw == ';' && (some_quirks & keeps_parameters) == 0) {
            in_parameters = true;
        } else if (!in_parameters) {
            decoded += letter;
        }
    }
    end_segment(path_.size());
    return met;
}

std::optional<std::string> target::parameter(std::string_view name) const {
    std::optional<std::string> found;
    for (std::string_view rest = query_.substr(query_.empty() ? 0 : 1); !rest.empty();) {
        std::string_view pair = take_item(rest, '&');
        if (decode_form(take_item(pair, '=')) != name) continue;
        if (found) return std::nullopt;
        found = decode_form(pair);
    }
    return found;
}

}  // namespace seawall::http
