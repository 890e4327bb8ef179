// One try at one endpoint: connect, send the request, and hold the response until it can be committed.
// It reports what happens to the execution, and decides nothing about what comes next.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include <seawall/execution.hpp>

#include "http/client/dialer.hpp"
#include "http/client/outbound.hpp"
#include "io/buffer.hpp"
#include "proxy/plan/plan.hpp"
#include "proxy/request/caller_wait.hpp"
#include "proxy/request/own_answers.hpp"
#include "proxy/request/request.hpp"
#include "proxy/request/stream_watch.hpp"
#include "proxy/upstream/answer_check.hpp"
#include "proxy/upstream/request_recorder.hpp"
#include "proxy/upstream/sender.hpp"
#include "proxy/upstream/stream_place.hpp"

namespace seawall::proxy {

struct call_terms {
    const dependency* to = nullptr;
    call_options options{};
    const config::route* route = nullptr;
    std::size_t worker = 0;
    bool drop_credentials = false;
    request_recorder* recorder = nullptr;
    std::uint64_t fingerprint = 0;  // not 0 if the dependency's `suspects` want to know how it goes
};

class attempt;

// What the attempts of one call share.
struct call_context {
    io::loop& loop;
    http::outbound& connections;
    io::observer& observer;
    request& original;
    call_terms terms{};
    std::optional<host_table::lease> host{};  // with `destinations`
    std::optional<execution> engine{};
    telemetry::call_recorder* recorder = nullptr;  // the engine owns it
    std::span<const std::unique_ptr<attempt>> started{};
    stream_place place{};

    // The timeout that has just run out, as the policy names it.
    std::string_view spent_timeout();
};

// Reused: `start` may follow `reset`.
class attempt {
public:
    explicit attempt(call_context& call)
        : call_{call}, dialer_{call.connections, call.observer}, sender_{call.original} {}

    void start(const step& order);
    // Does all that can be done now.
    void advance();
    instant wake_at() const;
    void abort();
    void reset();

    attempt_id id() const { return order_.attempt; }
    // Whether any of the request has left this process.
    bool reached() const { return reached_before_ || (stream_ && stream_->sent_anything()); }
    // The dependency has taken all that the caller has sent, and there is more to come.
    bool waits_for_upload() const { return uploading_ && stream_ && !stream_->congested(); }
    // It reached the dependency, and was not turned down merely for being a repeat.
    bool has_news() const { return reached() && !met_itself_; }
    // Why there is no response, if the attempt itself found out.
    const std::optional<problem>& fault() const { return fault_; }
    // For the log: its fault with what the system said, or the timeout that stopped it. Empty if it is not recorded.
    const std::string& cause() const { return cause_; }
    bool has_response() const { return stage_ == stage::answered || stage_ == stage::whole; }

    // The rest is for relaying the response.
    const http::response_head& head() const { return head_; }
    const http::field_list& trailers() const { return trailers_; }
    const config::endpoint& where() const { return endpoint_->settings; }
    bool is_stream() const { return counts_as_stream_ || watch_; }
    bool is_spoiled() const { return order_.spoil; }
    // Whether it is a gRPC response that has trailers to come, and what its status so far stands for in HTTP.
    bool awaits_status() const { return awaits_status_; }
    unsigned meaning() const;
    // With a length, if the whole body is at hand.
    http::framing framing() const;
    // What was held, and then the rest as it comes.
    http::body_part read_body();
    // When the body has stalled, either way, or run for too long.
    instant body_deadline() const;
    void time_out_body();

    // What the caller of a body without a length is waiting for.
    awaiting stream_wait() const;
    void note_caller_left();
    // Whether the breaker must wait to see how it goes.
    bool is_on_trial() const { return watch_.is_on_trial(); }

    // An event stream or an upgrade: its head is its verdict, unless its watch says otherwise.
    bool is_judged_by_head() const { return counts_as_stream_ && !awaits_status_ && !is_tcp(); }
    bool is_tcp() const { return settings().tcp || call_.original.asks_for_tunnel; }

    // These are for a tunnel, which follows a 101. A TCP connection holds its slot, and is judged as it goes.
    io::socket& bare_socket() const { return *stream_->bare_socket(); }
    void vouch();
    void report_failure();
    const config::dependency& settings() const { return call_.terms.to->settings; }
    const config::route& route() const { return *call_.terms.route; }

private:
    enum class stage : std::uint8_t { over, connecting, awaiting_head, holding, answered, whole };
    static constexpr std::size_t commit_size = std::size_t{64} * 1024;

    void dial(http::reuse policy);
    bool may_dial(const io::ip_address& ip) const;
    void connect();
    void send_head();
    void send_body();
    instant upload_deadline() const { return sender_.deadline(*stream_, route(), settings()); }
    void read_head();
    void resend_or_fail();
    void fail(problem why, outcome how);
    std::string cause_of(const problem& why) const;
    void note_cause(std::string text);
    void report_closed(outcome how);
    void report_unanswered(bool broke);
    void hang_up();
    void drop_held() {
        held_.clear();
        held_lease_.release();
    }
    void time_head() const;

    // In attempt_response.cpp.
    void accept_head();
    bool meets_another_attempt() const;
    void accept_connection();
    void accept_upgrade();
    void hold_body();
    instant hold_until() const;
    http::body_part receive_part();
    void finish();

    // In attempt_stream.cpp.
    bool count_as_stream();
    void accept_stream();
    void hold_for_first_event();
    void open_stream();
    void follow_stream();
    bool is_watched() const { return watch_ && stage_ == stage::answered && open_in_engine_; }
    bool silence_is_the_dependencys() const;
    void report_stream_failure(reason why);

    // In attempt_grpc.cpp.
    void judge_rpc_head();
    void judge_rpc_trailers();
    bool rpc_is_out_of_time() const;
    bool rpc_has_proved_itself() const;

    bool is_whole() const { return stage_ == stage::whole; }
    instant now() const { return call_.loop.now(); }

    call_context& call_;
    step order_;
    stage stage_ = stage::over;
    bool open_in_engine_ = false;
    std::optional<problem> fault_;
    std::string cause_;

    const endpoint* endpoint_ = nullptr;
    upkeep::directory::leased listed_;  // keeps a replica that drains from being stopped
    http::dialer dialer_;
    sender sender_;
    http::stream_ptr<http::client_stream> stream_;
    instant sent_at_;
    bool uploading_ = false;
    bool reached_before_ = false;
    bool met_itself_ = false;

    http::response_head head_;
    int interim_heads_ = 0;
    int resends_ = 0;
    bool awaits_status_ = false;
    outcome judged_;
    answer_check check_;
    instant head_at_;
    io::buffer held_;
    body_lease held_lease_;
    bool more_to_hold_ = false;
    std::uint64_t received_ = 0;
    http::field_list trailers_;
    bool counts_as_stream_ = false;
    std::optional<route::first_event_finder> first_event_;  // if the stream is held for that
    stream_watch watch_;
};

}  // namespace seawall::proxy
