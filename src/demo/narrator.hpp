// Puts what the sidecar does into plain words, saying each kind of thing once in a phase.
#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include <seawall/event.hpp>

namespace seawall::demo {

// Thread-safe.
class narrator {
public:
    void hear(const event& happened);
    void hear_fallback();
    void begin_phase();

    // What was said since the last call.
    std::vector<std::string> take();

private:
    void say(std::string topic, std::string words);

    std::mutex mutex_;
    std::set<std::string> topics_;
    std::vector<std::string> unread_;
    std::atomic<bool> explained_fallback_ = false;
};

}  // namespace seawall::demo
