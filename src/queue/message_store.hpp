// What a queue needs of the place where its messages are kept. A store decides nothing about delivery.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <seawall/queue.hpp>

#include "queue/tokens.hpp"

namespace seawall::queue {

// One claim takes no further message once it holds this much.
inline constexpr std::size_t claim_bytes = std::size_t{8} << 20;
// The most that one call expires, purges, retries or lists, so that none keeps new messages waiting for long.
inline constexpr std::size_t max_batch = 1000;

// A lane gets a larger message only as the first of a claim.
inline constexpr std::size_t small_message = std::size_t{24} << 10;
// When to ask again for a lane's messages, if they could not be handed out.
inline constexpr std::chrono::milliseconds lane_poll_period{250};

// How long a process that shares a store trusts a poll which found no ordered message.
inline constexpr std::chrono::milliseconds order_lease{250};

// The strictest kind that is waiting.
enum class ordered_messages : std::uint8_t { none, commuting, exclusive };

struct bounds {
    std::int64_t messages = 0;
    std::int64_t bytes = 0;
};

struct addition {
    std::string queue{};
    std::string id{};
    new_message content{};
    bounds room{};
};

inline std::size_t stored_size(const auto& text) {
    return text.subject.size() + text.payload.size() + text.context.size() + text.key.size();
}

// A lane may hold only as much as is still free. So one takes half of the queue at most, and however many are dead,
// room is left for those that hold little.
inline bool has_room(bounds room, bounds in_queue, bounds in_lane, std::int64_t size) {
    return in_queue.messages + in_lane.messages < room.messages && in_queue.bytes + in_lane.bytes + size <= room.bytes;
}

// How a claim ends.
struct settlement {
    enum class fate : std::uint8_t {
        released,  // as it was, and in its place
        rescheduled,
        delivered,
        rescued,  // delivered to the last resort, which does not show that the dependency is up
        quarantined,
    };

    std::string queue{};
    std::string id{};
    fate what = fate::released;
    timestamp due{};
    int tries = 0;
    int attempts = 0;
    std::string reason{};
    std::string answer{};
};

struct lane_claim {
    std::string lane{};
    std::size_t count = 0;
    bool small_only = false;
    bool newest = false;                     // of those that are due, in place of the oldest
    std::optional<timestamp> hurry_until{};  // first makes the messages due now whose next try comes by then
};

struct lane_due {
    std::string lane{};
    timestamp due{};
};

struct claim_request {
    std::size_t count = 0;
    bool alone = false;  // take none while another process holds any, which keeps order
    // Then `alone` holds for each lane, and `count` is for messages that have no lane, or that a dead process held.
    bool by_lane = false;
    std::vector<lane_claim> lanes{};
    std::optional<std::string> survey{};  // lists a page of the lanes too, from this cursor, which begins empty
};

struct claimed_message {
    message content{};
    timestamp since{};              // when its retention began
    bool others_delivered = false;  // since its last try
};

struct claim {
    std::vector<claimed_message> messages{};
    timestamp look_again = timestamp::max();  // if there were none, and this process adds none
    // By lane, `look_again` is set only if the store did not look.
    std::vector<lane_due> lanes{};        // when those that were asked for, or surveyed, have their next message
    std::optional<std::string> survey{};  // the next cursor, which is empty after the last page
};

struct upkeep_request {
    std::vector<std::string> held{};  // the claims to renew
    std::optional<timestamp> expire_before{};
    timestamp purge_before{};
    bounds delivered_room{};  // past it, the oldest delivered messages are purged early
};

struct upkeep_report {
    std::vector<std::string> lost{};  // claims that were dropped, or taken over, elsewhere
    std::vector<std::string> expired{};
    bool more = false;
};

// All that is stored of a message that is not yet delivered.
struct whole_message {
    message content{};
    timestamp since{};
    digests sums{};
};

// A queue in which messages wait or are quarantined.
struct stored_queue {
    std::string name{};
    queue_status status{};
    bool served = false;  // another process is looking after it
    std::string owner{};  // as given to `set_owner`
};

// Ends the name of a queue that an earlier release left in Redis, and that no service has adopted.
inline constexpr std::string_view unadopted_suffix = "@v1";

inline constexpr std::string_view expiry_reason = "outlived its retention";

// One thread uses it at a time. Every member may throw store_error.
class message_store {
public:
    virtual ~message_store() = default;

    // Settles, then adds, and returns once all of it is durable. A message that is no longer waiting is not settled.
    virtual std::vector<receipt> write(std::span<const settlement> settled, std::span<const addition> added,
                                       timestamp now) = 0;

    // Messages that are due, unclaimed and not waiting their turn, in order. None while the queue is paused.
    virtual claim take(std::string_view queue, const claim_request& wanted, timestamp now) = 0;
    virtual upkeep_report upkeep(std::string_view queue, const upkeep_request& request, timestamp now) = 0;

    // This process has stopped looking after the queue.
    virtual void leave(std::string_view queue) = 0;
    // Throws if the store would refuse a new message for a reason of its own.
    virtual void probe(std::string_view queue) = 0;

    // Whether a message added now would wait for an earlier one.
    virtual bool must_wait(std::string_view queue, const ordering& order) = 0;
    // Makes the first message with this order key due now, unless it commutes or is being delivered.
    virtual void hurry(std::string_view queue, std::string_view key, timestamp now) = 0;
    virtual ordered_messages ordered(std::string_view queue) = 0;
    // Whether other processes may add messages.
    virtual bool is_shared() const = 0;

    virtual queue_status status(std::string_view queue, timestamp now) = 0;
    virtual std::optional<message> find(std::string_view queue, std::string_view id, bool with_content) = 0;
    virtual std::vector<message> list(std::string_view queue, message_state state, std::size_t limit,
                                      std::size_t skip) = 0;

    // Says how many of them were waiting or quarantined.
    virtual std::size_t retry(std::string_view queue, std::span<const std::string> ids, timestamp now) = 0;
    virtual bool drop(std::string_view queue, std::string_view id) = 0;
    virtual void set_paused(std::string_view queue, const std::optional<std::string>& why) = 0;

    // Lets the process that takes over in an upgrade use the store too. Gives the descriptor that it needs, if any.
    virtual std::optional<int> share() { return std::nullopt; }
    // They surround every use, and keep such a process out meanwhile.
    virtual void lock() {}
    virtual void unlock() {}

    virtual std::vector<stored_queue> queues(timestamp now) = 0;
    // Notes whose a queue is. Redis has no need, since its keys say so.
    virtual void set_owner(std::string_view /*queue*/, std::string_view /*owner*/) {}

    // The three steps of a move. `copy_out` gives the oldest, as many as a claim holds. `copy_in` ignores the queue's
    // bounds, and may be repeated.
    virtual std::vector<whole_message> copy_out(std::string_view queue, message_state state, std::size_t count) = 0;
    virtual void copy_in(std::string_view queue, std::span<const whole_message> moved, timestamp now) = 0;
    virtual void drop_all(std::string_view queue, std::span<const std::string> ids) = 0;
};

}  // namespace seawall::queue
