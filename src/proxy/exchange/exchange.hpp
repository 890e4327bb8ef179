// One request, from its head to the last byte of its response. It drives the route's flow: it takes each step with the
// part that is made for it, and reports how that went.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <boost/intrusive/list_hook.hpp>

#include "proxy/cache/sharing.hpp"
#include "proxy/cache/stored_route.hpp"
#include "proxy/exchange/quota_gate.hpp"
#include "proxy/exchange/relay.hpp"
#include "proxy/exchange/responder.hpp"
#include "proxy/exchange/screening.hpp"
#include "proxy/exchange/token_check.hpp"
#include "proxy/exchange/tunnel.hpp"
#include "proxy/plan/worker_services.hpp"
#include "proxy/queueing/enqueuer.hpp"
#include "proxy/queueing/order_check.hpp"
#include "proxy/upstream/call.hpp"
#include "route/flow.hpp"

namespace seawall::proxy {

// Reused by its worker. Every event, from either connection, the timer or a guard, leads to the same `on_ready`, which
// goes as far as it can.
class exchange final : public boost::intrusive::list_base_hook<>,
                       private io::observer,
                       private waker_source,
                       private route::driver,
                       private route::canary_driver {
public:
    exchange(worker_services& home, std::function<void(exchange&)> on_done);
    ~exchange() { reset(); }

    // Each of these ends in `on_done`, perhaps before it returns.
    void serve(http::stream_ptr<http::server_stream> caller, http::request_head& head);
    void serve_tcp(http::stream_ptr<http::server_stream> caller);
    void reject(http::stream_ptr<http::server_stream> caller, const problem& why);

    // Counts its caller's wait, if that has grown long.
    void look_at_wait();

private:
    using route_step = route::step;

    // What it is waiting for.
    enum class phase : std::uint8_t {
        handshake,
        lookup,
        routed,
        token,
        limits,
        order,
        enqueue,
        store,
        leader,
        screening,
        call,
        relay,
        replay,
        tunnel,
        over
    };

    // All that lasts for one request only.
    struct state {
        phase at = phase::over;
        instant wake_at = never;
        std::shared_ptr<const plan> within{};
        const live_route* matched = nullptr;
        const live_route* via = nullptr;  // the same, or its canary's side
        std::optional<route::flow> flow{};
        std::unique_ptr<request_recorder> recorder{};
        responder out{};
        token_check token{};
        proxy::screening screening{};
        std::unique_ptr<proxy::sharing> sharing{};
        std::unique_ptr<store_lookup> in_store{};
        const config::stale_fallback* stale_rule = nullptr;  // that `in_store` is for, if not the cache
        call* calling = nullptr;
        bool diverted = false;
        bool body_has_length = false;  // of the response that is being relayed
        ending stored_as = ending::queued;
        std::optional<problem> queue_refusal{};
        awaited<seawall::lookup> lookup{};
        instant lookup_deadline{};
        proxy::relay relay{};
        proxy::replay replay{};
    };

    void on_ready() override;
    waker make_waker() override;
    instant now() const override { return home_.loop.now(); }
    bool meets(const config::condition& when, std::string_view reason) const override {
        // No fallback can stand in for a tunnel.
        return (reason.empty() || !request_.asks_for_tunnel) && request_.meets(when, reason);
    }
    bool can_send_body_again() const override { return request_.body.replayable(); }
    std::optional<refusal> breaker_refusal(std::size_t dependency) const override;
    bool admits_optional_work(std::size_t dependency) override;
    std::string_view canary_caller() override { return request_.canary_caller(state_.matched->settings, session_key_); }
    void change_side(route::side to) override;
    void announce(const route::canary_news& news) override;

    // In exchange.cpp: its life, and the way to a route.
    void begin(http::stream_ptr<http::server_stream> caller, http::request_head* head);
    void follow_phase();
    void check_caller();
    awaiting callers_wait() const;
    void follow_handshake();
    void find_route();
    bool start_lookup();
    void follow_lookup();
    void refuse(const problem& why, bool retried = false);
    void end(std::optional<ending> how = {});
    void end_or_wait(http::progress body, instant wake_at);
    void reset();

    // In exchange_steps.cpp: the flow's steps.
    void take(const route_step& next);
    void proceed() { take(state_.flow->proceed()); }
    void follow_token();
    void check_pressure();
    void follow_limits();
    void charge_observed_limits();
    void follow_order();
    void enqueue(const route_step& next);
    void follow_enqueuer();
    void start_screening();
    void follow_screening();
    void divert();
    void start_call(call& which, const dependency& to, bool drop_credentials = false);
    void follow_call();
    void give_failure_of(const call& failed);
    void relay_response_of(const call& answered);
    void open_tunnel(attempt& source);
    void follow_tunnel();

    // In exchange_sharing.cpp: the steps that answer from memory, or from another request's call.
    void start_sharing();
    void act_on_lookup(cache_result found);
    void ask_store(const config::stale_fallback* rule);
    void follow_store();
    void lead_or_follow();
    void call_alone();
    void follow_leader();
    void answer_as_leader_did(const std::shared_ptr<const shared_response>& shared);
    void answer_from_cache(ending how);
    bool answer_if_not_modified(const http::response_head& head);
    void cover_error();
    void serve_stale(const config::stale_fallback& rule, bool may_ask_store = true);
    void start_replay(std::shared_ptr<const std::string> body, const std::optional<http::framing>& bodiless = {});
    void follow_replay(bool all_at_once = false);

    // In exchange_cors.cpp: preflights, and the route's own headers.
    bool answer_preflight();
    void answer_preflight_for(const config::route& on);
    const config::route* route_for_lookup() const;
    void start_editing(const config::route& on, const config::cors_settings* cors);

    // In exchange_destination.cpp: a request that names its own URL.
    std::optional<route::router::match> match_route() const;
    bool is_taken_from(route::router::match usual, const std::optional<route::router::match>& outward) const;
    std::optional<problem> take_destination();

    // In exchange_log.cpp: what the request log is told.
    void log_route();
    void log_own_refusal();
    void log_abort(std::optional<ending> how);
    // Null unless the request is logged.
    request_recorder* logging() const {
        return state_.recorder && state_.recorder->is_logged() ? state_.recorder.get() : nullptr;
    }

    http::server_stream& caller() const { return *request_.caller; }
    const live_route& via() const { return *state_.via; }
    instant wait_deadline() const { return state_.flow->wait_deadline(request_.arrived); }

    worker_services& home_;
    const std::function<void(exchange&)> on_done_;
    io::timer timer_;
    std::shared_ptr<exchange*> wake_target_;
    state state_;

    // These keep their memory from one request to the next.
    response_editor editor_;
    request request_;
    std::string share_key_;
    std::string session_key_;
    std::string kind_;
    quota_gate gate_;
    order_check order_{request_};
    enqueuer enqueuer_{request_};
    call primary_;
    call substitute_;
    std::optional<tunnel> tunnel_;
};

}  // namespace seawall::proxy
