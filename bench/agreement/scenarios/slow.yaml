# Timeouts, the retry budget and a bulkhead's queue.
duration: 14s
load:
  - {path: /search, rate: 150/s, arrivals: poisson}
dependencies:
  search: {latency: 30ms, spread: exponential}
faults:
  - {at: 3s, for: 7s, dependency: search, latency: 250ms}
