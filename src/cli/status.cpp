// `seawall status`: the dashboard's picture in a terminal.
#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>

#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "cli/admin_client.hpp"
#include "cli/commands.hpp"
#include "cli/status_text.hpp"

namespace seawall::cli {
namespace {

class status_reader {
public:
    admin_client admin;
    bool watching = false;
    bool all_rows = false;
    std::string filter;

    std::string read() {
        const boost::json::value status = admin.get("/api/status");
        if (admin.wants_json()) return boost::json::serialize(status) + '\n';
        std::string note;
        try {
            follow_events(status.at("uptime_ms").as_int64());
        } catch (const forbidden& refusal) {
            note = fmt::format("\nNo events and no actions: {}.\n", refusal.what());
        }
        const bool colour = isatty(STDOUT_FILENO) == 1 && std::getenv("NO_COLOR") == nullptr;
        return status_text(
                   status, changes_,
                   {.colour = colour, .admin_option = admin.option_text(), .filter = filter, .all_rows = all_rows}) +
               note;
    }

    // As `read`, but a sidecar that does not answer is something to report.
    std::string read_or_explain() {
        try {
            return read();
        } catch (const std::runtime_error& error) {
            // It may come back as another process, with other events.
            forget_events();
            if (!admin.wants_json()) return fmt::format("UNREACHABLE  {}\n", error.what());
            return boost::json::serialize(boost::json::object{{"error", error.what()}}) + '\n';
        }
    }

private:
    void forget_events() {
        changes_.clear();
        last_sequence_ = 0;
    }

    void follow_events(std::int64_t uptime_ms) {
        constexpr std::size_t most_shown = 8;
        if (uptime_ms < uptime_ms_) forget_events();
        uptime_ms_ = uptime_ms;
        const boost::json::object answer = admin.get(fmt::format("/api/events?after={}", last_sequence_));
        for (const boost::json::value& each : answer.at("events").as_array()) {
            last_sequence_ = each.at("sequence").as_int64();
            if (each.at("routine").as_bool()) continue;
            // Of a run of quarantined messages only the last is shown, or it would push its cause out.
            const auto repeats = [&](std::string_view field) { return changes_.back().at(field) == each.at(field); };
            if (each.at("kind") == "message_quarantined" && !changes_.empty() && repeats("kind") && repeats("subject"))
                changes_.pop_back();
            changes_.push_back(each);
            if (changes_.size() > most_shown) changes_.erase(changes_.begin());
        }
    }

    boost::json::array changes_;
    std::int64_t last_sequence_ = 0;
    std::int64_t uptime_ms_ = 0;
};

// Painted over the last frame, and cut to the window, so that the worst news at the top never scrolls away.
std::string as_frame(const std::string& text, const winsize& window) {
    std::string frame = "\x1b[H";
    std::istringstream lines{text};
    int rows_left = window.ws_row - 1;
    for (std::string line; std::getline(lines, line);) {
        rows_left -= 1 + static_cast<int>(line.size() / window.ws_col);
        if (rows_left < 0) break;
        frame += line + "\x1b[K\n";
    }
    return frame + "\x1b[J";
}

void watch_status(status_reader& reader) {
    while (std::cout) {
        const std::string text = reader.read_or_explain();
        winsize window{};
        if (reader.admin.wants_json()) {
            std::cout << text;
        } else if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) {
            std::cout << as_frame(text, window);
        } else {
            std::cout << text << '\n';
        }
        if (std::cout.flush()) std::this_thread::sleep_for(std::chrono::seconds{1});
    }
}

}  // namespace

void add_status(CLI::App& app, exit_status& /*status*/) {
    const auto reader = std::make_shared<status_reader>();
    CLI::App* command = app.add_subcommand("status", "Show what is failing in a running sidecar, and what to do");
    reader->admin.add_options(*command);
    // A frame that is older than this must not pass for the present.
    reader->admin.wait_at_most(std::chrono::seconds{4});
    command->add_flag("--watch", reader->watching, "Refresh every second, until Ctrl-C");
    command->add_option("--filter", reader->filter, "List only names that contain this text")->type_name("TEXT");
    command->add_flag("--all", reader->all_rows, "List every row of a long table");
    command->callback([reader] { reader->watching ? watch_status(*reader) : fmt::print("{}", reader->read()); });
}

}  // namespace seawall::cli
