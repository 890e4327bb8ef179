// A policy file at work in a program: pipelines for its `dependencies`, and its `limits`. Link seawall::registry.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <seawall/inbound.hpp>
#include <seawall/pipeline.hpp>

namespace seawall {

namespace detail {
class store_driver;
}

// A policy that is in memory. It has a type of its own, since a plain string would be taken for a path.
struct policy_text {
    explicit policy_text(std::string given, std::string called = "policy")
        : yaml{std::move(given)}, name{std::move(called)} {}

    std::string yaml;
    std::string name;  // stands for the file in messages
};

struct registry_options {
    std::size_t max_keys = 1024;                   // for each dependency; past this, new keys share one pipeline
    duration idle_for = std::chrono::minutes{10};  // then a key's pipeline may be dropped
    // The limits of a file with a `store` need one of these two: `redis_store()`, from <seawall/redis.hpp>, to share
    // them, or `ignore_store` to count them in this process alone.
    std::shared_ptr<const detail::store_driver> store{};
    bool ignore_store = false;
    // By dependency, in place of the environment's. A name that is not in the file is an error.
    std::map<std::string, classifier, std::less<>> classifiers{};
};

// Thread-safe. Its pipelines and guards are handles, which follow its reloads and may outlive it.
class registry {
public:
    static constexpr std::size_t max_key_size = 1024;

    // Both throw std::runtime_error, with a line for each problem in the file.
    explicit registry(const std::filesystem::path& file, const registry_options& options = {}, environment around = {});
    explicit registry(const policy_text& text, const registry_options& options = {}, environment around = {});
    ~registry();

    // Both throw std::out_of_range for a name that is not in the file.
    [[nodiscard]] pipeline get(std::string_view name) const;

    // A pipeline of the key's own, with the dependency's options: a breaker for each shard or host.
    [[nodiscard]] pipeline get(std::string_view name, std::string_view key) const;

    // The server's guard of this name. If there is none yet, it is made, with all of the file's limits.
    // Throws std::runtime_error for a limit that needs the sidecar, or a `store` that this registry was not given.
    [[nodiscard]] seawall::inbound inbound(std::string_view name) const;

    // These make a guard, and throw std::invalid_argument if the name is taken. `options` is for what the file does
    // not say: the guard's `bulkhead` and `timeout`. Guards that name the same limit share it.
    [[nodiscard]] seawall::inbound inbound(std::string_view name, const inbound_options& options) const;
    [[nodiscard]] seawall::inbound inbound(std::string_view name, const std::vector<std::string>& limits,
                                           const inbound_options& options = {}) const;

    // Charges one limit, for work that no guard sees. `key` is the value that the limit's `key` names. It blocks for
    // the store and in the limit's queue, and heeds the call's `deadline` and `stop`. Throws as `get` and `inbound` do.
    quota acquire(std::string_view limit, std::string_view key = {}, std::int64_t cost = 1,
                  const call_options& call = {}) const;

    // Both keep all state. They throw std::runtime_error, and then change nothing.
    void reload();  // reads the file again
    void reload(const policy_text& text);

    [[nodiscard]] std::vector<std::string> names() const;
    [[nodiscard]] std::size_t key_count(std::string_view name) const;
    [[nodiscard]] limiter_status limit_status(std::string_view limit) const;

private:
    struct state;
    std::unique_ptr<state> state_;
};

}  // namespace seawall
