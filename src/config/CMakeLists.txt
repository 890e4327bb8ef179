seawall_library(config seawall::seawall seawall_net Boost::json fmt::fmt yaml-cpp)
