// Spans in OTLP's JSON encoding: ids in hexadecimal, enums as numbers, 64-bit integers as strings.
#include <utility>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "telemetry/formats.hpp"

namespace seawall::telemetry {
namespace {

namespace json = boost::json;

enum class span_kind { internal = 1, server = 2, client = 3, consumer = 5 };

// Leaves out what is empty or zero.
class attributes {
public:
    attributes& add(std::string_view key, std::string_view text) {
        return text.empty() ? *this : put(key, "stringValue", text);
    }
    attributes& add(std::string_view key, std::int64_t number) {
        return number == 0 ? *this : put(key, "intValue", std::to_string(number));
    }

    json::array take() { return std::move(list_); }

private:
    attributes& put(std::string_view key, std::string_view type, std::string_view text) {
        json::object& pair = list_.emplace_back(json::object_kind).get_object();
        pair["key"] = key;
        pair["value"].emplace_object()[type] = text;
        return *this;
    }

    json::array list_;
};

struct span_outline {
    std::string_view name;
    span_kind kind;
    std::uint64_t id;
    std::uint64_t parent;
    instant started;
    instant ended;
    std::string_view error;  // empty unless it failed
};

class span_writer {
public:
    span_writer(const request_record& request, const trace_context& trace, json::array& into)
        : request_{request}, trace_{trace}, spans_{into} {}

    void write() {
        if (request_.served) write_request(*request_.served);
        for (const call_record& call : request_.calls) {
            write_call(call);
            for (const attempt_record& attempt : call.attempts) write_attempt(call, attempt);
        }
    }

private:
    void write_request(const served_request& served) {
        const bool failed = served.status >= 500 || served.outcome == "aborted" || served.outcome == "not_delivered";
        const bool is_delivery = !served.queue.empty();
        const std::string_view name = is_delivery ? served.queue : served.route;
        json::object& span =
            add({name.empty() ? "(no route)" : name, is_delivery ? span_kind::consumer : span_kind::server, served.span,
                 trace_.span, request_.arrived, request_.ended, failed ? served.outcome : ""},
                attributes{}
                    .add("http.request.method", served.method)
                    .add("http.response.status_code", served.status)
                    .add("seawall.route", served.route)
                    .add("seawall.queue", served.queue)
                    .add("seawall.request_id", served.id)
                    .add("seawall.outcome", served.outcome));
        json::array& events = span["events"].emplace_array();
        if (served.delayed) events.push_back(event_at(request_.arrived + *served.delayed, "delayed"));
        // Any other ending is the work of a guard: a limit, the cache, a fallback.
        if (!is_delivery && served.outcome != "relayed") events.push_back(event_at(request_.ended, served.outcome));
    }

    void write_call(const call_record& call) {
        const bool failed = call.failure && call.failure != reason::cancelled;
        json::object& span =
            add({call.dependency, span_kind::internal, call.span, request_.served ? request_.served->span : trace_.span,
                 call.started, call.ended, failed ? call.outcome() : ""},
                attributes{}.add("seawall.dependency", call.dependency).add("seawall.outcome", call.outcome()));
        json::array& events = span["events"].emplace_array();
        for (const auto& [happened, endpoint] : call.events) {
            event worded = happened;
            worded.endpoint = endpoint;
            json::object fields = event_at(happened.at, name_of(happened.kind));
            fields["attributes"] =
                attributes{}.add("seawall.text", describe(worded)).add("seawall.attempt", happened.attempt).take();
            events.push_back(std::move(fields));
        }
    }

    void write_attempt(const call_record& call, const attempt_record& attempt) {
        using enum attempt_ending;
        const bool failed = attempt.ending == failure || attempt.ending == timeout || attempt.ending == injected_fault;
        const std::string_view error = attempt.error.empty() ? name_of(attempt.ending) : attempt.error;
        add({call.dependency + " attempt", span_kind::client, attempt.span, call.span, attempt.started,
             attempt.ended.value_or(call.ended), failed ? error : ""},
            attributes{}
                .add("seawall.dependency", call.dependency)
                .add("seawall.endpoint", attempt.endpoint)
                .add("seawall.attempt", attempt.number)
                .add("seawall.outcome", name_of(attempt.ending))
                .add("http.response.status_code", attempt.status));
    }

    json::object& add(const span_outline& outline, attributes& known) {
        json::object& span = spans_.emplace_back(json::object_kind).get_object();
        span["traceId"] = trace_.trace_id();
        span["spanId"] = hex_id(outline.id);
        if (outline.parent != 0) span["parentSpanId"] = hex_id(outline.parent);
        if (!request_.trace_state.empty()) span["traceState"] = request_.trace_state;
        span["name"] = outline.name;
        span["kind"] = static_cast<int>(outline.kind);
        span["startTimeUnixNano"] = unix_nanoseconds(outline.started);
        span["endTimeUnixNano"] = unix_nanoseconds(outline.ended);
        span["attributes"] = known.add("error.type", outline.error).take();
        if (!outline.error.empty()) {
            constexpr int status_code_error = 2;
            json::object& status = span["status"].emplace_object();
            status["code"] = status_code_error;
            status["message"] = outline.error;
        }
        return span;
    }

    json::object event_at(instant moment, std::string_view name) const {
        json::object fields;
        fields["timeUnixNano"] = unix_nanoseconds(moment);
        fields["name"] = name;
        return fields;
    }

    std::string unix_nanoseconds(instant moment) const {
        return std::to_string(duration{request_.wall_at(moment).time_since_epoch()}.count());
    }

    const request_record& request_;
    const trace_context& trace_;
    json::array& spans_;
};

json::object& only_item_of(json::value& list) {
    return list.emplace_array().emplace_back(json::object_kind).get_object();
}

}  // namespace

std::string trace_export(std::span<const shared_record> requests, std::string_view service, std::string_view host) {
    json::object message;
    json::object& resource = only_item_of(message["resourceSpans"]);
    resource["resource"].emplace_object()["attributes"] =
        attributes{}.add("service.name", service).add("host.name", host).take();
    json::object& scope = only_item_of(resource["scopeSpans"]);
    scope["scope"].emplace_object()["name"] = "seawall";
    json::array& spans = scope["spans"].emplace_array();
    for (const shared_record& each : requests) {
        if (const auto& trace = each->trace) span_writer{*each, *trace, spans}.write();
    }
    return json::serialize(message);
}

bool rejects_spans(std::string_view answer) {
    json::error_code error;
    const json::value parsed = json::parse(answer, error);
    const json::value* count = parsed.find_pointer("/partialSuccess/rejectedSpans", error);
    return count != nullptr && *count != "0" && *count != 0;
}

}  // namespace seawall::telemetry
