// The rules of delivery for a queue with one destination, which backs off as a whole.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "queue/awaited_keys.hpp"
#include "queue/dispatching.hpp"

namespace seawall::queue {

class dispatcher final : public dispatching {
public:
    dispatcher(std::string name, const queue_options& options, bool has_last_resort);

    [[nodiscard]] orders next(moment now) override;

    void claimed(claim taken) override;
    void finished(const std::string& id, delivery how, moment now) override;
    void settled(const settlement& written) override;

    void expect(timestamp due) override;
    void lose(const std::string& id) override;
    bool note_waiter(const std::string& key, instant now) override { return awaited_.note_waiter(key, now); }
    void set_live_success(timestamp when) override { live_success_ = when; }
    void set_paused(bool paused) override;
    void reconfigure(const queue_options& options, instant now) override;
    void stop() override { stopped_ = true; }
    void abandon() override;

    const queue_options& options() const override { return options_; }
    std::optional<std::string> own_pause() const override { return own_pause_; }
    int in_flight() const override { return delivering_ + rescuing_; }
    bool idle() const override { return held_.empty() && !claiming_; }
    std::vector<std::string> held() const override;

private:
    enum class stage : std::uint8_t { ready, delivering, given_up, rescuing, settling };
    struct entry {
        std::shared_ptr<const message> content;
        timestamp since;
        bool others_delivered;           // between its last try and the claim
        std::uint64_t delivered_before;  // by us, at the claim
        bool ordered;                    // others may be waiting for it
        std::uint64_t round = 0;
        stage at = stage::ready;
        settlement ending{};  // as it stands
    };

    // Who has failed with one status since the last delivery.
    struct streak {
        std::string first_id;
        instant began;
        instant latest;
        bool several = false;
    };

    void start_deliveries(orders& given, moment now);
    void start_rescues(orders& given);
    void plan_claim(orders& given, moment now);

    void judge(entry& tried, delivery how, moment now);
    void judge_failure(entry& tried, const delivery& how, moment now);
    void judge_unauthorized(entry& tried, const delivery& how, moment now);
    int attempts_used(const entry& tried, const delivery& how, instant now);
    duration delay_after(int tries) const;
    bool is_singled_out(const entry& tried, instant now) const;
    bool others_went_through(const entry& tried) const;
    void forget_refusals();
    void judge_rescue(entry& tried, delivery how, timestamp now);
    void back_off(const entry& tried, std::optional<duration> hint, instant now);
    timestamp expiry_of(const entry& held) const;
    void give_up(entry& held, std::string reason, timestamp now);
    void settle(entry& held, settlement::fate what);
    void release(std::deque<entry*>& line);

    std::string name_;
    queue_options options_;
    bool has_last_resort_;
    delivery_pacer pacer_;

    std::unordered_map<std::string, entry> held_;
    std::deque<entry*> ready_;
    std::deque<entry*> given_up_;
    std::vector<settlement> to_settle_;
    int delivering_ = 0;
    int rescuing_ = 0;
    std::uint64_t delivered_ = 0;

    bool claiming_ = false;
    timestamp look_at_{};
    bool paused_ = false;
    bool stopped_ = false;

    int window_;               // how many may be in flight; it shrinks in an outage, and grows with each delivery
    int failed_rounds_ = 0;    // in a row
    std::uint64_t round_ = 0;  // deliveries that fail together are one failure
    instant hold_until_{};
    timestamp live_success_{};
    awaited_keys awaited_;

    // All since the last delivery.
    std::unordered_map<int, streak> streaks_;
    std::unordered_set<std::size_t> refused_subjects_;  // hashes of those that were not authorized
    std::optional<std::string> own_pause_;
};

}  // namespace seawall::queue
