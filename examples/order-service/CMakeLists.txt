cmake_minimum_required(VERSION 3.25)
project(order_service LANGUAGES CXX)

find_package(seawall REQUIRED COMPONENTS curl registry)
find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

add_executable(order_service main.cpp)
target_link_libraries(order_service PRIVATE seawall::curl seawall::registry PkgConfig::httplib)
