// `seawall queue`: the operator's verbs, through the admin port.
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <fmt/core.h>

#include "cli/admin_client.hpp"
#include "cli/commands.hpp"

namespace seawall::cli {
namespace {

struct queue_arguments {
    admin_client admin;
    std::string queue;
    std::string id;
    std::string to;
    std::string state;
    int limit = 100;
    std::size_t skip = 0;
    bool body = false;

    std::string path() const { return "/api/queues/" + url_part(queue); }
    std::string message_path() const { return path() + "/messages/" + url_part(id); }

    void report(const boost::json::object& answer,
                const std::function<void(const boost::json::object&)>& in_words) const {
        admin.wants_json() ? fmt::print("{}\n", boost::json::serialize(answer)) : in_words(answer);
    }
};

// A body stays in JSON's quotes, so that a caller's bytes cannot drive the operator's terminal.
std::string field_text(const boost::json::object& fields, std::string_view name) {
    const boost::json::value* found = fields.if_contains(name);
    if (found == nullptr) return {};
    return found->is_string() && name != "body" ? std::string{found->get_string()} : boost::json::serialize(*found);
}

void print_queues(const boost::json::object& answer) {
    constexpr std::string_view row = "{:<20} {:>9} {:>11} {:>10} {:>9}  {}\n";
    fmt::print(row, "QUEUE", "WAITING", "QUARANTINED", "DELIVERED", "OLDEST", "STATE");
    for (const auto& entry : answer.at("queues").as_object()) {
        const boost::json::object& queue = entry.value().as_object();
        std::string state = queue.at("paused").as_bool() ? "paused: " + field_text(queue, "pause_reason") : "running";
        if (queue.contains("left_behind")) {
            state = queue.at("served_elsewhere").as_bool() ? "another sidecar has it"
                                                           : "left behind: see `seawall queue move`";
        }
        if (!queue.at("available").as_bool()) state = "its store cannot be used";
        fmt::print(row, std::string{entry.key()}, field_text(queue, "waiting"), field_text(queue, "quarantined"),
                   field_text(queue, "delivered"), fmt::format("{} s", queue.at("oldest_ms").as_int64() / 1000), state);
    }
}

void print_messages(const boost::json::object& answer) {
    constexpr std::string_view row = "{:<44}  {:<11}  {:<24}  {:>5}  {:<24}  {}\n";
    fmt::print(row, "ID", "STATE", "ACCEPTED", "TRIES", "NEXT TRY", "REQUEST");
    for (const boost::json::value& each : answer.at("messages").as_array()) {
        const auto text = [&](std::string_view name) { return field_text(each.as_object(), name); };
        fmt::print(row, text("id"), text("state"), text("accepted_at"), text("tries"),
                   text("due_at").empty() ? "-" : text("due_at"),
                   text("request") + (text("reason").empty() ? "" : " (" + text("reason") + ")"));
    }
}

void print_fields(const boost::json::object& fields, const std::string& indent) {
    for (const auto& entry : fields) {
        const std::string name{entry.key()};
        const boost::json::object* inner = entry.value().if_object();
        fmt::print("{}{}:{}\n", indent, name, inner != nullptr ? "" : ' ' + field_text(fields, name));
        if (inner != nullptr) print_fields(*inner, indent + "  ");
    }
}

void list_queue(const queue_arguments& given) {
    if (given.queue.empty()) return given.report(given.admin.get("/api/queues"), print_queues);
    boost::json::array messages;
    for (const std::string state : {"quarantined", "waiting", "delivered"}) {
        if (given.state.empty() ? state == "delivered" : state != given.state) continue;
        const auto page = given.admin.get(
            fmt::format("{}/messages?state={}&limit={}&skip={}", given.path(), state, given.limit, given.skip));
        for (const boost::json::value& each : page.at("messages").as_array()) messages.push_back(each);
    }
    given.report({{"messages", std::move(messages)}}, print_messages);
}

}  // namespace

void add_queue(CLI::App& app, exit_status& /*status*/) {
    const auto given = std::make_shared<queue_arguments>();
    CLI::App* command = app.add_subcommand("queue", "Inspect and operate the queues of a running sidecar");
    given->admin.add_options(*command);
    command->require_subcommand(1);

    const auto verb = [&](const char* name, const char* help, std::function<boost::json::object()> ask) {
        CLI::App* added = command->add_subcommand(name, help);
        added->add_option("QUEUE", given->queue, "The queue's name")->required();
        return added->callback([given, ask = std::move(ask)] {
            given->report(ask(), [](const boost::json::object& answer) { print_fields(answer, ""); });
        });
    };
    const auto add_id = [&](CLI::App* to) { return to->add_option("ID", given->id, "The message's id"); };

    CLI::App* list = command->add_subcommand("list", "List the queues, or the messages of one");
    CLI::Option* named = list->add_option("QUEUE", given->queue, "The queue's name");
    list->add_option("--state", given->state, "List this state, instead of quarantined and waiting messages")
        ->check(CLI::IsMember({"waiting", "quarantined", "delivered"}))
        ->needs(named);
    list->add_option("--limit", given->limit, "The maximum number to list in each state")
        ->check(CLI::Range(1, 1000))
        ->capture_default_str();
    list->add_option("--skip", given->skip, "Skip this many of the oldest");
    list->callback([given] { list_queue(*given); });

    CLI::App* show = verb("show", "Show one message, without its credentials", [given] {
        return given->admin.get(given->message_path() + (given->body ? "?body=true" : ""));
    });
    add_id(show)->required();
    show->add_flag("--body", given->body, "Also show the request and response bodies, which may hold secrets");

    const auto all = std::make_shared<bool>();
    CLI::App* retry = verb("retry", "Deliver a message now, or all that are quarantined", [given, all] {
        if (!*all && given->id.empty()) throw CLI::RequiredError{"ID or --all"};
        return given->admin.post((*all ? given->path() : given->message_path()) + "/retry");
    });
    retry->add_flag("--all", *all, "Every quarantined message")->excludes(add_id(retry));

    add_id(verb("drop", "Delete a message permanently", [given] {
        return given->admin.post(given->message_path() + "/drop");
    }))->required();
    verb("move", "Move all messages from a queue that is no longer in the policy to one that is",
         [given] {
             return given->admin.post(given->path() + "/move",
                                      boost::json::serialize(boost::json::object{{"to", given->to}}));
         })
        ->add_option("TO", given->to, "The queue that will deliver them")
        ->required();
    verb("pause", "Stop delivering messages, but keep accepting them",
         [given] { return given->admin.post(given->path() + "/pause"); });
    verb("resume", "Resume delivery", [given] { return given->admin.post(given->path() + "/resume"); });
}

}  // namespace seawall::cli
