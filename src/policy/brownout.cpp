#include <algorithm>
#include <chrono>

#include <seawall/brownout.hpp>

namespace seawall {

bool brownout::admits(bool overloaded, instant now) {
    const std::scoped_lock lock{mutex_};
    if (overloaded) {
        // The share that led to this overload was too much, so the return starts from half of it.
        if (!was_overloaded_ || admitted_share(now) >= 1) resumes_at_ = admitted_share(now) / 2;
        last_overloaded_ = now;
    }
    was_overloaded_ = overloaded;
    if (overloaded) return false;
    credit_ += admitted_share(now);
    if (credit_ < 1) return false;
    credit_ -= 1;
    return true;
}

double brownout::skipped_share(bool overloaded, instant now) const {
    const std::scoped_lock lock{mutex_};
    return overloaded ? 1 : 1 - admitted_share(now);
}

double brownout::admitted_share(instant now) const {
    constexpr std::chrono::duration<double> from_none_to_all{20};
    return std::min(resumes_at_ + std::max(now - last_overloaded_, duration::zero()) / from_none_to_all, 1.0);
}

}  // namespace seawall
