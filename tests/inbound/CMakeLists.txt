seawall_tests(inbound THREADED seawall::seawall)
