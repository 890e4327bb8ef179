#include "proxy/request/stream_records.hpp"

#include <algorithm>

#include "proxy/request/usual_waits.hpp"

namespace seawall::proxy {
namespace {

std::uint32_t record_key(std::string_view kind) {
    return std::max(usual_waits::key_of(kind), 1U);
}

}  // namespace

stream_record* stream_records::find(std::string_view kind) {
    if (!in_use_.load(std::memory_order_relaxed)) return nullptr;
    const std::uint32_t key = record_key(kind);
    for (stream_record& each : records_) {
        const std::uint32_t held = each.key.load(std::memory_order_relaxed);
        if (held == key) return &each;
        // They are filled from the front.
        if (held == 0) break;
    }
    return nullptr;
}

stream_record& stream_records::add(std::string_view kind, instant now) {
    stream_record* found = find(kind);
    if (found == nullptr) {
        found = &*std::ranges::min_element(records_, {}, [](const stream_record& each) { return each.used.load(); });
        found->starts = found->prompt_starts = found->unasked = 0;
        found->has_plain_answers = found->has_finished = found->suspect = false;
        found->slowest_start = found->longest_pause = duration{};
        found->key = record_key(kind);
        in_use_ = true;
    }
    found->used = now;
    return *found;
}

bool stream_records::take_place(int most) {
    for (int taken = places_; taken < most;) {
        if (places_.compare_exchange_weak(taken, taken + 1)) return true;
    }
    return false;
}

}  // namespace seawall::proxy
