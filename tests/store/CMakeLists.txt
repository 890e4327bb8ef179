seawall_tests(store seawall_store)
