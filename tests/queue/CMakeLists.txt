seawall_tests(queue THREADED seawall::queue)
target_compile_definitions(queue_tests PRIVATE SEAWALL_OLD_LAYOUTS="${CMAKE_CURRENT_SOURCE_DIR}/layouts")
