seawall_library(redis seawall::registry)
target_link_libraries(seawall_redis PRIVATE seawall_fleet)
add_library(seawall::redis ALIAS seawall_redis)
