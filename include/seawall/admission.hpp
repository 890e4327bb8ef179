// A guard's answer to "may this go ahead?": a permit, a wait or a refusal.
#pragma once

#include <functional>
#include <utility>

#include <seawall/outcome.hpp>
#include <seawall/time.hpp>

namespace seawall {

// Tells a waiter to ask again. It is called outside any lock, from any thread, and possibly after the waiter has
// gone, so it must own whatever it touches. It must not throw, and must only schedule the asking.
using waker = std::function<void()>;

// Asked for a waker only when a call has to wait, so that a call which does not wait allocates nothing.
class waker_source {
public:
    virtual waker make_waker() = 0;

protected:
    ~waker_source() = default;
};

template <class Permit>
struct [[nodiscard]] admission {
    Permit permit{};                      // empty unless admitted
    std::optional<instant> wait_until{};  // when waiting: ask again then, or when woken
    seawall::refusal refusal{};           // meaningful when neither admitted nor waiting

    explicit operator bool() const { return static_cast<bool>(permit); }
};

}  // namespace seawall
