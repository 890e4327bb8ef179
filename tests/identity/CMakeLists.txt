seawall_tests(identity THREADED seawall_identity)

add_test(NAME identity.works_in_the_sidecar
    COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/sidecar_test.py $<TARGET_FILE:seawall_cli>)
set_tests_properties(identity.works_in_the_sidecar PROPERTIES TIMEOUT 300)
