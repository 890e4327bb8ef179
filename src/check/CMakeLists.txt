seawall_library(check seawall_config Boost::json fmt::fmt)
