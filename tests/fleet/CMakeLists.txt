seawall_tests(fleet THREADED seawall_fleet)
