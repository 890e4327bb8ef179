// The thread that watches a server's limits and queues for what deserves an alert.
#pragma once

#include <functional>
#include <thread>

#include "sidecar/server.hpp"

namespace seawall::sidecar {

std::jthread look_out(telemetry::journal& events, std::function<server_view()> view);

}  // namespace seawall::sidecar
