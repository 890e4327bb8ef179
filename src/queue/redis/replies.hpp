// What the queue's script is told about lanes, and what it answers, as the queue's own values.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "queue/message_store.hpp"
#include "store/redis.hpp"

namespace seawall::queue {

inline std::int64_t milliseconds_of(timestamp time) {
    return time.time_since_epoch().count();
}

inline timestamp time_in(const store::reply& field) {
    return timestamp{timestamp::duration{field.number}};
}

// The script's `read` gives these, in this order, and may leave off the last three.
struct field {
    enum place : std::size_t {
        id,
        state,
        key,
        subject,
        accepted,
        due,
        tries,
        attempts,
        reason,
        since,
        mark,
        slot,
        fingerprint,
        order_key,
        commutes,
        lane,
        answer,
        context,
        payload,
        count
    };
};

message message_in(store::reply& found);
receipt receipt_in(store::reply& given);
std::vector<std::string> texts_in(store::reply& list);
queue_status status_in(const std::vector<store::reply>& totals, timestamp now);

// The arguments of `take_lanes`, and all of its answer but the messages.
store::command with_lanes(store::command asking, const claim_request& wanted);
claim lanes_in(store::reply& given);

}  // namespace seawall::queue
