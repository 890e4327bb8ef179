seawall_library(http seawall_net fmt::fmt OpenSSL::SSL PkgConfig::nghttp2 resolv)
