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

bool has_dot_segment(std::span<const segment> segments) {
    return std::ranges::any_of(segments, [](const segment& part) { return part.name == "." || part.name == ".."; });
}

}  // namespace

std::optional<std::string_view> target::assign(std::string_view text) {
    if (text.find('#') != std::string_view::npos) return "the request target has a fragment";
    path_ = text.substr(0, text.find('?'));
    query_ = text.substr(path_.size());
    segments_.clear();
    loose_segments_.clear();
    if (path_.empty()) path_ = "/";
    if (path_ == "*" || split_if_plain()) return std::nullopt;

    if (path_.find("%00") != std::string_view::npos) return "the path has a NUL";
    resolve_dot_segments();

    // Segments point into this, so it must not move while it grows. Each of the two readings is at most the path.
    decoded_.clear();
    if (decoded_.capacity() < 2 * path_.size()) decoded_.reserve(2 * path_.size());
    split(false, segments_);
    split(true, loose_segments_);
    // Some servers would resolve these and some would not, so no route can be said to match.
    if (has_dot_segment(segments_) || has_dot_segment(loose_segments_)) return "the path has a disguised dot segment";
    if (std::ranges::equal(segments_, loose_segments_, {}, &segment::name, &segment::name)) loose_segments_.clear();
    return std::nullopt;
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

void target::split(bool loosely, std::vector<segment>& into) {
    std::size_t start = decoded_.size();
    bool in_parameters = false;
    const auto end_segment = [&](std::size_t end) {
        if (decoded_.size() > start) into.push_back({std::string_view{decoded_}.substr(start), end});
        start = decoded_.size();
        in_parameters = false;
    };
    for (std::string_view rest = path_; !rest.empty();) {
        const std::size_t position = path_.size() - rest.size();
        const char raw = rest[0];
        const char letter = take_decoded(rest);
        if (raw == '/' || (loosely && (letter == '/' || letter == '\\'))) {
            end_segment(position);
        } else if (raw == ';') {
            in_parameters = true;
        } else if (!in_parameters) {
            decoded_ += letter;
        }
    }
    end_segment(path_.size());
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
