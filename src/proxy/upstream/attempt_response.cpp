// What an attempt does once a response has begun: judge its head, buffer its body, and pass it on.
#include <algorithm>
#include <bit>
#include <functional>
#include <string>

#include "config/model/route_terms.hpp"
#include "http/retry_after.hpp"
#include "http/text.hpp"
#include "proxy/request/failures.hpp"
#include "proxy/request/grpc_answers.hpp"
#include "proxy/upstream/attempt.hpp"
#include "route/judgement.hpp"
#include "supervisor/poison_tracker.hpp"

namespace seawall::proxy {
namespace {

using http::progress;

constexpr std::chrono::milliseconds commit_delay{100};
constexpr std::chrono::milliseconds download_delay{750};  // for a body with a length, which is likely to end soon
constexpr std::chrono::seconds short_timeout{10};
// What is held of an answer that is judged as a whole: by a quorum, or as JSON.
constexpr std::size_t max_judged_size = std::size_t{1024} * 1024;

// Fault injection: a body of the right length, with the wrong bytes. Each attempt is wrong in its own way.
void spoil(io::buffer& body, attempt_id attempt) {
    std::string wrong{body.view()};
    for (char& byte : wrong) byte = static_cast<char>(byte ^ (1 + (attempt - 1) % 255));
    body.clear();
    body.append(wrong);
}

}  // namespace

void attempt::accept_head() {
    time_head();
    head_at_ = now();
    if (call_.recorder != nullptr) call_.recorder->note_status(id(), head_.status);
    if (call_.terms.fingerprint != 0 && head_.status < 500) call_.terms.to->suspects->answered(call_.terms.fingerprint);
    if (head_.status >= 404 && meets_another_attempt()) {
        stage_ = stage::holding;
        met_itself_ = !reached_before_;
        return fail(still_running,
                    {.verdict = verdict::neutral, .retry = true, .retry_after = http::read_retry_after(head_.fields)});
    }
    if (head_.status < 400 && !route::is_safe(call_.original.head.method))
        call_.terms.to->versions->note_write(call_.original);
    judged_ = route::judge(head_.status, head_.fields, route(), settings());
    if (call_.original.grpc && head_.status == 200 && route::is_grpc(head_.fields)) judge_rpc_head();
    judged_.sent |= reached_before_;
    if (call_.host && judged_.over_quota && judged_.retry_after)
        call_.host->note_over_quota(*judged_.retry_after, now());
    stage_ = stage::holding;
    const bool is_answer = judged_.verdict == verdict::success && head_.body.has_body && !call_.engine->voting();
    const bool streams = is_answer && (route().stream || (!awaits_status_ && route::is_stream(head_)));
    if (!check_.start(settings().valid, call_.original.head.method, head_, streams))
        return fail(wrong_type, transport_failure);
    if (streams) return accept_stream();
    const bool is_empty = head_.status == 200 && !head_.body.has_body && call_.original.head.method != "HEAD";
    if (is_empty && settings().timeout.first_event && route::first_event_finder{head_}.lacks_data())
        return fail(ended_without_event, transport_failure);
    if (head_.status < 300) call_.place.note_plain_answer();
    if (head_.body.has_body && head_.body.length > settings().max_response) fail(over_max_response, nobodys_fault);
}

// Whether the status may be the doing of another attempt at the same write. Relayed, it would tell the caller that a
// write had failed which is going through.
bool attempt::meets_another_attempt() const {
    const request& original = call_.original;
    if (route::is_safe(original.head.method) || call_.engine->voting()) return false;
    const bool has_key = call_.terms.options.keyed || original.head.fields.has(http::known::idempotency_key);
    const bool key_in_use = head_.status == 409 && has_key;
    if (key_in_use && reached_before_) return true;
    const bool gone = (head_.status == 404 || head_.status == 410) && original.head.method == "DELETE";
    const bool done_already = gone || head_.status == 409 || head_.status == 412;
    return std::ranges::any_of(call_.started, [&](const std::unique_ptr<attempt>& other) {
        if (other.get() == this || !other->has_news() || !other->judged_.sent) return false;
        // One that has ended here, or at a gateway on the way, may still be running there.
        if (other->has_response()) return key_in_use && other->head_.status >= 502 && other->head_.status <= 504;
        return key_in_use || (done_already && other->open_in_engine_);
    });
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

void attempt::hold_body() {
    const bool voting = call_.engine->voting();
    std::size_t enough = voting || check_.reads_body() ? max_judged_size : awaits_status_ ? 1 : commit_size;
    progress state = progress::more;
    for (int turn = 0; turn < parts_per_turn && state == progress::more && held_.size() < enough; ++turn) {
        const http::body_part part = receive_part();
        if (part.state == progress::broken) return;
        held_.append(part.data);
        state = part.state;
        if (held_.size() > commit_size && enough > commit_size && !held_lease_.cover(std::bit_ceil(held_.size())))
            enough = commit_size;
    }
    more_to_hold_ = state == progress::more;
    if (state == progress::done || (!voting && (held_.size() >= enough || now() >= hold_until()))) {
        if (order_.spoil) {
            spoil(held_, id());
            if (check_.reads_body() && !check_.accept_instead(held_.view(), state == progress::done))
                return fail(not_json, transport_failure);
        }
        if (voting) judged_.vote = std::hash<std::string_view>{}(held_.view()) + head_.status;
        if (state == progress::done) return finish();
        if (awaits_status_) return open_stream();
        stage_ = stage::answered;
        call_.engine->answered(id(), judged_, now());
    } else if (held_.size() >= enough) {
        if (enough < max_judged_size) return fail(short_of_memory, nobodys_fault);
        fail(bad_response("the response is too large to compare", over_max_response.proxy_error), nobodys_fault);
    } else if (now() >= body_deadline()) {
        time_out_body();
    }
}

instant attempt::hold_until() const {
    if (first_event_) return head_at_ + settings().timeout.first_event.value_or(duration{});
    // A caller may wait for the head before it sends more.
    if (awaits_status_ && !sender_.done() && !call_.engine->voting()) return head_at_;
    if (call_.engine->voting() || check_.reads_body()) return never;
    if (!head_.body.length) return head_at_ + commit_delay;
    // A body that has stopped can still be retried, if a short timeout is about to end the wait.
    const instant due = head_at_ + download_delay;
    const bool stopped = stream_->last_activity() < due;
    return stopped && config::attempt_timeout(route(), settings()) <= short_timeout ? never : due;
}

// On `broken`, the attempt has failed.
http::body_part attempt::receive_part() {
    const http::body_part part = stream_->read_body(trailers_);
    received_ += part.data.size();
    if (watch_) watch_.note_read(!part.data.empty(), part.state == progress::wait && part.data.empty(), now());
    if (part.state == progress::broken || part.state == progress::malformed) {
        fail(part.state == progress::broken ? broke_off : not_http, transport_failure);
    } else if (received_ > settings().max_response && !counts_as_stream_) {
        fail(over_max_response, nobodys_fault);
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
        // In pieces, or a slow caller's buffer would take it all, outside the budget.
        const std::string_view data = held_.view().substr(0, 2 * commit_size);
        held_.consume(data.size());
        return {is_whole() && held_.empty() ? progress::done : progress::more, data};
    }
    drop_held();
    const http::body_part part = receive_part();
    // The connection stays until `reset`, because the last part points into it.
    if (part.state == progress::done && is_watched()) watch_.finish();
    if (part.state == progress::done) report_closed(judged_);
    return part;
}

instant attempt::body_deadline() const {
    const instant moved =
        std::max(stream_ ? stream_->last_activity() : head_at_, call_.original.caller->last_activity());
    const config::transport_timeouts& allowed = settings().timeout;
    return counts_as_stream_ ? moved + allowed.stream_idle : std::min(moved + allowed.idle, head_at_ + allowed.body);
}

void attempt::time_out_body() {
    const bool caller_is_slow = call_.original.caller->congested() || (!sender_.done() && !stream_->congested());
    if (!counts_as_stream_ && now() >= head_at_ + settings().timeout.body)
        return fail({.reason = ending::timeout,
                     .detail = "the response outlasted timeout.body",
                     .proxy_error = "connection_read_timeout"},
                    nobodys_fault);
    const bool excused = counts_as_stream_ && stage_ == stage::answered && !silence_is_the_dependencys();
    fail({.reason = ending::timeout, .detail = "the response stalled", .proxy_error = "connection_read_timeout"},
         caller_is_slow || excused ? nobodys_fault : timed_out);
}

void attempt::finish() {
    report_closed(judged_);
    hang_up();
    stage_ = stage::whole;
}

}  // namespace seawall::proxy
