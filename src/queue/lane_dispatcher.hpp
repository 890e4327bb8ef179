// The rules of delivery for a queue with many destinations. Each has a lane, which backs off alone, and the lanes take
// turns. The store is asked only for the lanes that can send, so a backlog that must wait is never read.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "queue/lane_table.hpp"

namespace seawall::queue {

class lane_dispatcher final : public dispatching {
public:
    static constexpr int usual_slots = 2048;

    // `slots` is the most deliveries at once, in all lanes together.
    lane_dispatcher(std::string name, const queue_options& options, bool has_last_resort, int slots = usual_slots);

    [[nodiscard]] orders next(moment now) override;

    void claimed(claim taken) override;
    void finished(const std::string& id, delivery how, moment now) override;
    void settled(const settlement& written) override;

    void expect(timestamp /*due*/) override { survey_wanted_ = true; }
    void expect_in(const std::string& name, timestamp due) override;
    void revived() override { survey_ends_wanted_ = survey_cursor_.empty() && !surveying_ ? 1 : 2; }
    void lose(const std::string& id) override;
    void set_paused(bool paused) override;
    void reconfigure(const queue_options& options, instant now) override;
    void stop() override { stopped_ = true; }
    void abandon() override;

    const queue_options& options() const override { return options_; }
    std::optional<lane_status> lanes() const override { return lane_status{lanes_.failing(), failed_in_a_row_}; }
    int in_flight() const override { return delivering() + rescuing_; }
    bool idle() const override { return held_.empty() && !claiming_; }
    std::vector<std::string> held() const override;

private:
    enum class stage : std::uint8_t { ready, delivering, given_up, rescuing, settling };
    struct entry {
        std::shared_ptr<const message> content;
        lane* home;
        timestamp expiry;
        settlement ending;  // as it stands
        stage at = stage::ready;
        slot_kind slot{};
        std::uint64_t serial = 0;
        lane_record::try_start began{};
    };

    void start_deliveries(orders& given, moment now);
    void start(entry& first, slot_kind kind, instant now);
    void start_rescues(orders& given);
    void plan_claim(orders& given, moment now);
    lane_claim claim_for(lane& asking, std::size_t& room_ahead, timestamp now);
    bool has_slot(slot_kind kind) const;
    int delivering() const { return slots_used_[0] + slots_used_[1] + slots_used_[2]; }

    void judge(entry& tried, delivery how, moment now);
    void judge_failure(entry& tried, const delivery& how, moment now);
    void judge_rescue(entry& tried, delivery how, timestamp now);
    void give_up(entry& held, std::string reason, timestamp now);
    void settle(entry& held, settlement::fate what);
    void move_to(entry& held, stage next);
    void release_ready(lane& resting);
    void release_unstarted();

    std::string name_;
    queue_options options_;
    bool has_last_resort_;
    int slots_;
    delivery_pacer pacer_;

    lane_table lanes_;
    std::unordered_map<std::string, entry> held_;
    std::deque<entry*> given_up_;
    std::vector<settlement> to_settle_;
    std::array<int, slot_kinds.size()> slots_used_{};
    std::map<std::uint64_t, instant> recent_;  // the deliveries in flight that have only just begun, by serial
    std::uint64_t serial_ = 0;
    std::size_t ready_ = 0;
    std::size_t settling_ = 0;
    std::size_t large_bytes_ = 0;
    int rescuing_ = 0;

    bool claiming_ = false;
    std::vector<lane*> asked_;
    bool paused_ = false;
    bool stopped_ = false;

    // A survey finds the lanes that an earlier run, another process or an operator has filled. It reads a page at each
    // upkeep, and page after page until it has come to the end this many times.
    int survey_ends_wanted_ = 1;
    bool survey_wanted_ = false;
    bool surveying_ = false;
    std::string survey_cursor_;

    std::optional<timestamp> last_delivery_;  // or else the start
    std::int64_t failed_in_a_row_ = 0;
};

}  // namespace seawall::queue
