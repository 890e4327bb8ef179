# Programs that use seawall::redis, beside a real sidecar and a real Redis.
add_executable(redis_replica)
seawall_compile_folder(redis_replica)
target_compile_options(redis_replica PRIVATE -O0)
target_link_libraries(redis_replica PRIVATE seawall::redis)

seawall_scripts(redis replicas)
set_property(TEST redis.replicas PROPERTY ENVIRONMENT_MODIFICATION REPLICA=set:$<TARGET_FILE:redis_replica>
    PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/tests/proxy/queueing)
seawall_threaded(redis.replicas)
add_dependencies(threaded_suites redis_replica)
