// An outbound rate that several processes keep to together. The pacer asks it as well as its own clock.
#pragma once

#include <seawall/admission.hpp>

namespace seawall::detail {

// Thread-safe, and it never blocks.
class shared_pace {
public:
    struct demand {
        duration interval{};  // between attempts
        int waiting = 1;      // attempts that could use a turn
        instant latest{};     // a later turn is of no use
    };
    struct prospect {
        instant at{};         // of the next turn; `now` if one is due
        bool asking = false;  // not known yet: ask again when woken, or `at`
    };

    virtual ~shared_pace() = default;

    // Gets turns if there are none in hand. Without `wakers`, nobody is woken.
    virtual prospect next_turn(const demand& wanted, instant now, waker_source* wakers) = 0;
    // Uses a turn that is due, if there is one.
    virtual bool spend(instant now) = 0;
    virtual void refund() = 0;
};

}  // namespace seawall::detail
