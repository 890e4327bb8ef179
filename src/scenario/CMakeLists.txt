seawall_library(scenario seawall_config seawall_report seawall::evil)
