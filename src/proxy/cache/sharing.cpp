#include "proxy/cache/sharing.hpp"

#include <bit>
#include <chrono>
#include <utility>

#include <fmt/core.h>

#include "http/text.hpp"
#include "proxy/cache/answer_keys.hpp"
#include "proxy/cache/stored_route.hpp"
#include "route/field_roles.hpp"
#include "route/judgement.hpp"

namespace seawall::proxy {
namespace {

constexpr std::string_view if_none_match = "If-None-Match";
constexpr std::string_view if_modified_since = "If-Modified-Since";

// These ask for something that only the dependency can judge.
bool needs_dependency(const http::field_list& request) {
    return request.has("Range") || request.has("If-Match") || request.has("If-Unmodified-Since");
}

bool is_failure(const http::response_head& head) {
    return head.status >= 500 || head.status == 408 || head.status == 429 || head.fields.has("Seawall-Fallback");
}

// Fields that describe one request, and not of the answer.
bool is_per_request(std::string_view name) {
    return http::equals_ignoring_case(name, "Seawall-Delayed-Ms") || route::is_tracing(name) ||
           route::is_client_address(name);
}

}  // namespace

sharing::sharing(request& original, const cached_route& via, const io::loop& loop)
    : detachable_caller{std::move(original.caller)},
      original_{original},
      via_{via},
      shared_{*via.shared},
      loop_{loop},
      asked_{original.head.fields} {
    const http::field_list& fields = original.head.fields;
    if (!fields.has(http::known::cache_control)) {
        asked_.no_cache = http::has_token(fields.only("Pragma").value_or(""), "no-cache");
    }
    original.caller.reset(this);
}

sharing::~sharing() {
    if (refreshes_) stored_->refreshing = false;
}

bool sharing::suits(const request& original, const cached_route& via) {
    return is_plain_read(original) && !via.settings.stream && original.head.upgrade.empty();
}

cache_result sharing::look_up() {
    if (asked_.no_store || needs_dependency(original_.head.fields)) {
        cache_status_ = "seawall; fwd=bypass";
        return cache_result::bypass;
    }
    shared_answers::lookup found = shared_.find(original_, via_.settings);
    stored_ = std::move(found.entry);
    usable_ = stored_ ? stored_->usable_for(asked_, loop_.now()) : usability::none;
    if (usable_ != usability::none) {
        may_store_ = false;
        cache_status_ = "seawall; hit";
        note_ttl();
        return usable_ == usability::fresh ? cache_result::hit : cache_result::stale;
    }
    may_store_ = original_.head.method == "GET";
    cache_status_ = "seawall; fwd=";
    if (stored_) {
        cache_status_ += stored_->age_at(loop_.now()) < stored_->lifetime ? "request" : "stale";
    } else {
        cache_status_ += found.has_variants ? "vary-miss" : "uri-miss";
    }
    return cache_result::miss;
}

bool sharing::may_ask_store() const {
    // An answer that is never fresh here is no fresher there.
    return via_.stored && !asked_.no_cache && (!stored_ || stored_->lifetime > duration{});
}

bool sharing::covers_error(unsigned status) {
    if (!stored_ || (status != 0 && status != 500 && (status < 502 || status > 504))) return false;
    // Looked up afresh, since a write may have dropped it while the call ran.
    stored_ = shared_.find(original_, via_.settings).entry;
    if (!stored_ || !stored_->covers_error(asked_, loop_.now())) return false;
    if (status != 0) cache_status_ += fmt::format("; fwd-status={}", status);
    note_ttl();
    may_store_ = false;
    return true;
}

void sharing::note_ttl() {
    const auto age = std::chrono::floor<std::chrono::seconds>(stored_->age_at(loop_.now()));
    cache_status_.append("; ttl=").append(std::to_string((stored_->lifetime - age) / std::chrono::seconds{1}));
}

bool sharing::claim_refresh() {
    refreshes_ =
        usable_ == usability::while_revalidating && !asked_.only_if_cached && !stored_->refreshing.exchange(true);
    return refreshes_;
}

void sharing::detach_to_refresh() {
    may_store_ = true;
    detach();
    original_.head.method = "GET";
    original_.deadline = never;
    original_.head.fields.remove(if_none_match);
    original_.head.fields.remove(if_modified_since);
}

void sharing::add_validators() {
    asked_at_ = loop_.now();
    http::field_list& fields = original_.head.fields;
    if (!stored_ || !may_store_ || fields.has(if_none_match) || fields.has(if_modified_since)) return;
    const auto tag = net::find_header(stored_->fields, "ETag");
    const auto modified = net::find_header(stored_->fields, "Last-Modified");
    if (tag) fields.add({.name = if_none_match, .value = *tag});
    if (modified) fields.add({.name = if_modified_since, .value = *modified});
    has_validators_ = tag || modified;
}

bool sharing::remove_validators() {
    if (!std::exchange(has_validators_, false)) return false;
    original_.head.fields.remove(if_none_match);
    original_.head.fields.remove(if_modified_since);
    return true;
}

void sharing::note_not_modified() {
    cache_status_ += "; fwd-status=304";
}

void sharing::join_call(waker_source& wakers, duration time_left) {
    time_given_ = time_left;
    if (!via_.settings.collapse || asked_.no_store) return;
    const std::string key = same_get_key(original_, via_.settings, via_.source_id);
    if (key.empty()) return;
    // With the version in the key, nobody joins a call from before a write that has been answered.
    seat_.take(shared_.calls, fmt::format("{}\n{}", original_.version.name(), key), wakers.make_waker());
}

void sharing::note_collapsed(const shared_response& answer) {
    may_store_ = false;
    cache_status_ = (answer.cache_status.empty() ? "seawall; fwd=bypass" : answer.cache_status) + "; collapsed";
}

bool sharing::caller_left() const {
    // A refresh is worth finishing for as long as its answer may still be stored.
    if (detached()) return !may_store_;
    return detachable_caller::caller_left() && (!seat_.leads() || seat_.finish_if_no_followers());
}

// A leader's slow caller must not hold up the others. What this piles up is no more than the copy's limit.
bool sharing::congested() const {
    return !seat_.leads() && detachable_caller::congested();
}

void sharing::begin_response(unsigned status, std::string_view reason) {
    detachable_caller::begin_response(status, reason);
    // What a leader gets once its own deadline has passed says nothing to followers who have more time.
    if (seat_.follows() || loop_.now() >= original_.deadline) seat_.leave();
    if (!may_store_ && !seat_.leads()) return;
    copy_ = std::make_shared<shared_response>(status);
    copy_->refusal = refusal_;
    copy_->is_page = is_page_;
}

// Without its names, which point into a plan that the followers may outlast.
void sharing::note_refusal(const problem& why, bool as_page) {
    refusal_ = problem{.reason = why.reason, .status = why.status, .retry_after = why.retry_after};
    is_page_ = as_page;
}

void sharing::add_field(std::string_view name, std::string_view value) {
    detachable_caller::add_field(name, value);
    if (copy_ && !is_per_request(name)) copy_->fields.push_back({std::string{name}, std::string{value}});
}

void sharing::end_head(const http::framing& body) {
    if (copy_) {
        copy_->framing = body;
        http::response_head head;
        head.status = copy_->status;
        head.body = body;
        for (const net::header& line : copy_->fields)
            head.fields.add({http::recognise(line.name), line.name, line.value});
        if (may_store_) judge_for_cache(head);
        if (seat_.leads()) judge_for_followers(head);
        copy_->cache_status = cache_status_;
    }
    if (!cache_status_.empty()) {
        detachable_caller::add_field("Cache-Status",
                                     entry_ && body.length ? cache_status_ + "; stored" : cache_status_);
    }
    detachable_caller::end_head(body);
}

void sharing::judge_for_cache(const http::response_head& head) {
    // An error or a fallback says nothing about the resource, so what is stored stays.
    if (head.status == 304 || is_failure(head)) {
        may_store_ = false;
        return;
    }
    entry_ = make_entry(original_.head.fields, head.status, head.fields, via_.settings, asked_at_);
    if (!entry_ || route::is_stream(head) || head.body.length > shared_.max_cached_body) give_up_storing();
}

void sharing::judge_for_followers(const http::response_head& head) {
    if (is_failure(head) && original_.deadline != never) copy_->failed_within = time_given_;
    if (refusal_) return;
    const bool oversized = head.body.has_body && head.body.length > response_store::max_body;
    if (oversized || is_personal(head.fields) || varies_beyond_key(head.fields, via_.settings) ||
        route::is_stream(head))
        release_followers();
}

void sharing::write_body(std::string_view data) {
    detachable_caller::write_body(data);
    if (!copy_) return;
    const std::size_t size = copy_->body.size() + data.size();
    const bool has_room = lease_.cover(std::bit_ceil(size));
    if (size > shared_.max_cached_body || !has_room) give_up_storing();
    if (size > response_store::max_body || !has_room) release_followers();
    if (entry_ || seat_.leads()) {
        copy_->body += data;
    } else {
        copy_.reset();
        lease_.release();
    }
}

// The body is coming in pieces, and may never end.
void sharing::flush() {
    constexpr std::chrono::seconds patience{1};
    detachable_caller::flush();
    if (seat_.leads()) seat_.limit_patience(loop_.now() + patience);
}

void sharing::end_body(const http::field_list& trailers) {
    detachable_caller::end_body(trailers);
    if (!trailers.empty()) {
        give_up_storing();
        release_followers();
    }
    if (entry_) keep_entry();
    if (seat_.leads()) seat_.finish({shared_calls::news::answered, std::move(copy_)});
}

void sharing::keep_entry() {
    entry_->body = copy_->body;
    // One that is revalidated for every request would be sent to the store as often.
    const bool is_news =
        !stored_ || entry_->lifetime > duration{} || stored_->lifetime > duration{} || stored_->body != entry_->body;
    if (via_.stored && is_news && original_.version.is_current()) via_.stored->keep_cached(original_, *entry_);
    shared_.keep(original_, original_.version, via_.settings, std::move(entry_));
}

// The resource has a newer answer than the one that is stored, though none that can be kept.
void sharing::give_up_storing() {
    if (std::exchange(may_store_, false) && stored_) {
        if (via_.stored) via_.stored->forget_cached(original_, *stored_);
        shared_.forget(*stored_);
    }
    entry_.reset();
}

void sharing::release_followers() {
    if (seat_.leads()) seat_.finish({shared_calls::news::go_alone});
}

}  // namespace seawall::proxy
