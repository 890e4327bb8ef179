seawall_tests(identity THREADED seawall_identity)

add_test(NAME identity.works_in_the_sidecar
    COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/sidecar_test.py $<TARGET_FILE:seawall_cli>)
add_test(NAME procurement.survives_each_outage
    COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/procurement_test.py $<TARGET_FILE:seawall_cli>
            ${PROJECT_SOURCE_DIR}/examples/procurement.yaml)
set_tests_properties(identity.works_in_the_sidecar procurement.survives_each_outage PROPERTIES TIMEOUT 300)
