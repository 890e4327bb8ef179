seawall_tests(sidecar THREADED seawall_sidecar seawall::evil Boost::json)

add_test(NAME run_command.works_between_real_tools
    COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/run_command_test.py $<TARGET_FILE:seawall_cli>)
set_tests_properties(run_command.works_between_real_tools PROPERTIES TIMEOUT 180)
