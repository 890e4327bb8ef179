// /api/events and /api/history. A reader names the last item that it has, and gets only what is newer.
#pragma once

#include "admin/history.hpp"
#include "net/message.hpp"
#include "telemetry/journal.hpp"

namespace seawall::admin {

net::response answer_events(const net::request& request, telemetry::journal& journal);
net::response answer_history(const net::request& request, const history& past);

}  // namespace seawall::admin
