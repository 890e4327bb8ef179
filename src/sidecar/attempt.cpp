#include "sidecar/attempt.hpp"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "http/text.hpp"
#include "sidecar/directory.hpp"
#include "sidecar/forwarding.hpp"
#include "sidecar/grpc.hpp"
#include "sidecar/judgement.hpp"
#include "supervisor/suspects.hpp"

namespace seawall::sidecar {
namespace {

using http::progress;

constexpr std::size_t commit_size = std::size_t{64} * 1024;
constexpr std::chrono::milliseconds commit_delay{100};
// What is held of an answer that is judged as a whole: by a quorum, or as JSON.
constexpr std::size_t max_judged_size = std::size_t{1024} * 1024;
constexpr int max_interim_heads = 100;
constexpr int max_resends = 16;

constexpr outcome transport_failure{.verdict = verdict::failure, .retry = true};
constexpr outcome final_failure{.verdict = verdict::failure};
constexpr outcome timed_out{.verdict = verdict::failure, .retry = true, .timed_out = true};
constexpr outcome nobodys_fault{.verdict = verdict::neutral};

constexpr problem bad_response(std::string_view detail, std::string_view proxy_error) {
    return {.reason = ending::bad_response, .detail = detail, .proxy_error = proxy_error};
}
constexpr problem closed_early = bad_response("the connection ended before a response", "connection_terminated");
constexpr problem broke_off = bad_response("the response broke off", "http_response_incomplete");
constexpr problem over_max_response = bad_response("the response exceeds max_response", "http_response_body_size");
constexpr problem wrong_type = bad_response("the answer's Content-Type is not one in valid.content_type", {});
constexpr problem not_json = bad_response("the answer is not well-formed JSON", {});
constexpr problem not_http{.reason = ending::bad_response};

// Fault injection: a body of the right length, with the wrong bytes. Each attempt is wrong in its own way.
void spoil(http::buffer& body, attempt_id attempt) {
    std::string wrong{body.view()};
    for (char& byte : wrong) byte = static_cast<char>(byte ^ (1 + (attempt - 1) % 255));
    body.clear();
    body.append(wrong);
}

}  // namespace

void attempt::start(const step& order) {
    order_ = order;
    open_in_engine_ = true;
    stage_ = stage::connecting;
    endpoint_ = call_.terms.to->find_endpoint(order.endpoint, order.endpoint_index);
    if (endpoint_ == nullptr && call_.terms.to->listed) {
        listed_ = call_.terms.to->listed->find(order.endpoint);
        endpoint_ = listed_.get();
        if (!listed_ || !call_.terms.to->can_dial(listed_->settings))
            return fail({.reason = ending::no_endpoint}, {.verdict = verdict::neutral, .retry = true});
    }
    // The guards are already those of a newer policy, which this request knows nothing of.
    if (endpoint_ == nullptr) {
        // A stand-in could vote twice.
        if (call_.engine->voting()) return fail({.reason = ending::no_endpoint}, nobodys_fault);
        endpoint_ = &call_.terms.to->endpoints[order.endpoint_index % call_.terms.to->endpoints.size()];
    }

    const bool can_resend = may_repeat(call_.terms.options, true) && !call_.original.head.body.has_body;
    dial(can_resend ? http::reuse::any : http::reuse::checked);
}

void attempt::dial(http::reuse policy) {
    if (settings().tcp) policy = http::reuse::never;
    dialer_.start(*call_.terms.to, *endpoint_, protocol_for(settings(), call_.original), policy,
                  now() + settings().timeout.connect);
}

void attempt::advance() {
    if (stage_ == stage::connecting) connect();
    if (stream_ && stage_ != stage::connecting && !sender_.done()) send_body();
    if (stage_ == stage::awaiting_head && !rpc_is_out_of_time()) read_head();
    if (stage_ == stage::holding) hold_body();
}

instant attempt::wake_at() const {
    if (stage_ == stage::connecting) return dialer_.wake_at();
    if (!stream_) return never;
    instant wake = sender_.done() ? never : sender_.wake_at();
    if (uploading_ && stage_ != stage::answered) wake = std::min(wake, upload_deadline());
    if (stage_ == stage::holding) wake = std::min({wake, more_to_hold_ ? now() : hold_until(), body_deadline()});
    return wake;
}

void attempt::abort() {
    time_head();
    if (call_.terms.fingerprint != 0) report_unanswered(false);
    const bool understood = stage_ == stage::holding || stage_ == stage::answered;
    report_closed({.verdict = verdict::neutral, .sent = !understood || judged_.sent});
    // An unfinished error is dropped for the sake of a retry, which may yet be refused.
    if (stage_ == stage::answered) return fail(broke_off, nobodys_fault);
    hang_up();
    held_.clear();
    stage_ = stage::over;
}

void attempt::reset() {
    // The engine scores an answer when its body ends, and an error that nobody reads to the end is still an error.
    if (stage_ == stage::answered) report_closed(nobodys_fault);
    hang_up();
    listed_.reset();
    stage_ = stage::over;
    open_in_engine_ = uploading_ = reached_before_ = more_to_hold_ = false;
    fault_.reset();
    interim_heads_ = resends_ = 0;
    awaits_status_ = false;
    held_.clear();
    received_ = 0;
    check_.stop();
    trailers_.clear();
}

void attempt::connect() {
    const progress state = dialer_.advance(stream_, now());
    if (state == progress::broken) fail(dialer_.failure(), dialer_.our_fault() ? nobodys_fault : transport_failure);
    if (state != progress::done) return;
    stream_->keep_up(settings().connections.keep_alive, settings().connections.max_age);
    if (settings().tcp) return accept_connection();
    send_head();
}

void attempt::send_head() {
    const request& original = call_.original;
    // Our own clock stops for a long upload, so the next hop is told only of the caller's deadline, which does not.
    const bool long_upload =
        !original.body.complete() && original.head.body.length.value_or(commit_size) >= commit_size;
    // A gRPC call may turn out to be a stream, which the dependency would cut off at our timeout.
    const instant until = long_upload || original.grpc ? original.deadline : order_.until;
    write_request_head(*stream_, {.original = original,
                                  .to = settings(),
                                  .where = endpoint_->settings,
                                  .attempt = id(),
                                  .time_left = until == never ? std::nullopt : std::optional{until - now()},
                                  .drop_credentials = call_.terms.drop_credentials,
                                  .traceparent = order_.traceparent});
    sender_.start(now());
    stage_ = stage::awaiting_head;
    sent_at_ = now();
}

void attempt::send_body() {
    upload& body = call_.original.body;
    const progress state = sender_.advance(*stream_, now());
    if (!body.replayable()) call_.engine->forbid_repeats();
    if (state == progress::broken) {
        return fail({.reason = ending::too_large, .detail = "the body is too large to be sent twice"}, nobodys_fault);
    }
    // Once the response has been committed, its own deadline covers both directions.
    if (stage_ == stage::answered) return;

    if (sender_.done()) {
        if (std::exchange(uploading_, false)) call_.engine->uploaded(id(), now());
    } else if (!std::exchange(uploading_, true)) {
        call_.engine->uploading(id(), now());
    } else if (now() >= upload_deadline()) {
        if (!stream_->congested()) return body.blame_caller({.reason = ending::slow_request});
        // The total timeout has run since the upload last moved, or every retry could stall for as long again.
        call_.engine->uploaded(id(), stream_->last_activity());
        fail({.reason = ending::timeout,
              .detail = "the dependency did not read the request in time",
              .proxy_error = "connection_write_timeout"},
             timed_out);
    }
}

void attempt::read_head() {
    http::server_stream& caller = *call_.original.caller;
    for (;;) {
        const progress state = stream_->read_head(head_);
        if (state == progress::wait) return;
        if (state == progress::broken) return resend_or_fail();
        if (state == progress::malformed || interim_heads_ == max_interim_heads)
            return fail(not_http, transport_failure);
        if (head_.status >= 200) return accept_head();
        if (head_.status == 101) return accept_upgrade();
        ++interim_heads_;
        if (!caller.congested()) caller.send_interim(head_.status, head_.fields);
    }
}

// Losing a pooled connection says nothing about the dependency, so it costs no attempt and no budget.
void attempt::resend_or_fail() {
    if (const auto refused = stream_->handshake_failure()) return fail(problem_for(refused), transport_failure);
    if (!stream_->lost_to_idle_close() || ++resends_ > max_resends || !call_.original.body.replayable() ||
        !may_repeat(call_.terms.options, reached())) {
        return fail(closed_early, transport_failure);
    }
    hang_up();
    if (std::exchange(uploading_, false)) call_.engine->uploaded(id(), now());
    stage_ = stage::connecting;
    dial(http::reuse::never);
    connect();
}

void attempt::accept_head() {
    time_head();
    head_at_ = now();
    if (call_.recorder != nullptr) call_.recorder->note_status(id(), head_.status);
    if (call_.terms.fingerprint != 0 && head_.status < 500) call_.terms.to->suspects->answered(call_.terms.fingerprint);
    judged_ = judge(head_, settings());
    if (call_.original.grpc && head_.status == 200 && is_grpc(head_.fields)) judge_rpc_head();
    judged_.sent |= reached_before_;
    stage_ = stage::holding;
    const bool is_answer = judged_.verdict == verdict::success && head_.body.has_body && !call_.engine->voting();
    const bool streams = is_answer && (call_.terms.route->stream || (!awaits_status_ && sidecar::is_stream(head_)));
    if (!check_.start(settings().valid, call_.original.head.method, head_, streams))
        return fail(wrong_type, transport_failure);
    if (streams) return open_stream();
    if (head_.body.has_body && head_.body.length > settings().max_response) fail(over_max_response, final_failure);
}

void attempt::accept_connection() {
    head_ = {};
    head_.status = 101;
    judged_ = {};
    sender_.start(now());
    open_stream();
}

void attempt::accept_upgrade() {
    if (call_.recorder != nullptr) call_.recorder->note_status(id(), head_.status);
    if (head_.upgrade.empty() || !http::has_token(call_.original.head.upgrade, head_.upgrade)) {
        return fail(bad_response("it switched to a protocol that was not offered", "http_upgrade_failed"),
                    transport_failure);
    }
    judged_ = {};
    open_stream();
}

// A stream trades its bulkhead slot for a place among the dependency's `streams`. A TCP connection keeps both.
void attempt::open_stream() {
    counts_as_stream_ = true;
    if (call_.terms.to->open_streams->fetch_add(1, std::memory_order_relaxed) >= settings().streams) {
        return fail({.reason = ending::bulkhead_full, .detail = "too many streams are open"}, nobodys_fault);
    }
    stage_ = stage::answered;
    if (!settings().tcp && !awaits_status_) return report_closed(judged_);
    call_.engine->answered(id(), judged_, now());
    if (awaits_status_) call_.engine->give_slot_back(id(), now());
}

void attempt::hold_body() {
    const bool voting = call_.engine->voting();
    const std::size_t enough = voting || check_.reads_body() ? max_judged_size : awaits_status_ ? 1 : commit_size;
    progress state = progress::more;
    for (int turn = 0; turn < parts_per_turn && state == progress::more && held_.size() < enough; ++turn) {
        const http::body_part part = receive_part();
        if (part.state == progress::broken) return;
        held_.append(part.data);
        state = part.state;
    }
    more_to_hold_ = state == progress::more;
    if (state == progress::done || (!voting && (held_.size() >= enough || now() >= hold_until()))) {
        if (order_.spoil) spoil(held_, id());
        if (voting) judged_.vote = std::hash<std::string_view>{}(held_.view()) + head_.status;
        if (state == progress::done) return finish();
        if (awaits_status_) return open_stream();
        stage_ = stage::answered;
        call_.engine->answered(id(), judged_, now());
    } else if (held_.size() >= enough) {
        fail(bad_response("the response is too large to compare", over_max_response.proxy_error), final_failure);
    } else if (now() >= body_deadline()) {
        time_out_body();
    }
}

instant attempt::hold_until() const {
    // A caller may wait for the head before it sends more.
    if (awaits_status_ && !sender_.done() && !call_.engine->voting()) return head_at_;
    return head_.body.length || call_.engine->voting() || check_.reads_body() ? never : head_at_ + commit_delay;
}

// On `broken`, the attempt has failed.
http::body_part attempt::receive_part() {
    const http::body_part part = stream_->read_body(trailers_);
    received_ += part.data.size();
    if (part.state == progress::broken || part.state == progress::malformed) {
        fail(part.state == progress::broken ? broke_off : not_http, transport_failure);
    } else if (received_ > settings().max_response && !counts_as_stream_) {
        fail(over_max_response, final_failure);
    } else if (check_.reads_body() && !check_.accept(part.data, part.state == progress::done)) {
        fail(not_json, transport_failure);
    }
    if (awaits_status_ && part.state == progress::done && !fault_) judge_rpc_trailers();
    return fault_ ? http::body_part{progress::broken} : part;
}

http::framing attempt::framing() const {
    // With a length, HTTP/1.1 has no room for trailers.
    if (head_.body.has_body && (awaits_status_ || !trailers_.empty())) return {.has_body = true};
    if (!is_whole() || !head_.body.has_body) return head_.body;
    return {.has_body = true, .length = held_.size()};
}

http::body_part attempt::read_body() {
    if (!has_response()) return {progress::broken};
    if (sender_.done()) call_.original.body.forget();
    if (counts_as_stream_) sender_.stop_keeping();
    if (!held_.empty() || is_whole()) {
        const std::string_view data = held_.view();
        held_.consume(data.size());
        return {is_whole() ? progress::done : progress::more, data};
    }
    held_.clear();
    const http::body_part part = receive_part();
    // The connection stays until `reset`, because the last part points into it.
    if (part.state == progress::done) report_closed(judged_);
    return part;
}

instant attempt::body_deadline() const {
    const instant moved =
        std::max(stream_ ? stream_->last_activity() : head_at_, call_.original.caller->last_activity());
    const instant stalled = moved + settings().timeout.idle;
    return counts_as_stream_ ? stalled : std::min(stalled, head_at_ + settings().timeout.body);
}

void attempt::time_out_body() {
    const bool caller_is_slow = call_.original.caller->congested() || (!sender_.done() && !stream_->congested());
    fail({.reason = ending::timeout, .detail = "the response stalled", .proxy_error = "connection_read_timeout"},
         caller_is_slow || counts_as_stream_ ? nobodys_fault : timed_out);
}

void attempt::finish() {
    report_closed(judged_);
    hang_up();
    stage_ = stage::whole;
}

void attempt::fail(problem why, outcome how) {
    time_head();
    why.dependency = settings().name;
    fault_ = why;
    if (call_.terms.fingerprint != 0 && how.verdict == verdict::failure) report_unanswered(!how.timed_out);
    if (call_.recorder != nullptr && open_in_engine_) call_.recorder->note_error(id(), name_of(why.reason));
    report_closed(how);
    hang_up();
    held_.clear();
    stage_ = stage::over;
}

void attempt::report_closed(outcome how) {
    how.sent = how.sent && reached();
    if (awaits_status_ && counts_as_stream_ && rpc_has_proved_itself()) how.verdict = verdict::neutral;
    if (std::exchange(open_in_engine_, false)) call_.engine->closed(id(), how, now());
}

// Also when the wait is given up, or a dependency that hangs would look fast.
void attempt::time_head() const {
    if (stage_ == stage::awaiting_head) (*call_.terms.to->tallies)[call_.terms.worker].count_latency(now() - sent_at_);
}

void attempt::report_unanswered(bool broke) {
    using harm = supervisor::suspects::harm;
    if (!reached() || (stage_ != stage::connecting && stage_ != stage::awaiting_head)) return;
    supervisor::suspects& suspects = *call_.terms.to->suspects;
    suspects.unanswered(call_.terms.fingerprint, endpoint_->settings.url, broke ? harm::death : harm::hang, now());
    if (suspects.is_dangerous(call_.terms.fingerprint, now())) call_.engine->forbid_repeats();
}

void attempt::hang_up() {
    reached_before_ = reached();
    stream_.reset();
    if (std::exchange(counts_as_stream_, false)) call_.terms.to->open_streams->fetch_sub(1, std::memory_order_relaxed);
}

}  // namespace seawall::sidecar
