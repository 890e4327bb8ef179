// One replica of a service that embeds Seawall: `redis_replica POLICY`. It answers each line of commands with a line.
#include <iostream>
#include <optional>
#include <sstream>
#include <string>

#include <seawall/redis.hpp>

namespace {

class replica {
public:
    explicit replica(const char* file) {
        const auto tell = [](const std::string& fault) {
            std::cerr << (fault.empty() ? "store up\n" : "store down\n");
        };
        policy_.emplace(file, seawall::registry_options{.store = seawall::redis_store(tell)});
        door_ = policy_->inbound("door");
        bank_ = policy_->get("bank");
    }

    std::string answer(const std::string& command, const std::string& first, const std::string& second) {
        if (command == "admit") {
            const auto header = [&](std::string_view name) {
                return name == "X-User" ? std::string_view{second} : std::string_view{};
            };
            return std::to_string(door_->admit({.caller = first, .header = header}).http_status());
        }
        if (command == "acquire") return policy_->acquire(first, second) ? "200" : "429";
        if (command == "would_refuse") return std::to_string(policy_->limit_status(first).would_refuse);
        if (command == "call")
            return (first.empty() ? *bank_ : policy_->get("bank", first)).try_call([] {}) ? "200" : "503";
        if (command == "cooling") return bank_->cool_down_end() > bank_->clock().now() ? "yes" : "no";
        if (command == "cool") bank_->cool_down_until(bank_->clock().now() + std::chrono::minutes{3});
        if (command == "reload") policy_->reload();
        if (command == "drop") policy_.reset();
        return "done";
    }

private:
    std::optional<seawall::registry> policy_;
    std::optional<seawall::inbound> door_;
    std::optional<seawall::pipeline> bank_;
};

}  // namespace

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    std::optional<replica> self;
    for (std::string line; std::getline(std::cin, line);) {
        std::string command;
        std::string first;
        std::string second;
        std::istringstream{line} >> command >> first >> second;
        try {
            if (!self) self.emplace(argv[1]);
            std::cout << self->answer(command, first, second) << '\n' << std::flush;
        } catch (const std::runtime_error& refused) {
            std::cout << refused.what() << '\n' << std::flush;
        }
    }
}
