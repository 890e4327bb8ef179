seawall_library(queue seawall::seawall seawall_store SQLite::SQLite3 OpenSSL::Crypto fmt::fmt)
add_library(seawall::queue ALIAS seawall_queue)
file(GLOB stores CONFIGURE_DEPENDS redis/*.cpp sqlite/*.cpp)
target_sources(seawall_queue PRIVATE ${stores})
