# What the seawall command needs, beyond what components.cmake finds for the optional libraries.
find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)
# Only the serializer. prometheus-cpp's own package file would also ask for its HTTP server and client.
find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)
