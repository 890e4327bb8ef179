#include "proxy/queueing/queued_call.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <fmt/core.h>

#include "http/retry_after.hpp"
#include "proxy/queueing/signing.hpp"
#include "proxy/upstream/forwarding.hpp"
#include "route/delivery_rules.hpp"
#include "route/judgement.hpp"

namespace seawall::proxy {
namespace {

// Gives the stored body, and is never written to.
class absent_caller final : public http::server_stream {
public:
    absent_caller(http::peer from, std::string_view body) : from_{std::move(from)}, unread_{body} {}

    const http::peer& caller() const override { return from_; }
    http::body_part read_body(http::field_list&) override {
        const std::string_view part = unread_.substr(0, io::buffer::block_size);
        unread_.remove_prefix(part.size());
        return {unread_.empty() ? http::progress::done : http::progress::more, part};
    }

    bool caller_left() const override { return false; }
    bool congested() const override { return false; }
    instant last_activity() const override { return {}; }
    void observe(io::observer&) override {}
    void send_interim(unsigned, const http::field_list&) override {}
    void begin_response(unsigned, std::string_view) override {}
    void add_field(std::string_view, std::string_view) override {}
    void end_head(const http::framing&) override {}
    void write_body(std::string_view) override {}
    void end_body(const http::field_list&) override {}
    void flush() override {}

private:
    void release() override { delete this; }

    http::peer from_;
    std::string_view unread_;
};

}  // namespace

void queued_call::send(worker_services& home, queued_call_list& owner, order what) {
    auto* made = new queued_call{home, std::move(what)};
    owner.push_back(*made);
    if (auto early = made->start()) return made->finish(std::move(*early));
    made->on_ready();
}

queued_call::queued_call(worker_services& home, order what)
    : home_{home},
      order_{std::move(what)},
      plan_{home.current_plan},
      timer_{home.loop, *this},
      call_{home.loop, home.connections, *this, request_} {}

queued_call::~queued_call() {
    if (wake_target_) *wake_target_ = nullptr;
}

std::optional<delivery> queued_call::start() {
    static const config::route no_route;
    const message& content = *order_.content;
    const message_queue* from = plan_->find_queue(order_.queue);
    const dependency* to = from == nullptr ? nullptr : order_.last_resort ? from->last_resort : &from->to;
    if (to == nullptr) return delivery{delivery_result::postponed, "the policy is being reloaded"};

    auto origin = read_request(content, request_.head);
    const bool signs = origin && !order_.last_resort && is_to_be_signed(request_.head.fields, from->settings);
    if (auto refusal = signs ? sign(from->settings) : std::nullopt) return refusal;
    if (!origin || request_.target.assign(request_.head.target)) {
        return delivery{delivery_result::rejected, "it is not an HTTP request"};
    }
    request_.caller.reset(new absent_caller{std::move(origin->peer), content.payload});
    request_.find_sign_in(request_.caller->caller());
    request_.from_trusted_proxy = origin->trusted_proxy;
    request_.stripped_path = stand_in_prefix.size();
    if (auto refusal = aim(to->settings)) return refusal;
    request_.arrived = home_.loop.now();
    request_.attempt = order_.last_resort ? 1 : content.tries + 1;
    request_.body.start(*request_.caller, request_.head.body, content.payload.size());
    request_.id = request_.head.fields.only(http::known::x_request_id).value_or("");
    if (telemetry::follows_requests(plan_->policy.telemetry)) {
        recorder_ = std::make_unique<request_recorder>(plan_->policy.telemetry, &request_.head, request_.arrived);
    }

    const call_options options{.idempotent = origin->idempotent.value_or(route::is_idempotent(request_.head.method)),
                               // The scheme has the receiver drop a repeated webhook-id.
                               .keyed = signs || route::honours_keys(to->settings),
                               .once = true,
                               .kind = name_kind(*from),
                               .caller = order_.queue};
    if (recorder_) recorder_->note_kind(options.kind);
    call_.start({.to = to,
                 .options = options,
                 .route = &no_route,
                 .worker = home_.index,
                 .drop_credentials = order_.last_resort,
                 .recorder = recorder_.get()},
                request_.arrived, *this);
    target_ = to;
    repeatable_ = options.idempotent || options.keyed;
    return std::nullopt;
}

std::optional<delivery> queued_call::sign(const config::queue_settings& queue) {
    const message& content = *order_.content;
    const auto now = std::chrono::floor<timestamp::duration>(std::chrono::system_clock::now());
    const auto lines = signature_lines(content, request_.head.fields, queue, now);
    if (!lines) return delivery{delivery_result::rejected, "neither it nor its queue has a secret to sign it with"};
    if (read_request(content, request_.head, *lines)) return std::nullopt;
    return delivery{delivery_result::rejected, "its headers are too large to add a signature"};
}

// The policy may have changed since the message was accepted, so its destination is judged again.
std::optional<delivery> queued_call::aim(const config::dependency& to) {
    const auto rejected = [&](std::string_view why) {
        return delivery{delivery_result::rejected, fmt::format("{}: {}", to.name, why)};
    };
    const bool has_destination = !order_.content->lane.empty();
    if (!to.destinations) {
        if (!has_destination || order_.last_resort) return std::nullopt;
        return rejected("it has no `destinations`, and the message names one");
    }
    if (!has_destination) return rejected("it has `destinations`, and the message names none");
    auto found = route::judge_destination(destination_url(*order_.content), *to.destinations);
    if (!found) return rejected(name_of(found.error().reason));
    if (const auto mistake = request_.aim_at(std::move(*found))) return rejected(mistake->detail);
    return std::nullopt;
}

// A destination's path may be a secret.
std::string_view queued_call::name_kind(const message_queue& from) {
    const std::string& lane = order_.content->lane;
    if (lane.empty()) return from.kinds.name(request_.head.method, request_.target, false, request_.arrived, kind_);
    if (order_.last_resort) return {};
    return kind_ = fmt::format("{} {}", request_.head.method, lane);
}

const std::string& queued_call::callee() const {
    return request_.destination ? request_.destination->origin() : target_->settings.name;
}

void queued_call::on_ready() {
    if (auto how = advance()) finish(std::move(*how));
}

std::optional<delivery> queued_call::advance() {
    const serving scope{request_};
    if (source_ == nullptr) {
        if (call_.advance() == call::state::running) {
            timer_.set(call_.wake_at());
            return std::nullopt;
        }
        source_ = call_.response();
        if (source_ == nullptr && recorder_) recorder_->add_detail(call_.cause());
        if (source_ == nullptr) return failure();
        const http::response_head& head = source_->head();
        verdict_ = route::judge_answer(head.status, target_->settings, repeatable_);
        verdict_.retry_after = http::read_retry_after(head.fields);
        // A customer that has the wrong secret refuses every message, until that is fixed.
        if (request_.destination && head.status == 401) verdict_.result = delivery_result::unauthorized;
        // A lane tells an outage from a bad message by itself.
        if (verdict_.result == delivery_result::failed && !request_.destination && is_in_an_outage())
            verdict_.result = delivery_result::unavailable;
        if (verdict_.result != delivery_result::delivered) {
            verdict_.reason = fmt::format("{} answered {}", callee(), head.status);
        }
        if (recorder_) recorder_->note_status(head.status);
        answer_ = begin_answer(head);
        answer_deadline_ = home_.loop.now() + target_->settings.options.timeout.attempt;
    }
    if (!read_answer_from(*source_)) return std::nullopt;
    verdict_.answer = write_answer(answer_);
    return std::move(verdict_);
}

// The status has decided what becomes of the message, so a body that is long, slow or broken is merely cut short.
bool queued_call::read_answer_from(attempt& source) {
    using http::progress;
    source.advance();
    progress state = progress::more;
    while (state == progress::more && answer_.body.size() <= stored_answer::max_body) {
        const http::body_part part = source.read_body();
        answer_.body += part.data;
        state = part.state;
    }
    const bool too_much = answer_.body.size() > stored_answer::max_body;
    if (state == progress::wait && !too_much && home_.loop.now() < answer_deadline_) {
        timer_.set(std::min(source.wake_at(), answer_deadline_));
        return false;
    }
    answer_.truncated = too_much || state != progress::done;
    if (too_much) answer_.body.resize(stored_answer::max_body);
    return true;
}

// An automatic breaker probes several times a second, and the messages that it probes with are not to blame.
bool queued_call::is_in_an_outage() const {
    const breaker_status breaker = target_->guards.breaker().status(home_.loop.now());
    return breaker.automatic && (breaker.state != breaker_state::closed || breaker.cuts_off(kind_));
}

delivery queued_call::failure() const {
    const problem why = call_.failure();
    return {.result = route::judge_silence(why, call_.sent(), repeatable_),
            .reason = fmt::format("{}: {}", callee(), name_of(why.reason)),
            .retry_after = why.retry_after};
}

// Its slot and its connection are given back first, since the report starts the next delivery.
void queued_call::finish(delivery how) {
    const auto done = std::move(order_.done);
    call_.reset();
    if (recorder_ && !recorder_->has_detail() && how.result != delivery_result::delivered)
        recorder_->add_detail(how.reason);
    if (recorder_) recorder_->submit_delivery(*home_.outputs, request_.id, order_.queue, how.result, home_.loop.now());
    delete this;
    done(std::move(how));
}

waker queued_call::make_waker() {
    if (!wake_target_) wake_target_ = std::make_shared<queued_call*>(this);
    return [&loop = home_.loop, target = wake_target_] {
        loop.post([target] {
            if (*target != nullptr) (*target)->on_ready();
        });
    };
}

}  // namespace seawall::proxy
