#include "policy/bulkhead/visitor_table.hpp"

#include <algorithm>

namespace seawall::detail {
namespace {

// In seconds.
constexpr std::uint32_t longest_pause = 60;
constexpr std::uint32_t longest_visit = 300;  // then it goes on as a new one
constexpr std::uint32_t calls_halve_every = 32;
constexpr std::uint32_t visit_clock_wraps = 1U << 13;

std::uint32_t visit_clock(instant now) {
    return static_cast<std::uint32_t>(now.time_since_epoch() / std::chrono::seconds{1}) % visit_clock_wraps;
}

std::uint32_t key_with_credential(const bulkhead::origin& call) {
    return call.caller ^ call.credential;
}

}  // namespace

// One word, so that it is read and written whole.
struct visitor_table::record {
    static constexpr std::uint32_t most_calls = 1023;

    std::uint32_t key = 0;
    std::uint32_t seen = 0;
    std::uint32_t calls = 0;
    std::uint32_t time_left = 0;  // of its visit; 0 if it has none

    static record unpack(std::uint64_t word) {
        const auto low = static_cast<std::uint32_t>(word);
        return {static_cast<std::uint32_t>(word >> 32), low >> 19, low >> 9 & most_calls, low & 511};
    }
    [[nodiscard]] std::uint64_t pack() const { return std::uint64_t{key} << 32 | seen << 19 | calls << 9 | time_left; }

    [[nodiscard]] std::uint32_t idle_at(std::uint32_t second) const {
        if (key == 0) return visit_clock_wraps;
        const std::uint32_t idle = (second - seen) % visit_clock_wraps;
        // Another thread may have read the clock a little later.
        return idle >= visit_clock_wraps - 2 ? 0 : idle;
    }

    [[nodiscard]] record aged_to(std::uint32_t second) const {
        const std::uint32_t idle = idle_at(second);
        if (idle == 0) return *this;
        if (idle > longest_pause) return {key, second};
        const std::uint32_t halvings = (seen % calls_halve_every + idle) / calls_halve_every;
        const std::uint32_t renewal = time_left <= idle ? longest_visit : 0;
        return {key, second, calls >> halvings, time_left == 0 ? 0 : time_left + renewal - idle};
    }
};

// A key has two buckets, whose cells alternate. The first empty cell is then in the emptier one, and a table gets over
// four fifths full before it must grow.
visitor_table::cell& visitor_table::table::place(std::uint32_t key, std::size_t way) {
    const std::size_t bucket = way % 2 == 0 ? key >> 1 : key >> 16;
    return cells[(bucket * (ways / 2) + way / 2) & (cells.size() - 1)];
}

void visitor_table::table::put_if_room(const record& kept) {
    for (std::size_t way = 0; way < ways; ++way) {
        if (std::uint64_t empty = 0; place(kept.key, way).compare_exchange_strong(empty, kept.pack())) return;
    }
}

void visitor_table::note(const origin& call, event what, instant now, int weight) {
    if (call.caller == 0 && call.credential == 0) return;
    const std::uint32_t second = visit_clock(now);
    // Credentials matter only once their caller is over its share, so most callers need one cell.
    if (update(call.caller | 1, what, second, weight) > smallest_share / 2 && call.credential != 0)
        update(key_with_credential(call) | 1, what, second, weight);
}

visit_status visitor_table::status_of(const origin& call, int share, instant now) const {
    const std::uint32_t second = visit_clock(now);
    const auto status = [&](std::uint32_t key, caller_class if_visiting) -> visit_status {
        const record found = find(key | 1, second);
        if (static_cast<int>(found.calls) > share) return {.over_share = true};
        return {found.time_left > 0 ? if_visiting : caller_class::other, false, static_cast<int>(found.time_left)};
    };
    // A browser's cookie first comes with its second request, so the caller alone decides while it can.
    const visit_status whole = status(call.caller, caller_class::visitor);
    return whole.over_share ? status(key_with_credential(call), caller_class::shared_visitor) : whole;
}

visitor_table::record visitor_table::find(std::uint32_t key, std::uint32_t second) const {
    table& in_use = *current_.load(std::memory_order_acquire);
    for (std::size_t way = 0; way < ways; ++way) {
        const record found = record::unpack(in_use.place(key, way).load(std::memory_order_relaxed));
        if (found.key == key) return found.aged_to(second);
        if (found.key == 0) break;
    }
    return {};
}

// Gives the recent calls of that key.
int visitor_table::update(std::uint32_t key, event what, std::uint32_t second, int weight) {
    table& in_use = *current_.load(std::memory_order_acquire);
    cell* place = &in_use.place(key, 0);
    record before = record::unpack(place->load(std::memory_order_relaxed));
    for (std::size_t way = 1; way < ways && before.key != key && before.key != 0; ++way) {
        cell& each = in_use.place(key, way);
        const record found = record::unpack(each.load(std::memory_order_relaxed));
        if (found.key != key && found.idle_at(second) <= before.idle_at(second)) continue;
        place = &each;
        before = found;
    }
    const bool served = what != event::asked;
    // Those who are not served take no room, however many they are.
    if (before.key != key && !served) return 0;

    record after = before.key == key ? before.aged_to(second) : record{key, second};
    after.calls = std::min(after.calls + static_cast<std::uint32_t>(weight), record::most_calls);
    if (what == event::served_calmly || (served && after.time_left == 0)) after.time_left = longest_visit;
    // A busy caller's record seldom changes, so threads do not fight over it.
    if (after.pack() != before.pack()) place->store(after.pack(), std::memory_order_relaxed);
    if (before.key != key && before.idle_at(second) <= longest_pause && in_use.cells.size() < most_cells) {
        grow(in_use);
        // The record that made way is still wanted.
        current_.load(std::memory_order_acquire)->put_if_room(before);
    }
    return static_cast<int>(after.calls);
}

// Twice at most: a dependency with few callers takes little memory, and one with many reaches its full size early.
[[gnu::noinline]] void visitor_table::grow(const table& full) {
    if (growing_.exchange(true, std::memory_order_acquire)) return;
    if (owned_.get() == &full) {
        const std::size_t size = full.cells.size() < middle_cells ? middle_cells : most_cells;
        auto larger = std::make_unique<table>(table{std::vector<cell>(size)});
        for (const cell& each : full.cells) {
            const std::uint64_t word = each.load(std::memory_order_relaxed);
            if (word != 0) larger->put_if_room(record::unpack(word));
        }
        larger->smaller = std::move(owned_);
        owned_ = std::move(larger);
        current_.store(owned_.get(), std::memory_order_release);
    }
    growing_.store(false, std::memory_order_release);
}

}  // namespace seawall::detail
