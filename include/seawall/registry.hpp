// The pipelines of a policy file's `dependencies`, by name and by key. Link seawall::registry.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <seawall/pipeline.hpp>

namespace seawall {

struct registry_options {
    std::size_t max_keys = 1024;                   // for each dependency; past this, new keys share one pipeline
    duration idle_for = std::chrono::minutes{10};  // then a key's pipeline may be dropped
    // By dependency, in place of the environment's. A name that is not in the file is an error.
    std::map<std::string, classifier, std::less<>> classifiers{};
};

// Thread-safe. Its pipelines are handles, which follow its reloads and may outlive it.
class registry {
public:
    static constexpr std::size_t max_key_size = 1024;

    // Throws std::runtime_error, with a line for each problem in the file.
    explicit registry(const std::filesystem::path& file, const registry_options& options = {}, environment around = {});
    ~registry();

    // Both throw std::out_of_range for a name that is not in the file.
    [[nodiscard]] pipeline get(std::string_view name) const;

    // A pipeline of the key's own, with the dependency's options: a breaker for each shard or host.
    [[nodiscard]] pipeline get(std::string_view name, std::string_view key) const;

    // Reads the file again. Pipelines keep their state. Throws std::runtime_error, and then changes nothing.
    void reload();

    [[nodiscard]] std::vector<std::string> names() const;
    [[nodiscard]] std::size_t key_count(std::string_view name) const;

private:
    struct state;
    std::unique_ptr<state> state_;
};

}  // namespace seawall
