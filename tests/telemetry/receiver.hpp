// The far end of each output: a webhook or collector that keeps what it is sent, and a reader of logs.
#pragma once

#include <deque>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>
#include <vector>

#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>

#include "net/eventually.hpp"
#include "net/server.hpp"

namespace seawall::telemetry {

using json_list = std::vector<boost::json::value>;

// What a JSON pointer leads to, as text; empty if it leads nowhere.
inline std::string at(const boost::json::value& whole, std::string_view pointer) {
    boost::json::error_code error;
    const boost::json::value* found = whole.find_pointer(pointer, error);
    if (found == nullptr) return "";
    return found->is_string() ? std::string{found->get_string()} : std::to_string(found->to_number<std::int64_t>());
}

inline std::vector<std::string> column(const json_list& rows, std::string_view pointer) {
    std::vector<std::string> values;
    for (const auto& row : rows) values.push_back(at(row, pointer));
    return values;
}

inline json_list items(const boost::json::value& whole, std::string_view pointer) {
    const auto& list = whole.at_pointer(pointer).as_array();
    return {list.begin(), list.end()};
}

inline std::string attribute(const boost::json::value& span, std::string_view key) {
    for (const auto& pair : items(span, "/attributes")) {
        if (at(pair, "/key") == key) return at(pair, "/value/stringValue") + at(pair, "/value/intValue");
    }
    return "";
}

// The whole lines of a log, once there are at least `count`.
inline json_list lines_of(const std::filesystem::path& log, std::size_t count = 0) {
    json_list lines;
    net::eventually([&] {
        lines.clear();
        std::ifstream file{log};
        for (std::string line; std::getline(file, line) && !file.eof();) lines.push_back(boost::json::parse(line));
        return lines.size() >= count;
    });
    return lines;
}

class receiver {
public:
    // It gives these answers first, and then 200.
    explicit receiver(std::deque<net::response> answers = {}) : answers_{std::move(answers)} {}

    std::string url() const { return "http://" + to_string(server_.where()); }

    std::vector<net::request> requests() const {
        const std::scoped_lock lock{mutex_};
        return requests_;
    }

    // Of the messages that it accepted, once there are at least `count`.
    json_list alerts(std::size_t count = 0) const { return gather("/alerts", count); }
    json_list spans(std::size_t count = 0) const { return gather("/resourceSpans/0/scopeSpans/0/spans", count); }

private:
    net::response take(const net::request& request) {
        const std::scoped_lock lock{mutex_};
        requests_.push_back(request);
        if (answers_.empty()) {
            accepted_.push_back(boost::json::parse(request.body));
            return {};
        }
        net::response answer = answers_.front();
        answers_.pop_front();
        return answer;
    }

    json_list gather(std::string_view pointer, std::size_t count) const {
        json_list all;
        net::eventually([&] {
            const std::scoped_lock lock{mutex_};
            all.clear();
            for (const auto& message : accepted_) {
                for (const auto& item : items(message, pointer)) all.push_back(item);
            }
            return all.size() >= count;
        });
        return all;
    }

    mutable std::mutex mutex_;
    std::deque<net::response> answers_;
    std::vector<net::request> requests_;
    json_list accepted_;
    net::server server_{{}, [this](const net::request& request) { return take(request); }};
};

}  // namespace seawall::telemetry
