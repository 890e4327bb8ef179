seawall_tests(http THREADED seawall_http)
