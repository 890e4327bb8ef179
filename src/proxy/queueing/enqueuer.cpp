#include "proxy/queueing/enqueuer.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "http/text.hpp"
#include "proxy/queueing/key_owner.hpp"
#include "proxy/queueing/signing.hpp"
#include "proxy/queueing/stored_request.hpp"
#include "proxy/upstream/sender.hpp"
#include "route/write_order.hpp"

namespace seawall::proxy {
namespace {

// The draft standard puts the key in quotes, and most clients do not.
std::string_view callers_key(const http::field_list& fields) {
    const std::string_view key = fields.only(http::known::idempotency_key).value_or("");
    return key.size() >= 2 && key.starts_with('"') && key.ends_with('"') ? key.substr(1, key.size() - 2) : key;
}

}  // namespace

std::optional<problem> prepare_for_queue(request& original) {
    constexpr std::size_t longest_key = 1024;
    const http::field_list& fields = original.head.fields;
    if (!fields.has(http::known::idempotency_key)) {
        original.made_key = make_idempotency_key();
    } else if (const std::string_view key = callers_key(fields); key.empty() || key.size() > longest_key) {
        return problem{.detail = "Idempotency-Key must be one value of 1 to 1024 bytes"};
    }
    return std::nullopt;
}

void enqueuer::start(const message_queue& into, const live_route& via, instant now) {
    reset();
    queue_ = &into;
    room_ = std::make_shared<body_lease>();
    route_ = &via;
    began_ = now;
    if (original_.head.body.length > into.settings.options.max_message) return refuse(ending::too_large);
    if (!can_be_read_back(original_.head)) return refuse(ending::too_large);
    if (const auto mistake = signing_mistake(original_.head.fields, into.settings))
        return refuse(ending::bad_request, *mistake);
    read_requested_time();
    if (!refusal_ && original_.head.expects_continue && !original_.body.complete())
        original_.caller->send_interim(100, {});
}

void enqueuer::read_requested_time() {
    using namespace std::chrono;
    constexpr std::string_view name = "Seawall-Deliver-After";
    const http::field_list& fields = original_.head.fields;
    const auto is_named = [&](const http::field& line) { return http::equals_ignoring_case(line.name, name); };
    if (std::ranges::none_of(fields, is_named)) return;

    const std::string_view value = fields.only(name).value_or("");
    const timestamp now = ceil<milliseconds>(system_clock::now());
    const auto furthest = ceil<seconds>(queue_->settings.options.retention);
    if (const auto count = http::parse_number(value); count && std::cmp_less_equal(*count, furthest.count())) {
        offered_.not_before = now + seconds{*count};
    } else if (const auto date = http::parse_date(value); date && *date <= now + furthest) {
        offered_.not_before = *date;
    } else {
        refuse(ending::bad_request,
               "Seawall-Deliver-After must be whole seconds or an HTTP date, within the queue's retention");
    }
}

bool enqueuer::advance(instant now, waker_source& wakers) {
    if (!refusal_ && !receipt_.expected() && read_body(now)) offer(now, wakers);
    if (refusal_) return true;
    const receipt* given = receipt_.arrived();
    if (given == nullptr) {
        if (receipt_.expected() && now >= wake_at_)
            refuse(ending::queue_unavailable, "the store did not answer in time");
        return refusal_.has_value();
    }
    if (given->result == acceptance::key_reused) refuse(ending::key_reused);
    if (given->result == acceptance::too_large) refuse(ending::too_large);
    if (given->result == acceptance::queue_full) refuse(ending::queue_full);
    if (given->result == acceptance::queue_unavailable) refuse(ending::queue_unavailable);
    // The caller's next write may come to another sidecar, which must know by then that this one waits.
    if (refusal_ || route_->wired.queue) return true;
    if (!std::exchange(stored_, true)) wake_at_ = now + given->known_in;
    return now >= wake_at_;
}

// True once it is whole.
bool enqueuer::read_body(instant now) {
    std::string& body = offered_.payload;
    wake_at_ = now;
    for (int turn = 0; turn < parts_per_turn; ++turn) {
        const http::body_part part = original_.body.read(body.size());
        const std::size_t size = body.size() + part.data.size();
        // Room for all of it is taken at its first bytes, so that a crowd of bodies does not all fail halfway.
        const std::size_t whole = size == 0 ? 0 : std::max<std::size_t>(size, original_.head.body.length.value_or(0));
        if (part.state == http::progress::broken || size > queue_->settings.options.max_message) {
            refuse(ending::too_large);
        } else if (!room_->cover(whole)) {
            refuse(ending::overloaded, "too many large messages are arriving at once");
        }
        if (refusal_) return false;
        if (whole > body.capacity()) body.reserve(whole);
        body += part.data;
        if (part.state == http::progress::done) return true;
        if (part.state == http::progress::more) continue;

        const config::transport_timeouts& allowed = queue_->to.settings.timeout;
        wake_at_ = std::min(std::max(began_, original_.caller->last_activity()) + allowed.idle, began_ + allowed.body);
        if (now >= wake_at_) original_.body.blame_caller({.reason = ending::slow_request});
        break;
    }
    return false;
}

void enqueuer::offer(instant now, waker_source& wakers) {
    describe_request(original_, route_->settings, offered_);
    // One that was asked for later must not hold up those that are wanted now.
    if (!offered_.not_before) offered_.order = order_of(original_, route_->wired);
    offered_.fresh_key = !original_.made_key.empty();
    offered_.key = offered_.fresh_key ? std::string_view{original_.made_key} : callers_key(original_.head.fields);
    if (!offered_.fresh_key) offered_.caller = key_owner(original_, queue_->settings, *route_);
    // One event goes to many customers under one key, and some of them share a host.
    if (!offered_.fresh_key && original_.destination)
        offered_.caller.append("\nto ").append(original_.destination->url());
    wake_at_ = now + queue_->to.settings.options.timeout.total;
    // The store holds the body until it answers, even if the caller has left.
    queue_->stored->accept(std::move(offered_),
                           [room = room_, give = receipt_.expect(wakers.make_waker())](receipt given) {
                               room->release();
                               give(std::move(given));
                           });
    forget_body();
}

void enqueuer::refuse(ending why, std::string_view detail) {
    if (why == ending::too_large) detail = "the request exceeds what the queue takes in one message";
    refusal_ = {.reason = why, .detail = detail, .queue = queue_->settings.name};
    forget_body();
}

void enqueuer::forget_body() {
    room_.reset();
    // Assigning would keep the memory.
    const new_message dropped = std::exchange(offered_, {});
}

void enqueuer::reset() {
    if (std::exchange(queue_, nullptr) == nullptr) return;
    forget_body();
    receipt_.reset();
    stored_ = false;
    refusal_.reset();
}

}  // namespace seawall::proxy
