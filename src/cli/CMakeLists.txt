add_executable(seawall_cli)
seawall_compile_folder(seawall_cli)
set_target_properties(seawall_cli PROPERTIES OUTPUT_NAME seawall RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(seawall_cli PRIVATE
    CLI11::CLI11
    fmt::fmt
    seawall_admin
    seawall_automation
    seawall_check
    seawall_config_keys
    seawall_demo
    seawall_drill
    seawall_evil
    seawall_http_client
    seawall_proxy_server
    seawall_simulate
    seawall_tune
    seawall_upgrade
)
