seawall_library(fleet seawall::seawall seawall_store OpenSSL::Crypto)
