// The lanes in which messages wait, each in the line for what it needs next. A lane is forgotten once it is empty.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "queue/lane_record.hpp"

namespace seawall::queue {

// What a lane's next delivery would take. Each kind has a bound of its own, so that none can crowd out `first`.
enum class slot_kind : std::uint8_t {
    hung,   // a probe of a lane that hangs
    first,  // the only delivery in its lane
    extra,  // one beside others in its lane
};
inline constexpr std::array slot_kinds{slot_kind::hung, slot_kind::first, slot_kind::extra};

struct lane {
    using line = std::list<lane*>;

    std::string name{};
    lane_record record{};
    std::list<std::string> ready{};  // the ids that are claimed and not started
    timestamp look_at = timestamp::max();
    int held = 0;  // messages, from their claim until their settlement is written
    int delivering = 0;
    int given_up = 0;    // and not yet through the last resort
    bool asked = false;  // it is in the claim that is being made

    // The table's own.
    bool changed = false;
    line* in_line = nullptr;
    line::iterator place{};
    std::optional<std::multimap<instant, lane*>::iterator> alarm{};
};

class lane_table {
public:
    // Past this, a lane that rests is forgotten, and found again by a survey of the store.
    static constexpr std::size_t most_lanes = 100'000;

    // Both note that the lane is about to change.
    lane& at(const std::string& name);
    void touch(lane& changing);
    bool has_room_for(const std::string& name);

    // Puts the lanes that have changed, or whose rest is over, where they now belong.
    void arrange(const queue_options& options, moment now);
    // The same for one lane, which goes to the back. It must hold a message or be `asked`.
    void send_back(lane& served, const queue_options& options, moment now);

    const lane::line& to_start(slot_kind kind) const { return to_start_.at(static_cast<std::size_t>(kind)); }
    const lane::line& to_claim(slot_kind kind) const { return to_claim_.at(static_cast<std::size_t>(kind)); }
    instant next_alarm() const { return resting_.empty() ? never : resting_.begin()->first; }

    // Call it around every change to a lane's record.
    void count_failing(const lane& which, int sign) { failing_ += which.record.is_failing() ? sign : 0; }
    std::int64_t failing() const { return failing_; }

private:
    void place(lane& moved, const queue_options& options, moment now);
    void take_out(lane& moved);
    void forget(lane& gone);

    std::unordered_map<std::string, lane> lanes_;
    std::vector<lane*> changed_;
    std::array<lane::line, slot_kinds.size()> to_start_;
    std::array<lane::line, slot_kinds.size()> to_claim_;
    std::multimap<instant, lane*> resting_;
    std::int64_t failing_ = 0;
};

}  // namespace seawall::queue
