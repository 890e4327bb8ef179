# The real binary's queues and shared limits, between real sockets, disks and Redis servers.
foreach(suite queue_test.OnSqlite queue_test.OnRedis routing_test disk_test crash_test fleet_test)
    add_test(NAME durable.${suite} COMMAND python3 -B -m unittest ${suite} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(durable.${suite} PROPERTIES TIMEOUT 300 ENVIRONMENT SEAWALL=$<TARGET_FILE:seawall_cli>)
endforeach()
