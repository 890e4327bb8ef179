// The one thread that talks to a store. All that arrives while it waits for a sync goes into the next commit together.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "queue/message_store.hpp"

namespace seawall::queue {

// Why the store failed, if it did.
using store_fault = std::optional<std::string>;

class store_thread {
public:
    // What may wait for a store that has stalled. Past these, `add` and `try_post` refuse.
    static constexpr std::size_t max_backlog = 65536;
    static constexpr std::size_t max_backlog_bytes = std::size_t{256} << 20;

    using added = std::function<void(receipt, const store_fault&)>;
    using settled = std::function<void(settlement, const store_fault&)>;
    using task = std::function<void(message_store&)>;

    explicit store_thread(std::unique_ptr<message_store> store);
    // Finishes what it was given.
    ~store_thread();

    // Callbacks and tasks run on the thread, and must not throw. Writes that were given earlier come before a task.
    void add(addition what, timestamp now, added done);
    void settle(settlement what, settled done);
    void post(task work);
    [[nodiscard]] bool try_post(task work);

private:
    struct round {
        std::vector<addition> additions;
        std::vector<added> on_added;
        std::vector<settlement> settlements;
        std::vector<settled> on_settled;
        std::vector<task> tasks;
        std::size_t bytes = 0;
        timestamp now{};

        bool empty() const { return additions.empty() && settlements.empty() && tasks.empty(); }
    };

    void run();
    void write(round& work);

    std::unique_ptr<message_store> store_;
    std::mutex mutex_;
    std::condition_variable work_came_;
    round next_;
    bool closing_ = false;
    std::thread thread_;
};

// Runs `work`, which uses a store.
template <class Work>
store_fault fault_of(Work&& work) {
    try {
        work();
        return std::nullopt;
    } catch (const std::exception& error) {
        return error.what();
    }
}

}  // namespace seawall::queue
