seawall_tests(admin THREADED seawall_admin seawall::evil)
target_compile_definitions(admin_tests PRIVATE SEAWALL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_test(NAME operation.reloads_and_pins_workers
    COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/operation_test.py $<TARGET_FILE:seawall_cli>)
set_tests_properties(operation.reloads_and_pins_workers PROPERTIES TIMEOUT 180)
