seawall_tests(sidecar THREADED seawall_sidecar seawall::evil Boost::json)

add_test(NAME run_command.works_between_real_tools
    COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/run_command_test.py $<TARGET_FILE:seawall_cli>)
set_tests_properties(run_command.works_between_real_tools PROPERTIES TIMEOUT 180)

# Debian's own Python, because it has the websockets package.
foreach(subject abuse addresses soak tcp valid websocket)
    add_test(NAME black_box.${subject}
        COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${subject}_test.py $<TARGET_FILE:seawall_cli>)
    set_tests_properties(black_box.${subject} PROPERTIES TIMEOUT 180)
endforeach()
