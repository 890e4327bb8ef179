seawall_tests(registry THREADED seawall::registry)
