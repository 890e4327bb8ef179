seawall_tests(overload seawall::seawall)
