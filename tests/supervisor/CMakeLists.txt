seawall_tests(supervisor seawall_supervisor)

foreach(suite IN ITEMS health discovery replicas)
    add_test(NAME upkeep.${suite}
        COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.py $<TARGET_FILE:seawall_cli>)
    set_tests_properties(upkeep.${suite} PROPERTIES TIMEOUT 300)
endforeach()
