// What the replicas of a service with a `store` share of one dependency's quota. The store answers at once.
#pragma once

#include <algorithm>

#include <seawall/options.hpp>

#include "policy/shared_pace.hpp"

namespace seawall::simulate {

class shared_quota final : public detail::shared_pace {
public:
    explicit shared_quota(const rate& pace) : interval_{pace.count > 0 ? pace.per / pace.count : duration{}} {}

    prospect next_turn(const demand& /*wanted*/, instant now, waker_source* /*wakers*/) override {
        return {std::max(now, next_)};
    }
    bool spend(instant now) override {
        if (now < next_) return false;
        next_ = now + interval_;
        return true;
    }
    void refund() override { next_ -= interval_; }

    instant cool_down_end = instant::min();

private:
    duration interval_;
    instant next_{};
};

}  // namespace seawall::simulate
