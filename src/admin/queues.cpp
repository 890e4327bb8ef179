// The operator's view of the queues, and what can be done to them: everything under /api/queues.
#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <boost/json/parse.hpp>
#include <boost/url/parse.hpp>
#include <fmt/core.h>

#include "admin/access.hpp"
#include "admin/handlers.hpp"
#include "admin/phrases.hpp"
#include "admin/replies.hpp"
#include "config/model/policy.hpp"
#include "config/parse/text.hpp"
#include "core/wording.hpp"
#include "http/text.hpp"
#include "proxy/queueing/message_json.hpp"
#include "proxy/queueing/stored_request.hpp"

namespace seawall::admin {
namespace {

namespace json = boost::json;

constexpr std::string_view hidden = "(hidden)";

net::response no_such_message() {
    return problem_reply(404, "no_message", "the queue has no such message");
}

// Any header or query may hold a credential, so only what is known not to is shown.
bool may_be_shown(std::string_view name) {
    constexpr auto harmless = std::to_array<std::string_view>(
        {"accept", "content-encoding", "content-type", "idempotency-key", "traceparent", "user-agent", "x-request-id"});
    return std::ranges::count(harmless, config::lower_case(name)) > 0;
}

json::object summary_of(const message& stored, bool with_bodies) {
    json::object fields = proxy::progress_json(stored, with_bodies);
    const std::size_t query = stored.subject.find('?');
    fields["request"] = config::printable(stored.subject.substr(0, query)) +
                        (query == std::string::npos ? "" : fmt::format("?{}", hidden));
    if (!stored.lane.empty()) {
        fields["request"] = fmt::format("{}/{}", config::printable(stored.subject.substr(0, query)), hidden);
        fields["destination"] = config::printable(stored.lane);
    }
    fields["key"] = config::printable(stored.key);
    return fields;
}

json::object details_of(const message& stored, bool with_bodies) {
    json::object fields = summary_of(stored, with_bodies);
    if (stored.state == message_state::delivered) return fields;
    if (http::request_head head; proxy::read_request(stored, head)) {
        json::object& headers = fields["headers"].emplace_object();
        for (const http::field& line : head.fields) {
            headers[line.name] = may_be_shown(line.name) ? config::printable(line.value) : std::string{hidden};
        }
    }
    fields["body_bytes"] = stored.payload.size();
    if (with_bodies) proxy::add_body(fields, stored.payload);
    return fields;
}

// One request about one queue.
struct queue_request {
    const std::string& name;
    durable_queue& queue;
    boost::urls::params_view parameters;
    telemetry::journal& journal;

    std::string parameter(std::string_view key, std::string_view otherwise) const {
        const auto found = parameters.find(key);
        return found == parameters.end() ? std::string{otherwise} : (*found).value;
    }

    net::response changed(std::string_view what, const json::object& data) const {
        record_action(journal, name, what);
        return data_reply(data);
    }

    net::response list() const {
        constexpr std::array states{message_state::waiting, message_state::delivered, message_state::quarantined};
        const auto state =
            std::ranges::find(states, parameter("state", "waiting"), [](auto each) { return name_of(each); });
        const auto limit = http::parse_number(parameter("limit", "100"));
        const auto skip = http::parse_number(parameter("skip", "0"));
        if (state == states.end() || !limit || *limit > 1000 || !skip) {
            return problem_reply(400, "bad_request",
                                 "state is waiting, delivered or quarantined; limit is 0 to 1000; skip is a count");
        }
        json::array messages;
        for (const message& each : queue.list(*state, *limit, *skip)) messages.emplace_back(summary_of(each, false));
        return data_reply({{"messages", std::move(messages)}});
    }

    net::response show(const std::string& id) const {
        const auto found = queue.show(id);
        return found ? data_reply(details_of(*found, parameter("body", "") == "true")) : no_such_message();
    }

    std::optional<net::response> act(const std::string& verb) const {
        if (verb == "retry") {
            const std::int64_t count = queue.retry_all();
            return changed(detail::counted(count, "quarantined message") + " retried", {{"retried", count}});
        }
        if (verb != "pause" && verb != "resume") return std::nullopt;
        record_action(journal, name, verb + "d", [&] { verb == "pause" ? queue.pause() : queue.resume(); });
        return data_reply({{"paused", verb == "pause"}});
    }

    std::optional<net::response> act_on(const std::string& id, const std::string& verb) const {
        if (verb == "drop") return queue.drop(id) ? changed(id + " dropped", {{"dropped", 1}}) : no_such_message();
        if (verb != "retry") return std::nullopt;
        if (queue.retry(id)) return changed(id + " retried", {{"retried", 1}});
        return queue.show(id) ? problem_reply(409, "delivered", "the message has been delivered") : no_such_message();
    }

    // `rest` is the path after the queue's name.
    std::optional<net::response> answer(const net::request& request, std::span<const std::string> rest) const {
        const bool about_messages = !rest.empty() && rest[0] == "messages";
        const bool is_action = about_messages ? rest.size() > 2 : !rest.empty();
        if (auto refusal = is_action ? refuse_action(request) : refuse_unless_reading(request)) return refusal;
        if (rest.empty()) return data_reply(queue_json(queue.status()));
        if (!about_messages) return rest.size() == 1 ? act(rest[0]) : std::nullopt;
        if (rest.size() == 1) return list();
        if (rest.size() == 2) return show(rest[1]);
        return rest.size() == 3 ? act_on(rest[1], rest[2]) : std::nullopt;
    }
};

net::response move_queue(const net::request& request, const proxy::server& sidecar, const std::string& from) {
    if (auto refusal = refuse_action(request)) return std::move(*refusal);
    boost::system::error_code error;
    const boost::json::value body = boost::json::parse(request.body, error);
    const boost::json::value* named = body.is_object() ? body.get_object().if_contains("to") : nullptr;
    if (named == nullptr || !named->is_string()) return problem_reply(400, "bad_request", R"(send {"to": "QUEUE"})");
    const std::string to{named->get_string()};

    const proxy::server_view view = sidecar.view();
    if (config::find_named(view.policy->queues, from) != nullptr) {
        return problem_reply(409, "in_policy", "only a queue that the policy no longer has can be moved");
    }
    if (config::find_named(view.left_behind, from) == nullptr) {
        return problem_reply(404, "no_queue", "no messages are left behind under this name");
    }
    if (config::find_named(view.policy->queues, to) == nullptr) {
        return problem_reply(404, "no_queue", no_such("queue", to, names_of(view.policy->queues)));
    }
    try {
        const std::int64_t moved = sidecar.move_messages(from, to);
        record_action(sidecar.journal(), to, fmt::format("{} messages moved from {}", moved, config::printable(from)));
        return data_reply({{"moved", moved}});
    } catch (const store_error& fault) {
        return problem_reply(503, "queue_unavailable",
                             config::printable(fault.what()) + "; no message is lost, and the move can be run again");
    }
}

}  // namespace

json::object queue_json(const queue_status& queue) {
    json::object fields{
        {"available", queue.available}, {"paused", queue.paused.has_value()},        {"waiting", queue.waiting},
        {"in_flight", queue.in_flight}, {"quarantined", queue.quarantined},          {"delivered", queue.delivered},
        {"bytes", queue.bytes},         {"oldest_ms", in_milliseconds(queue.oldest)}};
    if (queue.lanes) fields["failing_destinations"] = queue.lanes->failing;
    if (queue.paused) fields["pause_reason"] = config::printable(*queue.paused);
    return fields;
}

json::object left_queue_json(const proxy::left_queue& queue) {
    json::object fields = queue_json(queue.status);
    fields["left_behind"] = true;
    fields["served_elsewhere"] = queue.served;
    return fields;
}

std::optional<net::response> answer_about_queues(const net::request& request, std::span<const std::string> path,
                                                 const proxy::server& sidecar) {
    const proxy::server_view view = sidecar.view();
    const std::vector<config::queue_settings>& settings = view.policy->queues;
    if (path.empty()) {
        if (auto refusal = refuse_unless_reading(request)) return refusal;
        json::object all;
        for (std::size_t i = 0; i < settings.size(); ++i) all[settings[i].name] = queue_json(view.queues[i]->status());
        for (const proxy::left_queue& each : view.left_behind) all[each.name] = left_queue_json(each);
        return data_reply({{"queues", std::move(all)}});
    }
    if (path.size() == 2 && path[1] == "move") return move_queue(request, sidecar, path[0]);
    const config::queue_settings* named = config::find_named(settings, path[0]);
    const proxy::left_queue* left = config::find_named(view.left_behind, path[0]);
    if (named == nullptr && left == nullptr)
        return problem_reply(404, "no_queue", no_such("queue", path[0], names_of(settings)));
    if (named == nullptr && path.size() == 1) {
        return refuse_unless_reading(request).value_or(data_reply(left_queue_json(*left)));
    }
    durable_queue& queue = named != nullptr ? *view.queues[named - settings.data()] : *left->stored;
    try {
        const boost::urls::url_view url = boost::urls::parse_origin_form(request.target).value();
        const queue_request asked{path[0], queue, url.params(), sidecar.journal()};
        return asked.answer(request, path.subspan(1));
    } catch (const store_error& fault) {
        return problem_reply(503, "queue_unavailable", config::printable(fault.what()));
    }
}

}  // namespace seawall::admin
