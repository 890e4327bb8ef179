#include "proxy/exchange/responder.hpp"

#include <chrono>
#include <utility>

#include <boost/json/serialize.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <fmt/core.h>

#include "http/text.hpp"
#include "proxy/plan/plan.hpp"
#include "proxy/queueing/message_json.hpp"
#include "proxy/request/grpc_answers.hpp"

namespace seawall::proxy {
namespace {

std::string_view fallback_name(ending how) {
    constexpr std::string_view prefix = "fallback_";
    return how != ending::relayed && name_of(how).starts_with(prefix) ? name_of(how).substr(prefix.size()) : "";
}

}  // namespace

void responder::begin(unsigned status, ending how, bool has_request_id) {
    // A gRPC caller is told 200 whatever happens.
    const unsigned sent = original_->grpc ? 200 : status;
    open(sent, http::reason_phrase(sent), status, how, has_request_id);
}

void responder::begin_relayed(const http::response_head& head, unsigned meaning, ending how) {
    open(head.status, head.reason, meaning, how, head.fields.has(http::known::x_request_id));
}

void responder::open(unsigned status, std::string_view reason, unsigned meaning, ending how, bool has_request_id) {
    ending_ = how;
    sent_error_ = meaning >= 500;
    const duration took = loop_->now() - original_->arrived;
    // A preflight says nothing of how well the route serves.
    if (how != ending::preflight) tally_->count_response(meaning, took);
    wait_.answered(meaning, how, took - delay(), loop_->now());
    if (recorder_ != nullptr) recorder_->note_status(meaning);
    caller().begin_response(status, reason);
    if (!has_request_id && !original_->id.empty()) caller().add_field("X-Request-Id", original_->id);
    if (const auto name = fallback_name(how); !name.empty()) caller().add_field("Seawall-Fallback", name);
    if (delay_)
        caller().add_field("Seawall-Delayed-Ms",
                           http::digits(std::chrono::ceil<std::chrono::milliseconds>(*delay_).count()));
}

void responder::refuse(const problem& why, bool retried) {
    if (recorder_ != nullptr && !recorder_->has_detail()) recorder_->add_detail(why);
    note_own_answer();
    begin(status_of(why), why.reason);
    if (retried) caller().add_field("Seawall-No-Retry", "?1");
    write(why);
}

void responder::refuse_token(identity::finding fault) {
    if (recorder_ != nullptr) recorder_->add_detail(explain(fault));
    note_own_answer();
    begin(401, ending::bad_token);
    // RFC 6750 gives no error code to a caller who sent no token.
    caller().add_field("WWW-Authenticate",
                       fault == identity::finding::missing ? "Bearer" : R"(Bearer error="invalid_token")");
    write({.reason = ending::bad_token, .detail = explain(fault)});
}

void responder::refuse_quota(const config::limit& limit, const quota& refusal) {
    note_own_answer();
    begin(limit.respond ? limit.respond->status : 429, ending::rate_limited);
    if (is_shared_by_all(limit)) tally_->count_detail(ending_detail::shared_limit);
    write_quota_fields(caller(), limit, refusal);
    if (limit.respond) return write(*limit.respond);
    write({.reason = ending::rate_limited,
           .detail = refusal.retry_after ? "" : "the request costs more than the limit ever allows",
           .limit = limit.name,
           .challenge = limit.challenge,
           .retry_after = refusal.retry_after});
}

void responder::serve_page(const config::static_response& page) {
    if (page.status >= 400) note_own_answer();
    begin(page.status, ending::fallback_respond);
    write(page);
}

void responder::give_fixed_answer(const config::static_response& answer) {
    begin(answer.status, ending::responded);
    write(answer);
}

void responder::allow_preflight(const config::cors_settings& cors) {
    note_own_answer();
    open(204, http::reason_phrase(204), 204, ending::preflight, false);
    write_preflight(caller(), cors, original_->head);
}

void responder::refuse_as_collapsed(const problem& why) {
    begin(status_of(why), ending::collapsed);
    write(why);
}

void responder::tell_stored(std::string_view queue, std::string_view id, ending how) {
    note_own_answer();
    begin(202, how);
    const std::string name = boost::urls::encode(queue, boost::urls::unreserved_chars);
    caller().add_field("Location", fmt::format("/_seawall/queues/{}/{}", name, id));
    if (shows_page()) return write_html(caller(), page_for(202, {}));
    write_private_json(fmt::format("{{\"id\":\"{}\"}}\n", id));
}

void responder::tell_progress(const message& stored) {
    note_own_answer();
    begin(200, ending::message_state);
    write_private_json(boost::json::serialize(progress_json(stored, true)) + '\n');
}

void responder::end(std::optional<ending> how) {
    wait_.end();
    tally_->count_ending(how.value_or(ending_), std::exchange(sent_error_, false));
    if (recorder_ != nullptr) recorder_->note_ending(how.value_or(ending_), delay_, loop_->now());
}

void responder::write(const problem& why) const {
    if (original_->grpc) return write_grpc_problem(caller(), why);
    if (page_ != nullptr) caller().add_field("Vary", "Accept");
    shows_page() ? write_problem_page(caller(), why, page_for(status_of(why), why)) : write_problem(caller(), why);
}

bool responder::shows_page() const {
    return page_ != nullptr && !original_->grpc && route::is_navigation(original_->head.fields);
}

route::error_page responder::page_for(unsigned status, const problem& why) const {
    const std::string_view method = original_->head.method;
    const route::page_facts facts{.status = status,
                                  .retry_after = why.retry_after,
                                  .challenge = why.challenge,
                                  .request_id = original_->id,
                                  .is_read = is_repeatable_ && (method == "GET" || method == "HEAD"),
                                  .may_have_acted = may_have_acted_};
    return route::make_error_page(*page_, facts, random_->next());
}

void responder::write(const config::static_response& page) const {
    (original_->grpc ? write_grpc_page : write_page)(caller(), page);
}

void responder::write_private_json(std::string_view body) const {
    caller().add_field("Date", http::current_date());
    caller().add_field("Content-Type", "application/json");
    caller().add_field("Cache-Control", "no-store");
    caller().add_field("X-Content-Type-Options", "nosniff");
    write_whole_body(caller(), body);
}

}  // namespace seawall::proxy
