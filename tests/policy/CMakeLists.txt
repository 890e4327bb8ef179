seawall_tests(policy THREADED seawall::seawall)
