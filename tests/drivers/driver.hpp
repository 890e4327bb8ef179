// One face for every way to take an HTTP request through a policy file's dependency `bank`.
#pragma once

#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>

#include <seawall/pipeline.hpp>

namespace seawall::drivers {

enum class method { get, post };

class driver {
public:
    virtual ~driver() = default;

    // Blocks, on any thread. Gives the dependency's last word, as "200 ok", or else the reason, as "timeout".
    virtual std::string call(method verb, std::stop_token leave) = 0;

    virtual pipeline guards() = 0;
    virtual void reload() = 0;
};

// `name` is blocking, thread_pool, async, asio or sidecar.
std::unique_ptr<driver> make_driver(const std::string& name, const std::filesystem::path& policy);

}  // namespace seawall::drivers
