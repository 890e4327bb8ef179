seawall_library(supervisor seawall::seawall seawall_http)
