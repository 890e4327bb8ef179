seawall_tests(drill seawall_drill)
target_compile_definitions(drill_tests PRIVATE EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
