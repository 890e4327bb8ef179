#include "route/kinds.hpp"

#include <algorithm>
#include <array>

#include "route/redaction.hpp"

namespace seawall::route {
namespace {

constexpr std::size_t deepest_shape = 6;   // segments after the route's prefix
constexpr std::size_t longest_shape = 96;  // bytes, after which no segment is added
constexpr std::size_t longest_page_name = 32;
constexpr std::size_t longest_rpc_name = 96;

// A site has many pages at the top and a service many methods. Further down, many segments are more likely values.
constexpr path_shapes::allowance at_the_top{.passing = 12, .rows = 12};
constexpr path_shapes::allowance further_down{.passing = 12, .rows = 4};
constexpr path_shapes::allowance in_an_rpc{.passing = 64, .rows = 24};

bool is_common_method(std::string_view method) {
    constexpr auto common = std::to_array<std::string_view>({"GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS",
                                                             "QUERY", "TRACE", "PROPFIND", "PROPPATCH", "REPORT",
                                                             "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "PURGE"});
    return std::ranges::find(common, method) != common.end();
}

bool looks_like_a_value(std::string_view segment) {
    const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
    // Versions of an API, such as v2, fail apart.
    if (segment.size() <= 3 && segment.starts_with('v') && std::ranges::all_of(segment.substr(1), is_digit))
        return false;
    return segment.size() > longest_page_name || std::ranges::any_of(segment, is_digit) ||
           looks_like_a_token(segment) || segment.find_first_of("@=?", 1) != std::string_view::npos;
}

// Escapes what is not printable, and what has a meaning in a kind.
void append_segment(std::string& kind, std::string_view segment) {
    kind += '/';
    for (const char letter : segment) {
        const auto byte = static_cast<unsigned char>(letter);
        if (byte > ' ' && byte < 0x7f && letter != '/' && letter != '%' && letter != '*') {
            kind += letter;
        } else {
            kind += {'%', "0123456789ABCDEF"[byte / 16], "0123456789ABCDEF"[byte % 16]};
        }
    }
}

}  // namespace

kind_namer::kind_namer(const config::route& route, const config::policy& policy, path_shapes& shapes)
    : shapes_{shapes},
      start_{shapes.start(route.name)},
      depth_{route.segments.size()},
      owner_{" (route " + route.name + ')'},
      shows_owner_{!route.host.empty() || !route.match_headers.empty() || policy.listeners.size() > 1},
      tcp_{!route.respond && config::find_named(policy.dependencies, route.to)->tcp} {
    for (const std::string& segment : route.segments) {
        if (segment == "*") {
            prefix_ += "/*";
        } else {
            append_segment(prefix_, segment);
        }
    }
    if (tcp_) prefix_ = "TCP " + route.listener;
}

kind_namer::kind_namer(const config::queue_settings& queue, path_shapes& shapes)
    : shapes_{shapes},
      start_{shapes.start("queue " + queue.name)},
      depth_{1},
      owner_{" (queue " + queue.name + ')'},
      shows_owner_{true} {}

std::string_view kind_namer::name(std::string_view method, const http::target& target, bool grpc,
                                  std::optional<instant> now, std::string& storage) const {
    if (tcp_) return prefix_;
    const bool common = is_common_method(method);
    storage.assign(grpc ? "gRPC" : common ? method : "OTHER") += ' ';
    storage += prefix_;
    const auto segments = target.segments();
    add_shape(segments.subspan(std::min(depth_, segments.size())), grpc, now, storage);
    if (storage.back() == ' ') storage += '/';
    // With an odd method or an odd spelling of the path, another route could arrive at the same text.
    if (shows_owner_ || !common || target.quirks() != 0) storage += owner_;
    return storage;
}

void kind_namer::add_shape(std::span<const http::segment> rest, bool grpc, std::optional<instant> now,
                           std::string& kind) const {
    const std::size_t full = kind.size() + longest_shape;
    path_shapes::position at = start_;
    for (std::size_t depth = 0; depth < rest.size(); ++depth) {
        if (depth == deepest_shape || kind.size() >= full) {
            kind += "/**";
            return;
        }
        const std::string_view segment = rest[depth].name;
        if (grpc ? segment.size() <= longest_rpc_name : !looks_like_a_value(segment)) {
            const path_shapes::position next = path_shapes::after(at, segment);
            const path_shapes::allowance allowed = grpc ? in_an_rpc : depth == 0 ? at_the_top : further_down;
            if (now ? shapes_.is_name(at, next, allowed, *now) : shapes_.would_be_name(at, next, allowed)) {
                append_segment(kind, segment);
                at = next;
                continue;
            }
        }
        kind += "/*";
        at = path_shapes::after(at, {});
    }
}

std::string unrouted_kind(std::string_view method, const http::target& target) {
    constexpr std::size_t deepest = 2;
    std::string kind{is_common_method(method) ? method : "OTHER"};
    kind += ' ';
    const auto segments = target.segments();
    for (const http::segment& each : segments.first(std::min(deepest, segments.size()))) {
        if (looks_like_a_value(each.name)) {
            kind += "/*";
        } else {
            append_segment(kind, each.name);
        }
    }
    if (segments.empty()) kind += '/';
    if (segments.size() > deepest) kind += "/**";
    return kind + " (no route)";
}

}  // namespace seawall::route
