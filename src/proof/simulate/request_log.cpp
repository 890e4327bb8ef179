#include "proof/simulate/request_log.hpp"

#include <zlib.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>
#include <filesystem>
#include <limits>
#include <memory>
#include <set>
#include <stdexcept>
#include <tuple>

#include <boost/json/parse.hpp>
#include <boost/url/parse.hpp>
#include <fmt/format.h>

#include "config/parse/values.hpp"
#include "proof/evil/tuning.hpp"
#include "proof/report/wording.hpp"

namespace seawall::simulate {
namespace {

namespace json = boost::json;

std::string_view text_at(const json::object& fields, const char* name) {
    const json::value* found = fields.if_contains(name);
    return found != nullptr && found->is_string() ? std::string_view{found->get_string()} : std::string_view{};
}

// In seconds. The log's times are all in UTC.
std::optional<double> parse_time(const std::string& text) {
    std::tm parts{};
    const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
    if (rest == nullptr || !text.ends_with('Z')) return std::nullopt;
    const auto fraction = config::parse_number('0' + std::string{rest, &text.back()});
    if (!fraction || *fraction >= 1) return std::nullopt;
    return static_cast<double>(::timegm(&parts)) + *fraction;
}

std::optional<std::int64_t> number_at(const json::object& fields, const char* name) {
    const json::value* found = fields.if_contains(name);
    return found != nullptr && found->is_int64() ? std::optional{found->get_int64()} : std::nullopt;
}

duration microseconds_within(std::int64_t count, std::int64_t least) {
    constexpr std::int64_t most = evil::longest_service_time / std::chrono::microseconds{1};
    return std::chrono::microseconds{std::clamp(count, least, most)};
}

std::string usable_method(std::string_view logged) {
    const bool is_word =
        logged.size() <= 16 && std::ranges::all_of(logged, [](char letter) { return letter >= 'A' && letter <= 'Z'; });
    return is_word && logged != "CONNECT" ? std::string{logged} : "";
}

// A path of this kind: "GET /reports/* (route x)" gives "/reports/1".
std::string path_of_kind(std::string_view kind) {
    kind.remove_prefix(std::min(kind.find('/'), kind.size()));
    std::string path{kind.substr(0, kind.find(' '))};
    std::ranges::replace(path, '*', '1');
    // The sidecar may refuse a path with an escape or a dot segment.
    const bool is_plain =
        path.size() <= 1024 && path.find_first_of("%?;") == std::string::npos && path.find("/.") == std::string::npos;
    return is_plain && boost::urls::parse_origin_form(path) ? path : "";
}

class log_reader {
public:
    explicit log_reader(const config::policy& policy) : policy_{policy} {
        for (const config::dependency& each : policy.dependencies) histories_[each.name];
    }

    void read(const std::string& file) {
        constexpr int longest_line = 1 << 20;
        // zlib reads a file that is not compressed as it is.
        const std::unique_ptr<gzFile_s, int (*)(gzFile)> input{gzopen(file.c_str(), "rbe"), gzclose};
        if (!input || std::filesystem::is_directory(file)) throw std::invalid_argument{"cannot read " + file};
        std::vector<char> buffer(longest_line + 2);
        while (gzgets(input.get(), buffer.data(), longest_line + 2) != nullptr) {
            std::string_view line{buffer.data()};
            if (line.size() > longest_line)
                throw std::invalid_argument{file + " is no request log: it has a line of over 1 MiB"};
            take(line);
        }
        int error = Z_OK;
        const char* cause = gzerror(input.get(), &error);
        if (error != Z_OK) throw std::invalid_argument{fmt::format("cannot read {}", cause)};
    }

    request_log finish(std::string name) {
        made_.file = std::move(name);
        if (made_.requests < 2 || last_ <= first_) {
            throw std::invalid_argument{fmt::format("{} shows no traffic: it has {} requests, and {} unreadable lines",
                                                    made_.file, made_.requests, made_.unreadable)};
        }
        const std::chrono::duration<double> span{std::min(last_ - first_, report::to_seconds(longest_duration))};
        made_.span = std::chrono::ceil<duration>(span);
        for (const auto& [called, history] : histories_) {
            const logged_dependency& seen = made_.dependencies[called] = history.sum_up(made_.kinds);
            if (seen.taken_as_slow + seen.taken_as_hung == 0) continue;
            made_.assumptions.push_back(
                fmt::format("{}: of the attempts that were given up, {} are assumed to have needed twice as long, and "
                            "{} to have hung.",
                            called, seen.taken_as_slow, seen.taken_as_hung));
        }
        if (strays_ > 0)
            made_.assumptions.push_back(
                fmt::format("{} requests were to routes that the file lacks, and are left out.", strays_));
        return std::move(made_);
    }

private:
    void take(std::string_view line) {
        json::error_code error;
        const json::value parsed = json::parse(line, error);
        const json::object* fields = parsed.if_object();
        const auto time = fields != nullptr ? parse_time(std::string{text_at(*fields, "time")}) : std::nullopt;
        if (!time) {
            ++made_.unreadable;
            return;
        }
        // Events may share the file.
        const json::value* tries = fields->if_contains("attempts");
        if (tries == nullptr || !tries->is_array()) return;
        ++made_.requests;
        first_ = std::min(first_, *time);
        last_ = std::max(last_, *time);
        const config::route* route = config::find_named(policy_.routes, text_at(*fields, "route"));
        if (route == nullptr && fields->contains("route")) ++strays_;
        // These never meet a dependency.
        if ((route != nullptr && route->respond) || text_at(*fields, "outcome") == "preflight") return;
        const auto kind = route != nullptr ? std::optional{count_request(*route, *fields)} : std::nullopt;
        for (const json::value& each : tries->get_array()) {
            if (!each.is_object()) continue;
            const bool is_own = route != nullptr && route->to == text_at(each.get_object(), "dependency");
            take_attempt(each.get_object(), *time, is_own ? kind : std::nullopt,
                         text_at(*fields, "outcome") == "caller_left");
        }
    }

    std::size_t count_request(const config::route& route, const json::object& fields) {
        constexpr std::size_t most_kinds = 512;
        std::tuple key{&route, usable_method(text_at(fields, "method")), path_of_kind(text_at(fields, "kind"))};
        if (!kinds_.contains(key) && kinds_.size() >= most_kinds) key = {&route, "", ""};
        const auto [known, is_new] = kinds_.try_emplace(key, made_.kinds.size());
        if (is_new) {
            const std::string& service = config::find_named(policy_.dependencies, route.to)->facts.service;
            made_.kinds.push_back({route.name, std::get<1>(key), std::get<2>(key), 0, {service}});
        }
        ++made_.kinds[known->second].requests;
        return known->second;
    }

    void take_attempt(const json::object& fields, double request_time, std::optional<std::size_t> kind,
                      bool caller_left) {
        using enum logged_attempt::ending;
        const auto known = histories_.find(text_at(fields, "dependency"));
        const auto took = number_at(fields, "duration_us");
        const std::string_view outcome = text_at(fields, "outcome");
        const bool says_something = outcome == "success" || outcome == "failure" || outcome == "timeout" ||
                                    (outcome == "cancelled" && caller_left);
        if (known == histories_.end() || !took || !says_something) return;

        logged_attempt made{.took = microseconds_within(*took, 1), .kind = kind};
        const duration ended = microseconds_within(number_at(fields, "start_us").value_or(0), 0) + made.took;
        made.second = static_cast<std::int64_t>(request_time + report::to_seconds(ended));
        made.ended = outcome == "success"   ? success
                     : outcome == "failure" ? failure
                     : outcome == "timeout" ? timeout
                                            : abandoned;
        // A failure with no status, such as a reset, is retried as a 502 is.
        const std::int64_t status = number_at(fields, "status").value_or(0);
        made.status = status >= 400 && status <= 599 ? static_cast<unsigned>(status) : 502;
        known->second.add(made);
    }

    const config::policy& policy_;
    request_log made_;
    std::map<std::string, attempt_history, std::less<>> histories_;
    std::map<std::tuple<const config::route*, std::string, std::string>, std::size_t> kinds_;
    std::size_t strays_ = 0;
    double first_ = std::numeric_limits<double>::max();
    double last_ = std::numeric_limits<double>::lowest();
};

}  // namespace

std::size_t request_log::requests_to(const std::string& route) const {
    std::size_t count = 0;
    for (const logged_kind& each : kinds) count += each.route == route ? each.requests : 0;
    return count;
}

std::optional<latency_law> request_log::latency_of(const std::string& name) const {
    const std::vector<duration>& samples = dependencies.at(name).latencies;
    if (samples.empty()) return std::nullopt;
    return latency_law{.mean = mean_of(samples), .measured = &samples, .source = "measured"};
}

request_log read_logs(const std::vector<std::string>& files, const config::policy& policy) {
    log_reader reader{policy};
    std::set<std::filesystem::path> seen;
    for (const std::string& file : files) {
        if (seen.insert(std::filesystem::absolute(file).lexically_normal()).second) reader.read(file);
    }
    return reader.finish(fmt::format("{}", fmt::join(files, ", ")));
}

}  // namespace seawall::simulate
