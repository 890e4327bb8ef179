#include "proxy/upstream/attempt.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include <fmt/core.h>

#include "io/own_listeners.hpp"
#include "proxy/request/failures.hpp"
#include "proxy/request/grpc_answers.hpp"
#include "proxy/upstream/forwarding.hpp"
#include "supervisor/poison_tracker.hpp"

namespace seawall::proxy {
namespace {

using http::progress;

constexpr int max_interim_heads = 100;
constexpr int max_resends = 16;

http::protocol protocol_for(const config::dependency& to, const request& original) {
    using enum http::protocol;
    if (original.asks_for_tunnel) return none;
    const http::protocol written = upkeep::protocol_of(to);
    if (written != none && !original.head.upgrade.empty()) return http1;
    if (written != negotiated) return written;
    // An HTTP/2 connection is large and stays long, which does not suit thousands of hosts.
    return original.grpc ? http2 : original.sign_in != 0 || to.destinations ? http1 : negotiated;
}

constexpr problem address_barred{
    .reason = ending::destination_refused,
    .detail = "the destination's address is Seawall's own, or is not public and destinations.allow does not list it",
    .proxy_error = "destination_ip_prohibited"};

problem not_connected(const http::dial_failure& why) {
    return {.reason = ending::connect_failed, .detail = why.detail, .proxy_error = why.proxy_error};
}

}  // namespace

std::string_view call_context::spent_timeout() {
    if (loop.now() >= terms.options.deadline) return "the caller's deadline";
    if (engine && loop.now() < engine->total_deadline(loop.now())) return "timeout.attempt";
    return terms.route->timeout ? "the route's timeout" : "timeout.total";
}

void attempt::start(const step& order) {
    order_ = order;
    open_in_engine_ = true;
    stage_ = stage::connecting;
    endpoint_ =
        call_.host ? &call_.host->endpoint() : call_.terms.to->find_endpoint(order.endpoint, order.endpoint_index);
    if (endpoint_ == nullptr && call_.terms.to->listed) {
        listed_ = call_.terms.to->listed->find(order.endpoint);
        endpoint_ = listed_.where.get();
        if (endpoint_ == nullptr || !call_.terms.to->can_dial(settings(), endpoint_->settings))
            return fail({.reason = ending::no_endpoint}, {.verdict = verdict::neutral, .retry = true});
    }
    // The guards are already those of a newer policy, which this request knows nothing of.
    if (endpoint_ == nullptr) {
        // Another endpoint in its place could vote twice.
        if (call_.engine->voting() || call_.terms.to->endpoints.empty())
            return fail({.reason = ending::no_endpoint}, nobodys_fault);
        endpoint_ = &call_.terms.to->endpoints[order.endpoint_index % call_.terms.to->endpoints.size()];
    }

    const bool can_resend = may_repeat(call_.terms.options, true) && !call_.original.head.body.has_body;
    dial(can_resend ? http::reuse::any : http::reuse::checked);
}

void attempt::dial(http::reuse policy) {
    if (is_tcp()) policy = http::reuse::never;
    http::destination& to = dialer_.to;
    to.protocol = protocol_for(settings(), call_.original);
    to.owner = to.protocol == http::protocol::http1 ? call_.original.sign_in : 0;
    upkeep::aim(to, endpoint_->settings, settings().tls, call_.terms.to->tls.get());
    to.one_of_many = call_.host.has_value();
    dialer_.may_dial = nullptr;
    if (call_.host) dialer_.may_dial = [this](const io::ip_address& ip) { return may_dial(ip); };
    dialer_.start(endpoint_->host, policy, now() + settings().timeout.connect);
}

bool attempt::may_dial(const io::ip_address& ip) const {
    return route::may_dial(ip, where(), *settings().destinations) && !io::is_own_listener(ip, where().address.port);
}

void attempt::vouch() {
    call_.engine->vouch(now());
    if (call_.host) call_.host->note_success(now());
}

void attempt::report_failure() {
    report_closed({.verdict = verdict::failure});
    if (call_.host) call_.host->note_failure(now());
}

void attempt::advance() {
    if (stage_ == stage::connecting) connect();
    if (stream_ && stage_ != stage::connecting && !sender_.done()) send_body();
    if (stage_ == stage::awaiting_head && !rpc_is_out_of_time()) read_head();
    if (stage_ == stage::holding) first_event_ ? hold_for_first_event() : hold_body();
    if (is_watched()) follow_stream();
}

instant attempt::wake_at() const {
    if (stage_ == stage::connecting) return dialer_.wake_at();
    if (!stream_) return never;
    instant wake = sender_.done() ? never : sender_.wake_at();
    if (uploading_ && stage_ != stage::answered) wake = std::min(wake, upload_deadline());
    if (stage_ == stage::holding) wake = std::min({wake, more_to_hold_ ? now() : hold_until(), body_deadline()});
    if (is_watched()) wake = std::min(wake, watch_.proves_at());
    return wake;
}

void attempt::abort() {
    if (call_.recorder != nullptr && stage_ != stage::answered && now() >= order_.until) {
        const std::string_view missing = stage_ == stage::connecting ? "no connection"
                                         : stage_ == stage::holding  ? "only part of a response"
                                                                     : "no response";
        note_cause(fmt::format("there was {} within {}", missing, call_.spent_timeout()));
    }
    time_head();
    if (call_.terms.fingerprint != 0) report_unanswered(false);
    const bool understood = stage_ == stage::holding || stage_ == stage::answered;
    report_closed({.verdict = verdict::neutral, .sent = !understood || judged_.sent});
    // An unfinished error is dropped for the sake of a retry, which may yet be refused.
    if (stage_ == stage::answered) return fail(broke_off, nobodys_fault);
    hang_up();
    drop_held();
    stage_ = stage::over;
}

void attempt::reset() {
    if (is_watched() && !watch_.has_started()) call_.engine->drop_score();
    // The engine scores an answer when its body ends, and an error that nobody reads to the end is still an error.
    if (stage_ == stage::answered) report_closed(nobodys_fault);
    hang_up();
    listed_ = {};
    stage_ = stage::over;
    open_in_engine_ = uploading_ = reached_before_ = met_itself_ = more_to_hold_ = false;
    judged_ = {};
    fault_.reset();
    cause_.clear();
    interim_heads_ = resends_ = 0;
    awaits_status_ = false;
    drop_held();
    received_ = 0;
    check_.stop();
    first_event_.reset();
    watch_ = {};
    trailers_.clear();
}

void attempt::connect() {
    const progress state = dialer_.advance(stream_, now());
    if (state == progress::broken && dialer_.all_barred()) return fail(address_barred, nobodys_fault);
    if (state == progress::broken)
        fail(not_connected(dialer_.failure()), dialer_.our_fault() ? nobodys_fault : transport_failure);
    if (state != progress::done) return;
    stream_->keep_up(settings().connections.keep_alive, settings().connections.max_age);
    if (is_tcp()) return accept_connection();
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
                                  .traceparent = order_.traceparent,
                                  .strips_prefix = route().strip_prefix});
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
        if (!stream_->congested() || now() >= sender_.ceiling(settings()))
            return body.blame_caller({.reason = ending::slow_request});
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
    if (const auto refused = stream_->handshake_failure())
        return fail(not_connected(http::explain(refused)), transport_failure);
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

void attempt::fail(problem why, outcome how) {
    time_head();
    why.dependency = settings().name;
    fault_ = why;
    if (call_.terms.fingerprint != 0 && how.verdict == verdict::failure) report_unanswered(!how.timed_out);
    if (call_.recorder != nullptr && open_in_engine_) call_.recorder->note_error(id(), name_of(why.reason));
    if (call_.recorder != nullptr) note_cause(cause_of(why));
    report_closed(how);
    hang_up();
    drop_held();
    stage_ = stage::over;
}

std::string attempt::cause_of(const problem& why) const {
    const std::string_view told = detail_of(why);
    if (why.reason == ending::connect_failed) return stream_ ? fmt::format("TLS failed: {}", told) : dialer_.cause();
    const bool was_cut = why.detail == closed_early.detail || why.detail == broke_off.detail;
    const int error = was_cut && stream_ ? stream_->error() : 0;
    return error != 0 ? fmt::format("{}: {}", told, std::system_category().message(error)) : std::string{told};
}

void attempt::note_cause(std::string text) {
    cause_ = std::move(text);
    call_.recorder->note_detail(id(), cause_);
}

void attempt::report_closed(outcome how) {
    how.sent = how.sent && reached();
    if (is_watched() && how.verdict == verdict::failure)
        report_stream_failure(how.timed_out ? reason::timeout : reason::failed);
    if (awaits_status_ && counts_as_stream_ && rpc_has_proved_itself()) how.verdict = verdict::neutral;
    if (stage_ == stage::answered && is_judged_by_head()) how.verdict = verdict::neutral;
    if (std::exchange(open_in_engine_, false)) call_.engine->closed(id(), how, now());
}

// Also when the wait is given up, or a dependency that hangs would look fast.
void attempt::time_head() const {
    if (stage_ == stage::awaiting_head) (*call_.terms.to->tallies)[call_.terms.worker].count_latency(now() - sent_at_);
}

void attempt::report_unanswered(bool broke) {
    using harm = supervisor::poison_tracker::harm;
    if (!reached() || (stage_ != stage::connecting && stage_ != stage::awaiting_head)) return;
    supervisor::poison_tracker& suspects = *call_.terms.to->suspects;
    suspects.unanswered(call_.terms.fingerprint, endpoint_->settings.url, broke ? harm::death : harm::hang, now());
    if (suspects.is_dangerous(call_.terms.fingerprint, now())) call_.engine->forbid_repeats();
}

void attempt::hang_up() {
    reached_before_ = reached();
    stream_.reset();
    if (std::exchange(counts_as_stream_, false)) call_.terms.to->open_streams->fetch_sub(1, std::memory_order_relaxed);
}

}  // namespace seawall::proxy
