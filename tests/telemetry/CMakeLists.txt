seawall_tests(telemetry THREADED seawall::telemetry seawall_queue seawall_net seawall::evil Boost::json)

add_test(NAME telemetry.works_with_real_tools
    COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/tools_test.py $<TARGET_FILE:seawall_cli> ${PROJECT_SOURCE_DIR})
set_tests_properties(telemetry.works_with_real_tools PROPERTIES TIMEOUT 300)
