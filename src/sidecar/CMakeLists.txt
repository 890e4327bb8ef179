seawall_library(sidecar seawall::seawall seawall_config seawall_http seawall_telemetry)
