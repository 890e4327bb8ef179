// The library: pipelines, each guard alone, and the manual clock.
#pragma once

#include <seawall/brownout.hpp>
#include <seawall/inbound.hpp>
#include <seawall/pipeline.hpp>
#include <seawall/pressure.hpp>
#include <seawall/rate_limiter.hpp>
#include <seawall/version.hpp>
#include <seawall/wait.hpp>
