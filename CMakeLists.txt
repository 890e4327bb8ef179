cmake_minimum_required(VERSION 3.25)
include(cmake/version.cmake)
project(seawall VERSION ${seawall_version} DESCRIPTION "Resilience for services" LANGUAGES CXX)

# A project that only embeds the library needs nothing but a compiler.
option(SEAWALL_BUILD_SIDECAR "Build the seawall command" ${PROJECT_IS_TOP_LEVEL})
option(SEAWALL_BUILD_TESTS "Build the tests and benchmarks" OFF)
option(SEAWALL_INSTALL "Make the rules for cmake --install" ${PROJECT_IS_TOP_LEVEL})
set(SEAWALL_COMPONENTS "" CACHE STRING "Optional libraries to make ready: asio, curl, evil, grpc, queue, redis, registry, telemetry")

set(CMAKE_CXX_EXTENSIONS OFF)
include(cmake/compiler.cmake)
seawall_check_compiler(FATAL_ERROR)
seawall_check_standard_library(problem)
if(problem)
    message(FATAL_ERROR "${problem}")
endif()
include(cmake/targets.cmake)
find_package(Threads REQUIRED)
add_subdirectory(src)
include(cmake/optional.cmake)

if(SEAWALL_BUILD_SIDECAR)
    include(cmake/dependencies.cmake)
    foreach(folder IN ITEMS
        http/server identity supervisor route upkeep
        proxy/request proxy/cache proxy/plan proxy/upstream proxy/queueing proxy/exchange proxy/server
        admin automation upgrade
        proof/load proof/report proof/scenario proof/check proof/simulate proof/tune proof/drill demo cli)
        add_subdirectory(src/${folder})
    endforeach()
    include(cmake/profile.cmake)
endif()

if(SEAWALL_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
endif()

if(SEAWALL_INSTALL)
    include(cmake/install.cmake)
endif()
