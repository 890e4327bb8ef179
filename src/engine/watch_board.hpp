// Where a registry shows a monitor what it holds. Neither links the other, and either may be destroyed first.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <seawall/inbound.hpp>
#include <seawall/pipeline.hpp>
#include <seawall/rate_limiter.hpp>

#include "engine/call_meter.hpp"

namespace seawall::detail {

// The pipelines of one dependency's keys. Callers choose the keys, so they are shown as one.
struct watched_keys {
    std::vector<pipeline> members{};
    call_totals dropped{};  // of the members that are gone
};

struct board_entries {
    std::map<std::string, pipeline> pipelines{};
    std::map<std::string, watched_keys> keyed{};
    std::map<std::string, std::shared_ptr<const rate_limiter>> limits{};
    std::map<std::string, inbound> doors{};  // their limits are among `limits`
};

class watch_board {
public:
    void add(const void* owner, std::function<void(board_entries&)> show) {
        const std::scoped_lock lock{mutex_};
        shown_.emplace_back(owner, std::move(show));
    }

    // Once it returns, the owner's function is not running.
    void remove(const void* owner) {
        const std::scoped_lock lock{mutex_};
        std::erase_if(shown_, [owner](const auto& each) { return each.first == owner; });
    }

    [[nodiscard]] board_entries read() const {
        board_entries all;
        const std::scoped_lock lock{mutex_};
        for (const auto& [owner, show] : shown_) show(all);
        return all;
    }

private:
    mutable std::mutex mutex_;
    std::vector<std::pair<const void*, std::function<void(board_entries&)>>> shown_;
};

}  // namespace seawall::detail
