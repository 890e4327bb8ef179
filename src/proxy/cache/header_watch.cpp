#include "proxy/cache/header_watch.hpp"

#include <algorithm>
#include <chrono>
#include <functional>

#include <fmt/core.h>

#include "http/text.hpp"
#include "proxy/cache/answer_keys.hpp"
#include "route/field_roles.hpp"

namespace seawall::proxy {
namespace {

// Each of these tells answers apart for a reason, however often it changes.
bool is_meant_to_differ(std::string_view name) {
    return route::is_credential(name) || http::starts_with_ignoring_case(name, "If-") ||
           http::has_token("Range, Referer, baggage", name);
}

}  // namespace

void header_watch::see(const request& original, const config::route& on, notice_board& board) {
    constexpr std::size_t most_headers = 32;
    constexpr std::size_t longest_name = 64;
    constexpr std::uint64_t looks_before_sampling = 256;
    if (original.arrived < next_look_.load(std::memory_order_relaxed) || !is_plain_read(original)) return;
    const std::unique_lock lock{mutex_, std::try_to_lock};
    if (!lock) return;
    if (++looks_ > looks_before_sampling)
        next_look_.store(original.arrived + std::chrono::milliseconds{10}, std::memory_order_relaxed);

    for (const http::field& line : original.head.fields) {
        auto known = std::ranges::find_if(
            headers_, [&](const record& each) { return http::equals_ignoring_case(each.name, line.name); });
        if (known == headers_.end()) {
            if (headers_.size() == most_headers || line.name.size() > longest_name || is_harmless(line.name, on) ||
                is_meant_to_differ(line.name)) {
                continue;
            }
            known = headers_.insert(known, {.name = std::string{line.name}, .run_began = looks_});
        }
        see_value(*known, line.value, on, board, original.arrived);
    }
}

void header_watch::see_value(record& header, std::string_view value, const config::route& on, notice_board& board,
                             instant now) {
    const std::uint64_t hash = std::hash<std::string_view>{}(value);
    const auto mark = static_cast<std::uint32_t>(hash >> 32) | 1;
    const bool repeats = std::exchange(header.recent[hash % header.recent.size()], mark) == mark;
    // A header whose values repeat names a user or a choice. One that most requests lack does little harm.
    if (repeats || 2 * (header.run + 1) < looks_ - header.run_began) {
        if (repeats) header.needed = std::min<std::uint64_t>(2 * header.needed, 100'000);
        header.run = 0;
        header.run_began = looks_;
        if (blamed_ == header.name) board.withdraw("ignore_headers " + on.name);
        return;
    }
    if (++header.run < header.needed) return;
    blamed_ = header.name;
    board.post(
        "ignore_headers " + on.name,
        {.what = fmt::format("The header {} is new on every request to route {}", header.name, on.name),
         .doing = "No two requests match, so `stale`, `cache` and `collapse` can seldom reuse a response.",
         .advice = fmt::format("If it changes no answer and names no user, add `ignore_headers: [{}]` to the route.",
                               header.name)},
        now);
}

}  // namespace seawall::proxy
