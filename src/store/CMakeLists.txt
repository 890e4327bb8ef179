seawall_library(store seawall::seawall PkgConfig::hiredis OpenSSL::SSL Boost::url fmt::fmt)
