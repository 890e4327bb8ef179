// A dependency's `rate`, kept across sidecars. Redis hands out turns in order. A sidecar holds one short run of them at
// most, and only as many as it has attempts waiting, so none is starved and few are wasted.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "fleet/quota_link.hpp"
#include "policy/shared_pace.hpp"

namespace seawall::fleet {

// While Redis is slow or down, the sidecar's own pacer decides alone.
class shared_turns final : public detail::shared_pace {
public:
    shared_turns(quota_link& link, std::string dependency) : link_{link}, dependency_{std::move(dependency)} {}

    prospect next_turn(const demand& wanted, instant now, waker_source* wakers) override;
    bool spend(instant now) override;
    void refund() override;

private:
    // Whoever waits for the answer, which need not be who asked.
    struct watcher {
        std::mutex mutex;
        waker wake;
    };

    void catch_up(instant now);
    store::command command(std::string_view service, std::int64_t turns, duration longest_wait) const;
    std::shared_ptr<question> ask(const demand& wanted, instant now);

    quota_link& link_;
    const std::string dependency_;
    const std::shared_ptr<watcher> watcher_ = std::make_shared<watcher>();

    std::mutex mutex_;
    duration interval_{};
    std::shared_ptr<question> question_;
    instant overdue_at_;
    std::int64_t turns_ = 0;
    instant first_turn_;  // with none in hand, Redis has none before this
    instant usable_until_;
    instant alone_until_;  // Redis could not be asked
};

}  // namespace seawall::fleet
