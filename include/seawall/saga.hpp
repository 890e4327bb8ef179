// Compensation: steps that resume from the last one completed, or are undone in reverse when one fails for good.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <seawall/clock.hpp>
#include <seawall/detail/erased.hpp>

namespace seawall {

// `run` and `undo` take `attempt&` or nothing.
struct saga_step {
    std::string name{};
    detail::action run{};
    detail::action undo{};    // optional. It must be harmless to repeat, and when `run` never took effect
    bool idempotent = false;  // `run` may be repeated when it is not known whether it took effect
};

enum class saga_phase : std::uint8_t { running, completed, undoing, undone };

// How far a saga has come. It is plain data, so that it can be stored and outlive the process.
struct saga_progress {
    saga_phase phase = saga_phase::running;
    std::size_t done = 0;   // steps that were completed and not undone
    bool in_doubt = false;  // the step after those may have taken effect

    bool operator==(const saga_progress&) const = default;
};

struct saga_options {
    // Whether a step's failure ends the saga. By default its own error does; a refusal or a timeout only pauses it.
    std::function<bool(const failure&)> for_good{};

    // Called whenever the progress changes, before anything more is done. When it fails, the saga pauses.
    std::function<result<void>(const saga_progress&)> save{};
};

// Not thread-safe.
class saga {
public:
    // To resume after a restart, give the same steps and the progress that was saved last. Throws invalid_options.
    explicit saga(std::vector<saga_step> steps, saga_options options = {}, saga_progress from = {},
                  time_source& clock = steady_time());

    // Goes on from where it is, forwards or backwards, on this thread. Heeds the call's `deadline` and `stop`.
    // Succeeds once every step is complete. After a failure, the phase says whether to run it again.
    result<void> run(const call_options& call = {});

    // Gives up, and undoes what was done. Succeeds once nothing is left to undo.
    result<void> undo(const call_options& call = {});

    [[nodiscard]] const saga_progress& progress() const { return progress_; }

    // The step that failed last, in either direction. Empty if none has.
    [[nodiscard]] const std::string& failed_step() const { return failed_step_; }

private:
    result<void> run_next(const call_options& call);
    result<void> undo_last(const call_options& call);
    result<void> give_up(failure why);
    result<void> move_to(const saga_progress& next);

    std::vector<saga_step> steps_;
    saga_options options_;
    saga_progress progress_;
    std::optional<saga_progress> saved_;
    time_source* clock_;
    failure cause_{.reason = reason::cancelled};  // why it is being undone
    std::string failed_step_;
};

}  // namespace seawall
