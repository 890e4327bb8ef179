// The words of the durable queue: what is offered to it, what it holds, and how a delivery went.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <seawall/time.hpp>

namespace seawall {

// Stored times outlast the process, so they are the calendar's.
using timestamp = std::chrono::sys_time<std::chrono::milliseconds>;

// A message waits for every earlier one with the same key to be delivered, quarantined or dropped.
struct ordering {
    static constexpr std::size_t max_key = 1024;

    std::string key{};      // what it changes; without one it waits for none
    bool commutes = false;  // it need not wait for others that commute too, as when each adds to a list
};

// All of its texts may hold any bytes.
struct new_message {
    static constexpr std::size_t max_envelope = std::size_t{1} << 20;  // subject, context and key together

    std::string subject{};  // what it is, as lists show it
    std::string payload{};
    std::string context{};   // travels with it, but may differ between duplicates: credentials, trace ids
    std::string key{};       // the idempotency key; one is made if this is empty
    std::string caller{};    // whose key it is
    bool fresh_key = false;  // the key was just made by `make_idempotency_key`, so no duplicate need be looked for
    std::optional<timestamp> not_before{};
    ordering order{};
    std::string lane{};  // where it goes, in a queue with `by_lane`; no longer than an order key
};

// A random UUID, for a call that is tried live before it is queued.
std::string make_idempotency_key();

enum class acceptance : std::uint8_t {
    stored,
    duplicate,   // this caller already sent this key, subject and payload; the id is that message's
    key_reused,  // this caller already sent this key with another subject or payload
    too_large,
    queue_full,
    queue_unavailable,
};

struct [[nodiscard]] receipt {
    acceptance result = acceptance::queue_unavailable;
    std::string id{};     // cannot be guessed
    duration known_in{};  // on a shared store: how long `may_wait` in another process could still overlook it

    explicit operator bool() const { return result == acceptance::stored || result == acceptance::duplicate; }
};

enum class message_state : std::uint8_t { waiting, delivered, quarantined };

std::string_view name_of(message_state state);

struct message {
    std::string id{};
    std::string key{};  // the same on every try
    std::string subject{};
    std::string payload{};  // this and the context are erased on delivery
    std::string context{};
    message_state state = message_state::waiting;
    timestamp accepted{};
    timestamp due{};       // while waiting, the next try; afterwards, when it was delivered or quarantined
    int tries = 0;         // that are over
    int attempts = 0;      // the tries that counted against it
    std::string reason{};  // what last went wrong
    std::string answer{};  // from the last try
    ordering order{};
    std::string lane{};
};

// Whether a message would have to wait for an earlier one, as far as is known without asking the store.
enum class order_hint : std::uint8_t { no, unknown, perhaps };

struct lookup {
    bool available = true;  // whether the store answered
    std::optional<message> found{};
};

enum class delivery_result : std::uint8_t {
    delivered,
    unavailable,   // it looks like an outage: counts only if another message was delivered since its last try
    failed,        // counts, unless other messages fail alike while none is delivered
    rejected,      // no try will ever succeed: quarantine
    unauthorized,  // the queue's own credential was refused: the queue pauses, and probes until it works
    postponed,     // a local guard refused, so this was no try
    unconfirmed,   // it may have taken effect, and a repeat is not safe: always counts
};

struct delivery {
    static constexpr std::size_t max_reason = 1024;  // longer ones are cut
    static constexpr std::size_t max_answer = std::size_t{64} * 1024;

    delivery_result result = delivery_result::delivered;
    std::string reason{};
    std::string answer{};
    std::optional<duration> retry_after{};
    int status = 0;  // failures with the same one are alike
};

}  // namespace seawall
