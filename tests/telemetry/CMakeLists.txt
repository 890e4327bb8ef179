seawall_tests(telemetry THREADED seawall::telemetry seawall::registry seawall_queue seawall_net seawall::evil Boost::json ZLIB::ZLIB)

seawall_scripts(telemetry tools)
