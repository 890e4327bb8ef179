// Where the workers find a dependency's endpoints, when these change without a reload. The caretaker writes it.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "sidecar/plan.hpp"
#include "sidecar/upkeep_status.hpp"

namespace seawall::sidecar {

// An endpoint that belongs to no plan.
std::shared_ptr<const endpoint> make_endpoint(config::endpoint settings, const http::name_service& names);

// Thread-safe.
class directory {
public:
    struct listing {
        std::shared_ptr<const endpoint> where;
        bool healthy = true;
    };

    // Tells the engine too, once the workers can find whatever it may choose.
    void publish(std::span<const listing> listed, const pipeline& guards, instant now);

    // Null if it left long ago. It is in use for as long as the result is held.
    std::shared_ptr<const endpoint> find(std::string_view url) const;
    bool in_use(std::string_view url) const;

    void report(upkeep_status latest);
    upkeep_status status() const;

private:
    struct entry {
        std::shared_ptr<const endpoint> lease;
        instant last_listed;
    };

    mutable std::mutex mutex_;
    std::map<std::string, entry, std::less<>> entries_;
    upkeep_status status_;
};

}  // namespace seawall::sidecar
