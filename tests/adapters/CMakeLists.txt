find_package(PostgreSQL REQUIRED)

# Not THREADED: ThreadSanitizer cannot see the locks inside Debian's gRPC.
seawall_tests(adapters seawall::curl seawall::grpc seawall::evil)

add_executable(databases_example ${PROJECT_SOURCE_DIR}/examples/databases.cpp)
target_compile_options(databases_example PRIVATE -O0 -Wall -Wextra)
target_link_libraries(databases_example PRIVATE seawall::seawall PostgreSQL::PostgreSQL PkgConfig::hiredis)
seawall_scripts(adapters databases)
set_property(TEST adapters.databases APPEND PROPERTY ENVIRONMENT EXAMPLE=$<TARGET_FILE:databases_example>)
