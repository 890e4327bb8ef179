function(dashboard_test name file)
    add_test(NAME dashboard.${name} COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/${file}.test.js $<TARGET_FILE:seawall_cli>)
    set_tests_properties(dashboard.${name} PROPERTIES ${ARGN})
endfunction()

# The page is the same in every build, so the sanitizer builds leave this label out.
dashboard_test(works_in_a_browser browser TIMEOUT 300 LABELS browser)
dashboard_test(tells_each_outage outages TIMEOUT 400 LABELS browser)
dashboard_test(can_be_operated operating TIMEOUT 400 LABELS browser)
dashboard_test(serves_a_websites_visitors visitor TIMEOUT 180 LABELS browser)

dashboard_test(has_its_twin_in_the_terminal terminal TIMEOUT 180)
dashboard_test(names_the_cause_of_random_outages random TIMEOUT 180)
