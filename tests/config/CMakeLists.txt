seawall_tests(config seawall_config)
target_compile_definitions(config_tests PRIVATE SEAWALL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
