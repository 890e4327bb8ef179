seawall_library(admin seawall_sidecar seawall_net Boost::json)
