seawall_library(fleet seawall_config_model seawall_store OpenSSL::Crypto)
