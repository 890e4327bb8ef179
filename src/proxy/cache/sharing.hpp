// One GET or HEAD on a route with `cache` or `collapse`. It takes the place of the request's caller, and so sees the
// response go by, whoever makes it: it copies it for the cache, and for the requests that wait for this one.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <seawall/execution.hpp>

#include "proxy/cache/cached_route.hpp"
#include "proxy/cache/detachable_caller.hpp"
#include "proxy/cache/shared_answers.hpp"
#include "proxy/request/statistics.hpp"

namespace seawall::proxy {

class sharing final : public detachable_caller {
public:
    sharing(request& original, const cached_route& via, const io::loop& loop);
    ~sharing();

    // Whether the request can take part at all.
    static bool suits(const request& original, const cached_route& via);

    // After `hit` or `stale`, `stored` is the answer. Otherwise it may be one to revalidate, or null.
    cache_result look_up();
    const std::shared_ptr<const cached_response>& stored() const { return stored_; }
    // After `miss`: whether the store might have an answer that will do.
    bool may_ask_store() const;
    bool only_if_cached() const { return asked_.only_if_cached; }
    // Whether `stored` may answer instead of an error. `status` is the dependency's, or 0.
    bool covers_error(unsigned status);

    // Whether this request is the one that is to refresh its stale answer, once its own caller has had it.
    bool claim_refresh();
    void detach_to_refresh();
    // Makes the request conditional on `stored`, unless it has conditions of its caller's.
    void add_validators();
    // Puts the request back as it was. True if it had been changed.
    bool remove_validators();
    void note_not_modified();
    // Before Seawall writes an answer of its own.
    void note_refusal(const problem& why, bool as_page);
    // What is stored stays, whatever the response is.
    void store_nothing() { may_store_ = false; }

    // Leads or follows, if the route collapses and the request may.
    void join_call(waker_source& wakers, duration time_left);
    shared_calls::seat& seat() { return seat_; }
    void note_collapsed(const shared_response& answer);

    bool caller_left() const override;
    bool congested() const override;
    void begin_response(unsigned status, std::string_view reason) override;
    void add_field(std::string_view name, std::string_view value) override;
    void end_head(const http::framing& body) override;
    void write_body(std::string_view data) override;
    void end_body(const http::field_list& trailers) override;
    void flush() override;

private:
    void judge_for_cache(const http::response_head& head);
    void judge_for_followers(const http::response_head& head);
    void keep_entry();
    void give_up_storing();
    void release_followers();
    void note_ttl();

    request& original_;
    const cached_route& via_;
    shared_answers& shared_;
    const io::loop& loop_;
    cache_control asked_;

    std::shared_ptr<const cached_response> stored_;
    usability usable_ = usability::none;
    bool may_store_ = false;
    bool refreshes_ = false;
    bool has_validators_ = false;
    instant asked_at_;
    duration time_given_{};
    std::string cache_status_;

    // Mutable, because finding that everyone has left must close the call to newcomers in the same step.
    mutable shared_calls::seat seat_;
    std::shared_ptr<shared_response> copy_;
    body_lease lease_;  // for the copy, while it is being made
    std::shared_ptr<cached_response> entry_;
    std::optional<problem> refusal_;
    bool is_page_ = false;
};

}  // namespace seawall::proxy
