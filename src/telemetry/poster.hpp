// Posts JSON to one URL, over HTTP or HTTPS, and keeps the connection. It blocks, so only an outlet's thread uses it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "telemetry/outlet.hpp"

namespace seawall::telemetry {

struct destination {
    std::string url{};
    std::string_view default_path{};  // for a URL that has none
    std::map<std::string, std::string> headers{};
    std::string ca_file{};
};

struct posted {
    long status = 0;     // 0 if no answer came
    std::string body{};  // its start
    duration retry_after{};
    std::string problem{};  // empty for a 2xx. It never holds the URL
};

class poster {
public:
    // Throws std::invalid_argument, which does not quote the URL or a header.
    explicit poster(const destination& to);
    ~poster();

    posted post(const std::string& json, const out_of_time& too_late);

private:
    struct handles;
    std::unique_ptr<handles> curl_;
};

}  // namespace seawall::telemetry
