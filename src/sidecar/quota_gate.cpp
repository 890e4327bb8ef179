#include "sidecar/quota_gate.hpp"

namespace seawall::sidecar {

void quota_gate::start(const request& original, const route& via, instant deadline, waker_source& wakers) {
    if (via.limits.empty()) return;
    limits_ = via.limits;
    deadline_ = deadline;
    begin(original, via, wakers);
}

void quota_gate::start_overflowed(const request& original, const route& via, waker_source& wakers) {
    charges_.clear();
    std::erase_if(limits_, [](const limit* each) { return each->overflow != nullptr; });
    if (!limits_.empty()) begin(original, via, wakers);
}

void quota_gate::begin(const request& original, const route& via, waker_source& wakers) {
    if (decoded_keys_.size() < via.limits.size()) decoded_keys_.resize(via.limits.size());
    const std::int64_t cost = original.cost(via.settings.cost);
    for (const limit* each : limits_) {
        charges_.push_back(
            {each->limiter.get(), original.key(each->settings.key, decoded_keys_[charges_.size()]), cost});
    }
    began_ = original.arrived;
    request_.emplace(charges_, began_, &wakers, deadline_);
}

quota quota_gate::poll(instant now) {
    if (!request_) return {.admitted = true};
    const quota answer = request_->poll(now);
    if (answer.wait_until || delay_) delay_ = now - began_;
    if (!answer.wait_until) request_.reset();
    return answer;
}

void quota_gate::reset() {
    request_.reset();
    charges_.clear();
    delay_.reset();
}

}  // namespace seawall::sidecar
