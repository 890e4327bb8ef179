// A watchdog: threads show that they are alive by beating, and one that falls silent is reported.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <seawall/clock.hpp>
#include <seawall/options.hpp>

namespace seawall {

struct stall {
    std::string name{};
    duration silent_for{};  // when it was last seen to be stuck
    bool over = false;      // it beats again, rests or has ended
};

struct watchdog_options {
    duration check_every = std::chrono::seconds{1};

    // Called on the watchdog's thread, once when a stall is found and once when it is over. What it throws is dropped.
    std::function<void(const stall&)> on_stall{};
};

std::optional<option_error> validate(const watchdog_options& options);

// Thread-safe.
class watchdog {
    struct pulse;

public:
    // Watched until it is dropped. It may outlive the watchdog.
    class heartbeat {
    public:
        // Reads the clock and stores one number, so it suits a tight loop.
        void beat() const;

        // No beat is expected until the next one. Call it before waiting for work.
        void rest() const;

    private:
        friend class watchdog;
        explicit heartbeat(std::shared_ptr<pulse> watched) : pulse_{std::move(watched)} {}

        std::shared_ptr<pulse> pulse_;
    };

    // Throws invalid_options.
    explicit watchdog(watchdog_options options = {}, time_source& clock = steady_time());
    ~watchdog();

    // Counts as the first beat. Throws invalid_options.
    [[nodiscard]] heartbeat watch(std::string name, duration stuck_after);

    // Those that are stuck at this moment, for a health check.
    [[nodiscard]] std::vector<stall> stuck() const;

private:
    struct state;
    std::unique_ptr<state> state_;
};

}  // namespace seawall
