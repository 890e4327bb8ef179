seawall_library(telemetry seawall::seawall)
