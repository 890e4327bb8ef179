# What the seawall command needs. The library itself needs none of it.
find_package(Boost 1.81 REQUIRED COMPONENTS json url)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(yaml-cpp REQUIRED)
# Only the serializer. prometheus-cpp's own package file would also ask for its HTTP server and client.
find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)
