#include "route/write_order.hpp"

#include <algorithm>
#include <string>
#include <variant>

#include <boost/crc.hpp>
#include <fmt/core.h>

#include "route/rules.hpp"

namespace seawall::route {
namespace {

// 17, cus_17, order-17 and long random names are ids. 3ds, oauth2, v1beta1 and gpt-4o:generate are not.
bool ends_in_an_id(const http::target& target) {
    constexpr std::size_t shortest_random = 12;
    constexpr std::string_view digits = "0123456789";
    constexpr auto none = std::string_view::npos;
    if (target.segments().empty()) return false;
    const std::string_view last = target.segments().back().name;
    if (last.find_first_of(digits) == none || last.find_first_of(".:") != none) return false;
    const std::size_t before_number = last.find_last_not_of(digits);
    return before_number == none || last.size() >= shortest_random || last[before_number] == '_' ||
           last[before_number] == '-';
}

// By an overflow, or by a fallback whose condition `holds`.
bool leads_into(const wiring& via, std::size_t queue, auto holds) {
    const std::string& name = via.policy.queues[queue].name;
    const auto falls_back = [&](const config::fallback& choice) {
        const auto* later = std::get_if<config::queue_fallback>(&choice.action);
        return later != nullptr && later->name == name && holds(choice.when);
    };
    return std::ranges::any_of(via.settings.fallbacks, falls_back) ||
           std::ranges::any_of(via.limits, [&](std::size_t each) { return via.policy.limits[each].overflow == name; });
}

// Short, since a key's length is bounded, and the same in every process.
std::string digest_of_origin(std::string_view origin) {
    boost::crc_optimal<64, 0x42F0E1EBA9EA3693> sum;
    sum.process_bytes(origin.data(), origin.size());
    return fmt::format("{:016x}", sum.checksum());
}

}  // namespace

// POSTs to a collection each add something of their own. In single file, one bad message would hold up all the rest,
// and a busy route would never leave its queue. Some APIs do update an item by POST, as in /customers/17.
bool write_commutes(const request& original, const wiring& via) {
    const bool is_queued_only_at_times = via.may_queue && !via.queue;
    return original.head.method == "POST" && !(is_queued_only_at_times && ends_in_an_id(original.target));
}

// Mistaking two URLs for one costs only time, so the query is left out, and the host unless it is a destination.
ordering order_of(const request& original, const wiring& via) {
    constexpr std::size_t longest_key = 200;
    if (!is_write(original.head.method)) return {};
    std::string key = "/";
    for (const http::segment& part : original.forwarded_segments()) key.append(part.name) += '/';
    key.erase(0, key.size() - std::min(key.size(), longest_key));
    if (original.destination) key.insert(0, digest_of_origin(original.destination->origin()));
    return {std::move(key), write_commutes(original, via)};
}

bool may_hold_earlier_write(const wiring& via, std::size_t queue) {
    return via.policy.queues[queue].to == via.dependency().name ||
           leads_into(via, queue, [](const config::condition&) { return true; });
}

bool expects_202(const request& original, const wiring& via, std::size_t queue) {
    return leads_into(via, queue, [&](const config::condition& when) {
        return original.meets(when, when.reasons.empty() ? "" : when.reasons.front());
    });
}

}  // namespace seawall::route
