#include <map>
#include <mutex>

#include <seawall/telemetry.hpp>

#include "engine/watch_board.hpp"
#include "telemetry/guard_metrics.hpp"
#include "telemetry/hub.hpp"
#include "telemetry/threshold_alerts.hpp"
#include "toolkit/ticker.hpp"

namespace seawall {
namespace {

// A base, so that the record is there before the recorder that fills it.
struct record_holder {
    telemetry::request_record record;
};

// A call of the library is a request of its own.
class library_call final : record_holder, public telemetry::call_recorder {
public:
    library_call(std::shared_ptr<telemetry::hub> outputs, std::optional<telemetry::trace_context> trace,
                 std::string_view name, instant now)
        : record_holder{{.trace = trace, .arrived = now, .arrived_on_wall = std::chrono::system_clock::now()}},
          call_recorder{record, name, now},
          outputs_{std::move(outputs)} {}

    ~library_call() override {
        record.ended = record.calls.front().ended;
        outputs_->submit(std::move(record));
    }

private:
    std::shared_ptr<telemetry::hub> outputs_;
};

struct watched_limit {
    std::shared_ptr<const rate_limiter> limiter;
    bool alert = false;
};

struct watched_door {
    inbound guard;
    bool with_limits = true;  // a registry's guards share its limits, which are shown once
};

struct watched_queue {
    std::function<queue_status()> read;
    queue_options bounds;
};

struct watch_list {
    std::map<std::string, pipeline> pipelines;
    std::map<std::string, watched_door> doors;
    std::map<std::string, watched_limit> limits;
    std::map<std::string, watched_queue> queues;
    std::map<std::string, detail::watched_keys> keyed;
};

}  // namespace

struct monitor::state {
    explicit state(const telemetry_options& given)
        : options{given}, outputs{std::make_shared<telemetry::hub>(events, telemetry::opened_outputs{given})} {}

    // A copy, since reading a queue may wait.
    watch_list watched() const {
        std::unique_lock lock{mutex};
        watch_list all = list;
        lock.unlock();
        // What was watched by name comes first.
        detail::board_entries shown = board->read();
        all.pipelines.merge(shown.pipelines);
        for (auto& [name, limiter] : shown.limits) all.limits.try_emplace(name, watched_limit{std::move(limiter)});
        for (auto& [name, guard] : shown.doors) all.doors.try_emplace(name, watched_door{std::move(guard), false});
        all.keyed = std::move(shown.keyed);
        return all;
    }

    void check_thresholds() {
        const watch_list all = watched();
        std::vector<telemetry::limit_reading> limits;
        std::vector<telemetry::queue_reading> queues;
        limits.reserve(all.limits.size());
        queues.reserve(all.queues.size());
        for (const auto& [name, each] : all.limits) {
            const limiter_status status = each.limiter->status();
            limits.push_back({name, status.refused, each.alert, status.would_refuse});
        }
        for (const auto& [name, each] : all.queues) queues.push_back({name, each.read(), each.bounds});
        thresholds.look(limits, steady_time().now());
        thresholds.look(queues);
    }

    const telemetry_options options;
    const std::shared_ptr<telemetry::journal> events = std::make_shared<telemetry::journal>();
    const std::shared_ptr<telemetry::hub> outputs;
    const std::shared_ptr<detail::watch_board> board = std::make_shared<detail::watch_board>();
    telemetry::threshold_alerts thresholds{*events};
    mutable std::mutex mutex;
    watch_list list;
    std::jthread checking = detail::start_ticking(telemetry::threshold_alerts::period, steady_time(),
                                                  [this](const std::stop_token&) { check_thresholds(); });
};

monitor::monitor(const telemetry_options& options) : state_{std::make_unique<state>(options)} {}

monitor::~monitor() {
    state_->checking = {};
    state_->check_thresholds();
    state_->outputs->close();
}

pipeline monitor::guard(std::string name, const pipeline_options& options, environment around) {
    pipeline made{std::move(name), options, reporting(std::move(around))};
    watch(made);
    return made;
}

environment monitor::reporting(environment around) const {
    around.on_event = [events = state_->events, next = std::move(around.on_event)](const event& happened) {
        events->hear(happened);
        if (next) next(happened);
    };
    around.board = state_->board;
    if (!telemetry::follows_requests(state_->options)) return around;

    const trace_options& traces = state_->options.traces;
    around.tracer = [outputs = state_->outputs, tracing = !traces.collector.empty(), share = traces.sample](
                        std::string_view name, std::string_view traceparent, instant now) {
        auto trace = tracing ? telemetry::trace_context::parse(traceparent) : std::nullopt;
        if (tracing && !trace) trace = telemetry::trace_context::begin(share);
        return std::make_unique<library_call>(outputs, trace, name, now);
    };
    return around;
}

void monitor::watch(pipeline guards) {
    detail::call_meter::start(guards);
    const std::string name = guards.name();
    const std::scoped_lock lock{state_->mutex};
    state_->list.pipelines.insert_or_assign(name, std::move(guards));
}

void monitor::watch(inbound door) {
    const std::string name = door.name();
    const std::scoped_lock lock{state_->mutex};
    state_->list.doors.insert_or_assign(name, watched_door{std::move(door)});
}

void monitor::watch(std::string name, std::shared_ptr<const rate_limiter> limiter, toggle alert) {
    const std::scoped_lock lock{state_->mutex};
    state_->list.limits[std::move(name)] = {std::move(limiter), alert == on};
}

void monitor::watch_queue(std::string name, std::function<queue_status()> read, const queue_options& bounds) {
    const std::scoped_lock lock{state_->mutex};
    state_->list.queues[std::move(name)] = {std::move(read), bounds};
}

std::string monitor::metrics() const {
    using telemetry::label;
    const watch_list all = state_->watched();
    telemetry::exposition out;
    for (const auto& [name, guards] : all.pipelines) {
        pipeline_status status = guards.status();
        telemetry::hide_secrets(status.endpoints);
        add_pipeline(out, label("dependency", name), status);
        add_latency_and_fallbacks(out, label("dependency", name), detail::call_meter::read(guards));
    }
    for (const auto& [name, keys] : all.keyed) {
        // The pipeline that further keys share has this name too, and may have been watched by hand.
        if (!all.pipelines.contains(name)) add_keys(out, label("dependency", name), keys.members, keys.dropped);
    }
    for (const auto& [name, door] : all.doors) {
        inbound_status status = door.guard.status();
        if (!door.with_limits) status.limits.clear();
        add_inbound(out, label("inbound", name), status);
    }
    for (const auto& [name, each] : all.limits) add_limit(out, label("limit", name), each.limiter->status());
    for (const auto& [name, each] : all.queues) add_queue(out, label("queue", name), each.read(), each.bounds);
    add_outputs(out, state_->outputs->status());
    return out.text();
}

}  // namespace seawall
