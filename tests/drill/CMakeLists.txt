seawall_tests(drill seawall_drill)
target_compile_definitions(drill_tests PRIVATE EXAMPLES="${PROJECT_SOURCE_DIR}/examples")

add_test(NAME drill_command.reports_and_exits_as_promised
    COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/command_test.py $<TARGET_FILE:seawall_cli>)
set_tests_properties(drill_command.reports_and_exits_as_promised PROPERTIES TIMEOUT 180)

add_test(NAME drill_command.kills_upgrades_and_cuts
    COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/replicas_test.py $<TARGET_FILE:seawall_cli>)
set_tests_properties(drill_command.kills_upgrades_and_cuts PROPERTIES TIMEOUT 300 RUN_SERIAL ON)
