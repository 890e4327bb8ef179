// Counts heap allocations, by replacing operator new.
#pragma once

#include <cstdint>

std::int64_t allocations_on_this_thread();
