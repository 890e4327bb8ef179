// What every code sample in the docs may take for granted.
#pragma once

#include <chrono>
#include <string>

#include <seawall/seawall.hpp>

using namespace std::chrono_literals;

extern seawall::pipeline bank;
