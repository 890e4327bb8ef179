find_package(PostgreSQL REQUIRED)

# Not THREADED: ThreadSanitizer cannot see the locks inside Debian's gRPC.
seawall_tests(adapters seawall::curl seawall::grpc seawall::evil)

add_executable(databases_example ${PROJECT_SOURCE_DIR}/examples/databases.cpp)
target_compile_options(databases_example PRIVATE -O0 -Wall -Wextra)
target_link_libraries(databases_example PRIVATE seawall::seawall PostgreSQL::PostgreSQL PkgConfig::hiredis)
add_test(NAME databases_example.survives_real_servers_that_fail
    COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/databases_test.py $<TARGET_FILE:databases_example>)
set_tests_properties(databases_example.survives_real_servers_that_fail PROPERTIES TIMEOUT 180)
