// Judges one stream after its commit, by what its kind usually does: whether it has hung, whether it has shown that
// the dependency works, and whether its failure is for the breaker. It does no I/O.
#pragma once

#include "proxy/request/stream_records.hpp"

namespace seawall::proxy {

class stream_watch {
public:
    stream_watch() = default;
    // A subscription, such as a GET, may be quiet for hours and be cut at any time. Any other stream is the result of
    // some work, and is of use only if it goes on.
    stream_watch(stream_record& kind, bool is_subscription, instant now)
        : kind_{&kind}, began_{now}, heard_{now}, is_subscription_{is_subscription}, on_trial_{kind.suspect} {}

    explicit operator bool() const { return kind_ != nullptr; }
    // Its kind's last stream failed, so its head is no success yet.
    bool is_on_trial() const { return on_trial_; }

    // After each read. `waits`: there was nothing, so from now on a silence is the dependency's and not the reader's.
    void note_read(bool got_bytes, bool waits, instant now);
    bool waits_for_dependency() const { return waits_; }
    instant last_heard() const { return heard_; }
    bool has_started() const { return started_; }

    // It has been silent for much longer than its kind ever is.
    bool is_overdue(instant now) const;
    // It owes a result and has sent nothing, but nor has any of its kind, so it may only be slow.
    bool is_unexplained() const { return waits_ && !started_ && !is_subscription_ && kind_->starts == 0; }

    // When it will have lasted long enough to show that new streams work. `never` once it has.
    instant proves_at() const;
    void prove();
    void finish();
    // Whether the breaker is to count it.
    bool fail();

private:
    bool should_have_started() const;

    stream_record* kind_ = nullptr;
    instant began_;
    instant heard_;
    duration longest_pause_{};
    bool is_subscription_ = false;
    bool on_trial_ = false;
    bool started_ = false;
    bool waits_ = false;
    bool proved_ = false;
};

}  // namespace seawall::proxy
