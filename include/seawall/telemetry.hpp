// Metrics, traces, logs and alerts for a service that uses the library. Link seawall::telemetry.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <seawall/pipeline.hpp>
#include <seawall/queue.hpp>
#include <seawall/rate_limiter.hpp>
#include <seawall/telemetry_options.hpp>

namespace seawall {

class inbound;

// Thread-safe. Its I/O runs on threads of its own, and what they cannot keep up with is dropped and counted.
// It keeps what it watches alive. A pipeline may outlive it, and then reports to nobody.
class monitor {
public:
    // Throws invalid_options, which includes a log that cannot be opened.
    explicit monitor(const telemetry_options& options = {});
    // Sends what it still holds, for a few seconds at most.
    ~monitor();

    // A pipeline that reports here and is watched.
    [[nodiscard]] pipeline guard(std::string name, const pipeline_options& options = {}, environment around = {});

    // For a pipeline that is made elsewhere. A listener in `around` is still called.
    // A registry that is given it is watched, with all that it holds.
    [[nodiscard]] environment reporting(environment around = {}) const;

    // Each puts its subject in the metrics, in place of any other of the same kind and name.
    void watch(pipeline guards);
    void watch(inbound door);
    void watch(std::string name, std::shared_ptr<const rate_limiter> limiter, toggle alert = off);
    // `bounds` are the queue's own options. Inline, so that only those who call it need seawall::queue.
    void watch(std::string name, std::shared_ptr<const durable_queue> queue, const queue_options& bounds = {}) {
        watch_queue(std::move(name), [watched = std::move(queue)] { return watched->status(); }, bounds);
    }

    // In Prometheus's text format, for the service to serve.
    [[nodiscard]] std::string metrics() const;

private:
    void watch_queue(std::string name, std::function<queue_status()> read, const queue_options& bounds);

    struct state;
    std::unique_ptr<state> state_;
};

}  // namespace seawall
