seawall_tests(core THREADED seawall::seawall)
