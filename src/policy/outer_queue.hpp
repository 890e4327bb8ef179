// The queue in front of a server's guard: a thread pool's jobs, or the sockets that a busy loop has not yet read. No
// bulkhead sees it, since few requests are in flight and each is as quick as ever. It cannot be put in order either,
// but a refusal is so much quicker than an answer that refusing its oldest requests keeps it short.
#pragma once

#include <algorithm>
#include <mutex>
#include <optional>

#include <seawall/outcome.hpp>

#include "policy/bulkhead/latency_floor.hpp"
#include "policy/bulkhead/patience.hpp"

namespace seawall::detail {

// Thread-safe.
class outer_queue {
public:
    struct request {
        std::uint32_t kind = 0;
        duration waited{};
        std::optional<duration> stay{};  // how long its caller said that it would
    };

    // Also for a request whose caller is known to have `left`, which it learns from.
    bool admits(const request& asked, priority rank, bool left, instant now) {
        if (asked.waited < shortest_wait) return !left;
        const std::scoped_lock lock{mutex_};
        if (now >= losing_until_) patience_ = {};
        const double waited = in_seconds(asked.waited);
        const double usual = latencies_.usual(asked.kind);
        const std::optional<double> stay = stay_of(asked);
        if (left) {
            note_loss(asked, waited, now);
            return false;
        }
        if (!stay) return true;
        // Until requests are being lost, only the hopeless are refused, so a burst drains as it would have.
        const bool hopeless = asked.stay && waited > *stay - usual / 2;
        const double share = rank == priority::sheddable ? 0.375 : 0.75;
        const bool is_shed = now < losing_until_ && rank != priority::critical && waited > share * (*stay - usual);
        if (!hopeless && !is_shed) return true;
        if (*stay > usual) losing_until_ = now + memory(*stay);
        return false;
    }

    // `left_after`: its caller had gone by then, counted from its arrival.
    void learn(const request& served, duration took, std::optional<duration> left_after, instant now) {
        const std::scoped_lock lock{mutex_};
        if (!left_after) {
            latencies_.add(served.kind, in_seconds(took), true);
            if (served.stay) return;
            patience_.note_answer();
            patience_.note_stayer(in_seconds(served.waited + took));
        } else if (served.waited >= shortest_wait) {
            note_loss(served, in_seconds(*left_after), now);
        }
    }

    [[nodiscard]] bool is_losing(instant now) {
        const std::scoped_lock lock{mutex_};
        return now < losing_until_;
    }

private:
    // Less than this is the scheduler, or the coarse clock by which a kernel dates its packets.
    static constexpr duration shortest_wait = std::chrono::milliseconds{10};

    static duration memory(double stay) { return from_seconds(std::clamp(stay, 1.0, 10.0)); }

    [[nodiscard]] std::optional<double> stay_of(const request& asked) const {
        return asked.stay ? std::optional{in_seconds(*asked.stay)} : patience_.seconds();
    }

    // Only a caller who would have been answered, but for its wait, says anything about the queue.
    void note_loss(const request& lost, double stayed, instant now) {
        const double usual = latencies_.usual(lost.kind);
        stayed = std::min(stayed, stay_of(lost).value_or(stayed));
        if (stayed <= usual || in_seconds(lost.waited) + 2 * usual < stayed) return;
        losing_until_ = now + memory(stayed);
        if (!lost.stay) patience_.note_leaver(stayed, 0, 0, now);
    }

    std::mutex mutex_;
    kind_latencies latencies_;  // of the handler alone
    patience patience_;         // of the callers who name no deadline
    instant losing_until_ = instant::min();
};

}  // namespace seawall::detail
