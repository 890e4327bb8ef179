// One request's way through an inbound guard: its deadline, the queue outside, the limits, and then the bulkhead.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <seawall/inbound.hpp>

#include "engine/inbound/state.hpp"

namespace seawall::detail {

// A request that is decided at once needs none of these, and so allocates nothing.
class inbound_entry final : public std::enable_shared_from_this<inbound_entry>, private waker_source {
public:
    // What is kept of a request, whose views do not last.
    struct facts {
        bulkhead::request call{};
        instant arrived{};
        std::optional<duration> waited_outside{};
    };

    // The limits that apply to a request, the observed ones last.
    struct bill {
        std::array<charge, quota_request::max_charges> charges{};
        std::array<std::string_view, quota_request::max_charges> names{};
        std::size_t enforced = 0;
        std::size_t count = 0;

        [[nodiscard]] std::span<const charge> to_enforce() const { return std::span{charges}.first(enforced); }
    };

    // Null once it has set `decided`.
    static std::shared_ptr<inbound_entry> enter(const std::shared_ptr<inbound_state>& guard,
                                                const inbound_request& request, permit& decided);

    inbound_entry(std::shared_ptr<inbound_state> guard, const facts& known, std::stop_token stop);

    // One or the other, once.
    permit wait();
    void hand_over(std::unique_ptr<permit_receiver> receiver);

private:
    static permit admit(const std::shared_ptr<inbound_state>& guard, const facts& known, const std::stop_token& stop,
                        bulkhead::slot slot, instant now);
    static permit refuse(inbound_state& guard, reason why, std::optional<duration> retry_after, instant now,
                         std::string_view limit = {});
    static std::optional<permit> refuse_at_door(inbound_state& guard, const facts& known, bool left, instant now);

    void keep(std::shared_ptr<const inbound_limits> limits, const bill& owed);
    // None while it must wait, which is until `ask_again_`.
    std::optional<permit> poll(instant now);
    quota poll_limits(instant now);
    std::optional<permit> poll_bulkhead(instant now);
    void look();
    waker make_waker() override { return wake_; }

    std::shared_ptr<inbound_state> guard_;
    facts facts_;
    std::stop_token stop_;
    waker wake_;
    instant ask_again_ = never;

    std::shared_ptr<const inbound_limits> limits_;  // until they have admitted it
    std::vector<std::string> keys_;
    bill bill_;
    std::optional<quota_request> local_;
    std::unique_ptr<quota_store::question> remote_;
    bulkhead::ticket ticket_;

    // After `hand_over`.
    std::unique_ptr<permit_receiver> receiver_;
    std::atomic<int> looks_wanted_{0};
    std::optional<time_source::alarm_id> alarm_;
    std::optional<std::stop_callback<waker>> on_stop_;
};

}  // namespace seawall::detail
