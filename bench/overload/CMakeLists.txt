seawall_benchmark(overload seawall_sidecar seawall_load seawall::evil)
