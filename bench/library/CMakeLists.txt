find_package(benchmark REQUIRED)
seawall_benchmark(library seawall::seawall benchmark::benchmark)
set_target_properties(library_bench PROPERTIES UNITY_BUILD OFF)
