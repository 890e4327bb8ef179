# The page is the same in every build, so the sanitizer builds leave this label out.
add_test(NAME dashboard.works_in_a_browser
    COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/browser.test.js $<TARGET_FILE:seawall_cli>)
set_tests_properties(dashboard.works_in_a_browser PROPERTIES TIMEOUT 300 LABELS browser)

add_test(NAME dashboard.has_its_twin_in_the_terminal
    COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/terminal.test.js $<TARGET_FILE:seawall_cli>)
set_tests_properties(dashboard.has_its_twin_in_the_terminal PROPERTIES TIMEOUT 180)
