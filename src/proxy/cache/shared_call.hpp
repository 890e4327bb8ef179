// Collapsing: the first of several identical GETs leads, and the others, on any worker, wait for its answer.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include <seawall/admission.hpp>

#include "http/message.hpp"
#include "net/message.hpp"
#include "route/problem.hpp"

namespace seawall::proxy {

// A whole response, as its leader's caller got it.
struct shared_response {
    unsigned status = 0;
    net::header_list fields{};
    http::framing framing{};
    std::string body{};
    std::string cache_status{};
    // For a failure or a fallback: the time that the leader had. With more, a call might have gone better.
    duration failed_within = duration::max();
    std::optional<route::problem> refusal{};  // if the answer is Seawall's own
    bool is_page = false;                     // and was written for a browser
};

// Thread-safe. It holds one small record for each request that takes part.
class shared_calls {
    struct flight;

public:
    struct news {
        enum { waiting, answered, start_again, go_alone } what = waiting;
        std::shared_ptr<const shared_response> answer{};
        instant go_alone_at = never;
    };

    // One request's place in a call. Not thread-safe.
    class seat {
    public:
        seat() = default;
        seat(const seat&) = delete;
        seat& operator=(const seat&) = delete;
        ~seat() { leave(); }

        // `wake` is called when there is news for a follower, or when a leader's last follower has left.
        void take(shared_calls& table, std::string key, waker wake);
        // When a leader leaves, its followers start again.
        void leave();

        bool leads() const { return flight_ && leads_; }
        bool follows() const { return flight_ && !leads_; }
        news poll() const;

        // For a leader. Ends the call, and tells the followers.
        void finish(news ending);
        void limit_patience(instant until);
        // For a leader whose own caller has left. Ends the call, unless somebody still waits for it.
        bool finish_if_no_followers();

    private:
        void tell_followers(std::unique_lock<std::mutex>& lock);

        shared_calls* table_ = nullptr;
        std::shared_ptr<flight> flight_;
        std::list<waker>::iterator place_;
        bool leads_ = false;
    };

private:
    struct flight {
        std::string key;
        waker leader;
        std::list<waker> followers{};
        news latest{};
    };

    std::mutex mutex_;
    std::unordered_map<std::string_view, std::shared_ptr<flight>> running_;
};

}  // namespace seawall::proxy
