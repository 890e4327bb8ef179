// The library: pipelines, each guard alone, and the manual clock.
#pragma once

#include <seawall/pipeline.hpp>
#include <seawall/rate_limiter.hpp>
#include <seawall/wait.hpp>
