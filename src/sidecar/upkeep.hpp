// What the parts that tend one dependency share. All of them run on the caretaker's thread.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "http/loop.hpp"
#include "sidecar/directory.hpp"
#include "telemetry/journal.hpp"

namespace seawall::sidecar {

struct upkeep {
    http::loop& loop;
    const server_options& options;
    std::shared_ptr<const dependency> tended;  // in the latest plan that has it
    health_status checks{};

    const config::dependency& settings() const { return tended->settings; }

    void tell(telemetry::severity level, std::string_view kind, const std::string& text, bool alert = false) const {
        const std::string& name = settings().name;
        options.journal->record({level, kind, name, name + ": " + text, alert});
    }
};

}  // namespace seawall::sidecar
