seawall_library(identity seawall_config seawall_telemetry OpenSSL::Crypto Boost::json)
