// A background task on a thread of its own, which is restarted with backoff when it fails.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include <seawall/clock.hpp>
#include <seawall/detail/erased.hpp>

namespace seawall {

enum class restart { on_failure, always };

enum class task_state : std::uint8_t { running, backing_off, finished, gave_up, stopped };

struct task_status {
    task_state state = task_state::running;
    std::uint64_t restarts = 0;
    std::optional<failure> last_failure{};  // of the run that ended last
    duration backoff{};                     // while backing off: the whole delay
};

struct supervised_task_options {
    seawall::restart restart = seawall::restart::on_failure;
    duration backoff = std::chrono::milliseconds{100};  // doubles each time
    duration max_backoff = std::chrono::seconds{30};
    seawall::jitter jitter = seawall::jitter::equal;
    duration stable_after = std::chrono::minutes{1};  // a run this long starts the backoff and the count afresh
    std::optional<int> max_restarts{};                // in a row; then it gives up
    std::optional<std::uint64_t> seed{};              // random by default

    // Called on the task's thread after each run. What it throws is dropped.
    std::function<void(const task_status&)> on_exit{};
};

std::optional<option_error> validate(const supervised_task_options& options);

// Thread-safe.
class supervised_task {
public:
    // Starts `body`, which takes `attempt&` or nothing, and must return once the attempt is told to stop.
    // Throws invalid_options.
    supervised_task(supervised_task_options options, detail::action body, time_source& clock = steady_time());

    // Stops the task, and waits for it.
    ~supervised_task();

    void request_stop();
    [[nodiscard]] task_status status() const;

private:
    struct state;
    std::unique_ptr<state> state_;
};

}  // namespace seawall
