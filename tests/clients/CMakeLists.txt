add_test(NAME api_clients.throw_on_seawalls_own_errors
    COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/errors.test.js $<TARGET_FILE:seawall_cli>)
set_tests_properties(api_clients.throw_on_seawalls_own_errors PROPERTIES TIMEOUT 180)

add_test(NAME api_clients.verify_signed_webhooks
    COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/webhooks.test.js $<TARGET_FILE:seawall_cli>)
set_tests_properties(api_clients.verify_signed_webhooks PROPERTIES TIMEOUT 180)
add_test(NAME api_clients.get_a_whole_stream_from_the_second_provider
    COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/providers.test.js $<TARGET_FILE:seawall_cli>)
set_tests_properties(api_clients.get_a_whole_stream_from_the_second_provider PROPERTIES TIMEOUT 180)
