seawall_benchmark(hedging seawall_sidecar seawall_load seawall::evil)
