seawall_library(config seawall::seawall seawall::queue seawall_net Boost::json fmt::fmt yaml-cpp)
