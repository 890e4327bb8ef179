#include "queue/lane_table.hpp"

#include <algorithm>

namespace seawall::queue {

lane& lane_table::at(const std::string& name) {
    const auto [found, is_new] = lanes_.try_emplace(name);
    if (is_new) found->second.name = name;
    touch(found->second);
    return found->second;
}

void lane_table::touch(lane& changing) {
    if (!std::exchange(changing.changed, true)) changed_.push_back(&changing);
}

bool lane_table::has_room_for(const std::string& name) {
    if (lanes_.size() < most_lanes || lanes_.contains(name)) return true;
    int looks = 16;
    for (auto last = resting_.rbegin(); last != resting_.rend() && looks-- > 0; ++last) {
        lane& each = *last->second;
        if (each.held > 0 || each.asked || each.changed) continue;
        forget(each);
        return true;
    }
    return false;
}

void lane_table::arrange(const queue_options& options, moment now) {
    while (next_alarm() <= now.steady) {
        lane& woken = *resting_.begin()->second;
        take_out(woken);
        touch(woken);
    }
    for (lane* each : changed_) {
        each->changed = false;
        if (each->held == 0 && !each->asked && each->look_at == timestamp::max()) {
            forget(*each);
        } else {
            place(*each, options, now);
        }
    }
    changed_.clear();
}

void lane_table::send_back(lane& served, const queue_options& options, moment now) {
    take_out(served);
    place(served, options, now);
}

void lane_table::place(lane& moved, const queue_options& options, moment now) {
    // A slow last resort then holds up only the lanes that need it.
    constexpr int most_given_up = 16;
    const bool must_claim = moved.ready.empty();
    const bool cannot_claim = moved.asked || moved.look_at == timestamp::max() || moved.given_up >= most_given_up;
    if (moved.delivering >= moved.record.window(options) || (must_claim && cannot_claim)) return take_out(moved);

    instant wake = moved.record.hold_until();
    if (must_claim && moved.look_at > now.wall) {
        const auto wait = std::min<timestamp::duration>(moved.look_at - now.wall, std::chrono::hours{1});
        wake = std::max<instant>(wake, now.steady + wait);
    }
    if (wake > now.steady) {
        take_out(moved);
        moved.alarm = resting_.emplace(wake, &moved);
        return;
    }

    slot_kind kind = moved.delivering > 0 ? slot_kind::extra : slot_kind::first;
    if (moved.record.hangs()) kind = slot_kind::hung;
    lane::line& wanted = (must_claim ? to_claim_ : to_start_).at(static_cast<std::size_t>(kind));
    if (moved.in_line == &wanted) return;
    take_out(moved);
    moved.in_line = &wanted;
    moved.place = wanted.insert(wanted.end(), &moved);
}

void lane_table::take_out(lane& moved) {
    if (moved.in_line != nullptr) std::exchange(moved.in_line, nullptr)->erase(moved.place);
    if (moved.alarm) resting_.erase(*moved.alarm);
    moved.alarm.reset();
}

void lane_table::forget(lane& gone) {
    take_out(gone);
    count_failing(gone, -1);
    lanes_.erase(lanes_.find(gone.name));
}

}  // namespace seawall::queue
