add_test(NAME commands.behave_as_a_user_meets_them
    COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/commands_test.py $<TARGET_FILE:seawall_cli> ${PROJECT_SOURCE_DIR})
set_tests_properties(commands.behave_as_a_user_meets_them PROPERTIES TIMEOUT 180)
