foreach(suite theory guards graphs command)
    add_test(NAME simulate.${suite}
        COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.py $<TARGET_FILE:seawall_cli>)
    set_tests_properties(simulate.${suite} PROPERTIES TIMEOUT 180)
endforeach()
