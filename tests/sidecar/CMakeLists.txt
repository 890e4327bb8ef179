seawall_tests(sidecar THREADED seawall_sidecar seawall::evil)
