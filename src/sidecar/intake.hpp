// One request's way into a queue: its body is read whole, and then it waits for the store's word.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include <seawall/queue.hpp>

#include "sidecar/plan.hpp"
#include "sidecar/problem.hpp"
#include "sidecar/request.hpp"

namespace seawall::sidecar {

// A value that the store's thread leaves for a worker, which may have gone by then.
template <class Value>
class awaited {
public:
    std::function<void(Value)> expect(waker wake) {
        slot_ = std::make_shared<slot>();
        return [to = slot_, wake = std::move(wake)](Value value) {
            to->value = std::move(value);
            to->filled = true;
            wake();
        };
    }
    bool expected() const { return slot_ != nullptr; }
    Value* arrived() const { return slot_ && slot_->filled ? &slot_->value : nullptr; }
    void reset() { slot_.reset(); }

private:
    struct slot {
        Value value{};
        std::atomic<bool> filled = false;
    };
    std::shared_ptr<slot> slot_;
};

// For a request that may be queued: checks its key, or makes one. Returns what is wrong with it.
std::optional<problem> prepare_for_queue(request& original);

// Reused: `start` may follow `reset`.
class intake {
public:
    // The bodies that the whole process may be reading for its queues at once.
    static constexpr std::size_t max_unstored_bytes = std::size_t{512} << 20;

    explicit intake(request& original) : original_{original} {}
    intake(const intake&) = delete;
    ~intake() { reset(); }

    void start(const message_queue& into, const route& via, instant now);
    // True once there is an `id` or a `refusal`. A caller's own mistake is left with the request's body instead.
    bool advance(instant now, waker_source& wakers);
    instant wake_at() const { return wake_at_; }
    void reset();

    const message_queue& target() const { return *queue_; }
    const std::string& id() const { return receipt_.arrived()->id; }
    const std::optional<problem>& refusal() const { return refusal_; }

private:
    void refuse(ending why, std::string_view detail = {});
    void read_requested_time();
    bool read_body(instant now);
    void offer(instant now, waker_source& wakers);
    void forget_body();

    request& original_;
    const message_queue* queue_ = nullptr;
    const route* route_ = nullptr;
    new_message offered_;
    std::size_t counted_bytes_ = 0;
    instant began_;
    instant wake_at_;
    awaited<receipt> receipt_;
    std::optional<problem> refusal_;
};

}  // namespace seawall::sidecar
