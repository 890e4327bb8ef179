// The ids and digests that stand for a message.
#pragma once

#include <string>

#include <seawall/message.hpp>

namespace seawall::queue {

// The time and then 128 random bits, in hexadecimal. The time keeps an index of ids growing at one end.
std::string make_message_id(timestamp now);

// Both are empty for a message that can have no duplicate. They are stored, so they can never change.
struct digests {
    std::string slot{};         // of the caller and the key
    std::string fingerprint{};  // of the subject and the payload
};

digests digests_of(const new_message& offered);

}  // namespace seawall::queue
