seawall_tests(inbound THREADED seawall::seawall)

# Sanitizers get no more than that: they have an operator new of their own, and the examples are slow to compile.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    return()
endif()

target_sources(inbound_tests PRIVATE allocations/count_test.cpp ${PROJECT_SOURCE_DIR}/bench/library/allocations.cpp)

set(examples ${PROJECT_SOURCE_DIR}/examples/inbound)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(protobuf_lite REQUIRED IMPORTED_TARGET protobuf-lite)
find_program(protoc protoc REQUIRED)
find_program(grpc_plugin grpc_cpp_plugin REQUIRED)
add_custom_command(OUTPUT orders.pb.cc orders.pb.h orders.grpc.pb.cc orders.grpc.pb.h
    COMMAND ${protoc} -I ${examples} --cpp_out=. --grpc_out=. --plugin=protoc-gen-grpc=${grpc_plugin} orders.proto
    DEPENDS ${examples}/orders.proto)

foreach(name IN ITEMS beast grpc httplib)
    add_executable(${name}_server ${examples}/${name}_server.cpp)
    target_compile_options(${name}_server PRIVATE -O0 -g0 -Wall -Wextra)
endforeach()
target_link_libraries(beast_server PRIVATE seawall::asio)
target_link_libraries(httplib_server PRIVATE seawall::seawall PkgConfig::httplib)
target_link_libraries(grpc_server PRIVATE seawall::grpc PkgConfig::protobuf_lite)
target_sources(grpc_server PRIVATE orders.pb.cc orders.grpc.pb.cc)
target_include_directories(grpc_server SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

seawall_scripts(inbound servers)
set_property(TEST inbound.servers APPEND PROPERTY ENVIRONMENT SERVERS=${CMAKE_CURRENT_BINARY_DIR})
