// The call that this thread is advancing, so that a guard's event reaches the observer of the call that caused it.
#pragma once

#include <utility>

#include <seawall/tracing.hpp>

namespace seawall::detail {

struct pipeline_state;

// GCC 12 does not see that the destructor takes back the address that the constructor stored.
#pragma GCC diagnostic push
#if !defined(__clang__) && __GNUC__ >= 12
#pragma GCC diagnostic ignored "-Wdangling-pointer"
#endif

class observing {
public:
    observing(const pipeline_state& guards, call_observer* observer) : guards_{guards}, observer_{observer} {
        if (observer_) outer_ = std::exchange(innermost, this);
    }
    observing(const observing&) = delete;
    observing& operator=(const observing&) = delete;
    ~observing() {
        if (observer_) innermost = outer_;
    }

    static void tell(const pipeline_state& guards, const event& happened) {
        if (innermost && &innermost->guards_ == &guards) innermost->observer_->guard_acted(happened);
    }

private:
    static inline constinit thread_local const observing* innermost = nullptr;

    const pipeline_state& guards_;
    call_observer* observer_;
    const observing* outer_ = nullptr;
};

#pragma GCC diagnostic pop

}  // namespace seawall::detail
