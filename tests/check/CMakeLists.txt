seawall_tests(check seawall_check)

# Debian's own Python, since that is the one that has python3-jsonschema and python3-yaml.
foreach(suite rules command authoring)
    add_test(NAME check.${suite} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.py
        $<TARGET_FILE:seawall_cli> ${PROJECT_SOURCE_DIR})
    set_tests_properties(check.${suite} PROPERTIES TIMEOUT 180)
endforeach()
