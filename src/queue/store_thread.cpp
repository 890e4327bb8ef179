#include "queue/store_thread.hpp"

#include <algorithm>
#include <utility>

namespace seawall::queue {

store_thread::store_thread(std::unique_ptr<message_store> store)
    : store_{std::move(store)}, thread_{[this] { run(); }} {}

store_thread::~store_thread() {
    {
        const std::scoped_lock lock{mutex_};
        closing_ = true;
    }
    work_came_.notify_one();
    thread_.join();
}

void store_thread::add(addition what, timestamp now, added done) {
    std::unique_lock lock{mutex_};
    if (next_.additions.size() >= max_backlog || next_.bytes >= max_backlog_bytes) {
        lock.unlock();
        return done({}, "the store is not keeping up");
    }
    next_.bytes += stored_size(what.content);
    next_.now = std::max(next_.now, now);
    next_.additions.push_back(std::move(what));
    next_.on_added.push_back(std::move(done));
    lock.unlock();
    work_came_.notify_one();
}

void store_thread::settle(settlement what, settled done) {
    const std::scoped_lock lock{mutex_};
    next_.settlements.push_back(std::move(what));
    next_.on_settled.push_back(std::move(done));
    work_came_.notify_one();
}

void store_thread::post(task work) {
    const std::scoped_lock lock{mutex_};
    next_.tasks.push_back(std::move(work));
    work_came_.notify_one();
}

bool store_thread::try_post(task work) {
    const std::scoped_lock lock{mutex_};
    if (next_.tasks.size() >= max_backlog) return false;
    next_.tasks.push_back(std::move(work));
    work_came_.notify_one();
    return true;
}

void store_thread::run() {
    for (;;) {
        round work;
        {
            std::unique_lock lock{mutex_};
            work_came_.wait(lock, [this] { return closing_ || !next_.empty(); });
            if (next_.empty()) return;
            std::swap(work, next_);
        }
        if (!work.additions.empty() || !work.settlements.empty()) write(work);
        for (const task& each : work.tasks) each(*store_);
    }
}

void store_thread::write(round& work) {
    std::vector<receipt> receipts(work.additions.size());
    store_fault fault = fault_of([&] { receipts = store_->write(work.settlements, work.additions, work.now); });
    for (std::size_t i = 0; i < receipts.size(); ++i) work.on_added[i](std::move(receipts[i]), fault);

    // A store with no room for new messages may still record deliveries, and those are what make room.
    if (fault && !work.additions.empty() && !work.settlements.empty()) {
        fault = fault_of([&] { store_->write(work.settlements, {}, work.now); });
    }
    for (std::size_t i = 0; i < work.settlements.size(); ++i) work.on_settled[i](std::move(work.settlements[i]), fault);
}

}  // namespace seawall::queue
