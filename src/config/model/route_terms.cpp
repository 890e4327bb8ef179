#include "config/model/route_terms.hpp"

#include <algorithm>

#include <seawall/classify.hpp>

namespace seawall::config {

duration total_timeout(const route& on, const dependency& to) {
    return on.timeout.value_or(to.options.timeout.total);
}

duration attempt_timeout(const route& on, const dependency& to) {
    const duration total = total_timeout(on, to);
    return total > to.options.timeout.total ? total : std::min(total, to.options.timeout.attempt);
}

const retry_options& retry_of(const route& on, const dependency& to) {
    return on.retry ? *on.retry : to.options.retry;
}

std::vector<int> usual_retry_statuses() {
    std::vector<int> statuses;
    for (int status = 400; status < 600; ++status) {
        if (classify_http(status).retry) statuses.push_back(status);
    }
    return statuses;
}

const std::vector<int>& retry_statuses(const route& on, const dependency& to) {
    return on.retry ? on.retry_statuses : to.retry_statuses;
}

net::header_list headers_to_reach(const route& on) {
    net::header_list headers = on.match_headers;
    for (net::header& line : headers) {
        if (line.value == "*") line.value = "any";
    }
    if (!on.host.empty()) headers.push_back({"Host", on.host.starts_with('*') ? "any" + on.host.substr(1) : on.host});
    return headers;
}

bool is_retry_status(const route& on, const dependency& to, int status) {
    return std::ranges::count(retry_statuses(on, to), status) > 0;
}

bool is_failure_status(const route& on, const dependency& to, int status) {
    const auto& listed = on.failure_statuses ? on.failure_statuses : to.failure_statuses;
    return listed ? std::ranges::count(*listed, status) > 0 : classify_http(status).verdict == verdict::failure;
}

}  // namespace seawall::config
