// The one place where listeners are called.
#pragma once

#include <seawall/event.hpp>

namespace seawall::detail {

[[gnu::noinline]] inline void notify(const listener& on_event, const event& happened) noexcept {
    if (!on_event) return;
    try {
        on_event(happened);
    } catch (...) {
        // A listener only watches: its fault must not become the call's.
    }
}

}  // namespace seawall::detail
