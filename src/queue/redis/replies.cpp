#include "queue/redis/replies.hpp"

#include <algorithm>
#include <utility>

namespace seawall::queue {

using store::reply;

message message_in(reply& found) {
    std::vector<reply>& fields = found.items;
    fields.resize(field::count);
    const auto text = [&](field::place which) { return std::move(fields[which].text); };
    message read{.id = text(field::id),
                 .key = text(field::key),
                 .subject = text(field::subject),
                 .payload = text(field::payload),
                 .context = text(field::context),
                 .accepted = time_in(fields[field::accepted]),
                 .due = time_in(fields[field::due]),
                 .tries = static_cast<int>(fields[field::tries].number),
                 .attempts = static_cast<int>(fields[field::attempts].number),
                 .reason = text(field::reason),
                 .answer = text(field::answer),
                 .order = {text(field::order_key), fields[field::commutes].number == 1},
                 .lane = text(field::lane)};
    for (const message_state each : {message_state::delivered, message_state::quarantined}) {
        if (fields[field::state].text == name_of(each)) read.state = each;
    }
    return read;
}

receipt receipt_in(reply& given) {
    const std::string& word = given.items.at(0).text;
    const acceptance result = word == "stored"       ? acceptance::stored
                              : word == "duplicate"  ? acceptance::duplicate
                              : word == "key_reused" ? acceptance::key_reused
                                                     : acceptance::queue_full;
    receipt read{result, std::move(given.items.at(1).text)};
    if (given.items.size() > 2 && given.items[2].is != reply::kind::nothing) {
        read.known_in = order_lease - std::clamp(std::chrono::milliseconds{given.items[2].number}, {}, order_lease);
    }
    return read;
}

std::vector<std::string> texts_in(reply& list) {
    std::vector<std::string> texts;
    texts.reserve(list.items.size());
    for (reply& item : list.items) texts.push_back(std::move(item.text));
    return texts;
}

queue_status status_in(const std::vector<reply>& totals, timestamp now) {
    return {.paused = totals.at(0).is == reply::kind::text ? std::optional{totals[0].text} : std::nullopt,
            .waiting = totals.at(1).number,
            .quarantined = totals.at(2).number,
            .delivered = totals.at(3).number,
            .bytes = totals.at(4).number,
            .oldest = now - std::min(now, time_in(totals.at(5)))};
}

store::command with_lanes(store::command asking, const claim_request& wanted) {
    std::string cursor = wanted.survey.value_or("");
    if (wanted.survey && cursor.empty()) cursor = "0";
    asking.add(wanted.count, int{wanted.alone}, claim_bytes, small_message, lane_poll_period.count(), max_batch,
               cursor);
    for (const lane_claim& each : wanted.lanes) {
        asking.add(each.lane, each.count, int{each.small_only}, int{each.newest},
                   each.hurry_until ? std::to_string(milliseconds_of(*each.hurry_until)) : "");
    }
    return asking;
}

claim lanes_in(reply& given) {
    claim taken;
    const auto add_pairs = [&](std::vector<reply>& pairs) {
        for (std::size_t at = 0; at + 1 < pairs.size(); at += 2)
            taken.lanes.push_back({std::move(pairs[at].text), time_in(pairs[at + 1])});
    };
    add_pairs(given.items.at(1).items);
    if (std::vector<reply>& page = given.items.at(2).items; !page.empty()) {
        taken.survey = page[0].text == "0" ? "" : page[0].text;
        add_pairs(page.at(1).items);
    }
    return taken;
}

}  // namespace seawall::queue
