// A durable queue: what it accepts is on disk, and is delivered at least once. Link seawall::queue.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <seawall/message.hpp>
#include <seawall/pipeline.hpp>

namespace seawall {

namespace queue {
class runtime;
class store_thread;
}  // namespace queue

struct queue_options {
    int concurrency = 1;   // 1 keeps order while deliveries succeed
    int batch = 100;       // messages claimed at once
    seawall::rate rate{};  // spaces deliveries evenly; a count of 0 does not
    int attempts = 6;      // then quarantine
    std::vector<duration> delays{std::chrono::seconds{10}, std::chrono::seconds{30}, std::chrono::minutes{1},
                                 std::chrono::minutes{2}, std::chrono::minutes{5}};  // the last one repeats
    duration retention = std::chrono::days{7};
    duration keep_delivered = std::chrono::days{1};  // the answer and the key; never longer than `retention`
    std::int64_t max_messages = 1'000'000;           // waiting or quarantined, as is `max_bytes`
    std::uint64_t max_message = std::uint64_t{16} << 20;
    std::uint64_t max_bytes = std::uint64_t{1} << 30;

    bool operator==(const queue_options&) const = default;
};

std::optional<option_error> validate(const queue_options& options);

// The store cannot be opened, read or written. The text names the cause.
class store_error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

struct redis_store_options {
    std::string ca_file{};                       // for TLS: the authorities to trust instead of the system's
    bool accept_loss = false;                    // use a server whose persistence or eviction settings can lose writes
    duration timeout = std::chrono::seconds{2};  // the longest that the server may be silent
    duration lease = std::chrono::seconds{10};   // a process that is silent for this long loses its claims
    std::string password{};                      // taken as it is; the URL then names at most a user
    std::string service{};                       // only programs that give the same one share queues
    // How many replicas must have a message before it is accepted. Unless given, it is all that are connected and at
    // least 1 with Sentinel, 1 with Cluster, and 0 with one server or `accept_loss`.
    std::optional<int> wait_for_replicas{};
    std::string sentinel_user{};
    std::string sentinel_password{};  // if the sentinels have another than the server's
};

// Where queues keep their messages. It is a handle: copies share one connection, and one thread that commits for all.
class queue_store {
public:
    // SQLite in `folder`, which is made if need be. Throws store_error if another process has the folder, or if its
    // file is damaged or from a newer release.
    static queue_store in_folder(const std::filesystem::path& folder);

    // Redis or Valkey, as redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS. Throws store_error if
    // the server refuses us or could lose writes. One that is down is no error: its queues refuse until it is up.
    // Sentinel is redis+sentinel://HOST,HOST/NAME, and Cluster is redis+cluster://HOST,HOST.
    static queue_store in_redis(std::string_view url, const redis_store_options& options = {});

    // Not part of the API.
    explicit queue_store(std::shared_ptr<queue::store_thread> thread) : thread_{std::move(thread)} {}

private:
    friend class durable_queue;
    std::shared_ptr<queue::store_thread> thread_;
};

// Starts one delivery, and calls `done` once when it is over. Both happen on any thread. It must not block or throw.
using courier = std::function<void(std::shared_ptr<const message>, std::function<void(delivery)> done)>;

// A courier that runs `handler` on threads of its own, as a single attempt through `guards`.
// An exception counts as `unavailable`.
courier through(pipeline guards, std::function<delivery(const message&, attempt&)> handler);

// What a queue takes from the world around it.
struct queue_environment {
    courier deliver{};             // without one, the queue only accepts
    courier last_resort{};         // tried once on a message that is bound for quarantine
    listener on_event{};           // must not block, nor call a member of the queue that does
    time_source* clock = nullptr;  // the real clocks by default
    bool inspect_only = false;     // it accepts, delivers, expires and purges nothing: only the operator's verbs work
    // Messages go to many places. Each `lane` has `concurrency` to itself, backs off alone, and cannot fill the queue.
    bool by_lane = false;
};

// As this process has seen them.
struct lane_status {
    std::int64_t failing = 0;
    std::int64_t failed_in_a_row = 0;  // lanes that began to fail with a message newer than the queue's last delivery
};

struct queue_status {
    bool available = true;                // whether the store answers; if not, the rest is as last seen
    std::optional<std::string> paused{};  // why
    std::int64_t waiting = 0;
    std::int64_t quarantined = 0;
    std::int64_t delivered = 0;          // ever
    std::int64_t bytes = 0;              // waiting or quarantined
    duration oldest{};                   // how long a message has waited, from when it first could have gone
    int in_flight = 0;                   // in this process
    bool credential_refused = false;     // it paused itself after a 401, and resumes once a probe succeeds
    std::optional<lane_status> lanes{};  // with `by_lane`
};

// Thread-safe. Callbacks run on the store's thread: they must not block or throw.
class durable_queue {
public:
    // Takes up whatever the store holds under `name`. Throws invalid_options.
    durable_queue(queue_store store, std::string name, const queue_options& options = {},
                  queue_environment around = {});
    durable_queue(const durable_queue&) = delete;
    durable_queue& operator=(const durable_queue&) = delete;
    ~durable_queue();

    // A receipt that is true comes only once the message is on disk. A refusal may come before this returns.
    void accept(new_message offered, std::function<void(receipt)> done);
    receipt accept(new_message offered);

    // For a write that would go past the queue: whether a message with that order would wait for an earlier one.
    // `may_wait` asks no store, and takes no lock. `done` gets nothing if the store fails.
    [[nodiscard]] order_hint may_wait(bool commutes) const;
    void must_wait(ordering order, std::function<void(std::optional<bool>)> done) const;

    // Such a write has succeeded. The dependency works, then, so messages that keep failing are themselves to blame.
    void note_success();

    // Without the context and the payload.
    void look_up(std::string id, std::function<void(lookup)> done) const;

    // Blocks until the deliveries in flight are recorded, and starts no more. Those still out after `patience` will be
    // made again, and it then returns false. Every earlier callback has then run. The queue goes on accepting.
    bool stop(duration patience);

    // While false, new messages get `queue_unavailable`. A later `list` shows every message that was let in before.
    void set_accepting(bool accepting);

    // Throws invalid_options.
    void reconfigure(const queue_options& options);

    // Waits for the store, but only briefly.
    [[nodiscard]] queue_status status() const;

    // The operator's verbs. They block, and throw store_error.
    [[nodiscard]] std::optional<message> show(std::string_view id) const;
    // Oldest first, 1000 at most, and without contexts, payloads and answers.
    [[nodiscard]] std::vector<message> list(message_state state, std::size_t limit = 100, std::size_t skip = 0) const;
    // Makes a waiting message due now, or gives a quarantined one a fresh start. False if it is neither.
    bool retry(std::string_view id);
    // Gives every quarantined message a fresh start, and says how many there were.
    std::int64_t retry_all();
    bool drop(std::string_view id);
    // A pause is stored, so it outlasts the process. The queue goes on accepting.
    void pause();
    void resume();

private:
    queue_store store_;
    std::shared_ptr<queue::runtime> runtime_;
};

}  // namespace seawall
